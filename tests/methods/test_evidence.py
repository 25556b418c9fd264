"""Cross-entropy, weight decay by the evidence, and the memetic search, against independent answers."""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import XOR, compiled, curve, problem_of, r2, reference
from scipy.special import log_softmax
from scipy.stats import multivariate_normal
from sklearn.linear_model import LogisticRegression

import evojax_nn as enn
from evojax_nn.core.objective import Candidate
from evojax_nn.data.splits import hold_out, k_fold
from evojax_nn.methods import curvature, evidence
from evojax_nn.network.device import DEVICE

X, y = curve(noise=0.1)


def labels(n_classes):
    return np.array(["low", "mid", "top"])[np.digitize(y, np.quantile(y, [0.4, 0.7][: n_classes - 1]))]


@pytest.mark.parametrize("targets", [labels(2), labels(3), np.c_[y, X[:, 0]]], ids=["2", "3", "numbers"])
def test_every_form_of_the_gauss_newton_matrix_agrees_with_autodiff(targets):
    rng = np.random.default_rng(0)
    objective = problem_of(X, targets, (4, 3), sample_weight=rng.uniform(size=60)).objective
    weights, vector = rng.normal(size=(2, objective.allowed.size)).astype("float32")
    rows, shape = objective.rows, objective.architecture

    def loss_of(outputs):
        if objective.is_least_squares:
            return ((outputs - rows.targets) ** 2).mean(axis=0) @ rows.weights
        if len(outputs) == 1:
            return (jnp.logaddexp(0, outputs) - outputs * rows.targets)[0] @ rows.weights
        return -(jax.nn.log_softmax(outputs, axis=0) * rows.targets).sum(axis=0) @ rows.weights

    def net(weights):
        return DEVICE.forward(shape, weights, rows.inputs)[-1]

    def by_autodiff(weights):
        outputs, jacobian = net(weights), jax.jacfwd(net)(weights)
        matrix = jnp.einsum("aiv,aibj,bjw->vw", jacobian, jax.hessian(loss_of)(outputs), jacobian) / 2
        slope = jax.grad(lambda w: loss_of(net(w)))(weights) / 2
        population = weights * jnp.array([[0.01], [1], [100]])
        losses = jax.vmap(lambda w: loss_of(net(w)))(population)
        return losses, loss_of(outputs), matrix, slope, jnp.diag(matrix), slope, matrix @ vector

    def kernels(weights):
        losses = objective.losses(weights * jnp.array([[0.01], [1], [100]])), objective.loss(weights)
        equations = *objective.normal_equations(weights), *objective.diagonal_equations(weights)
        return *losses, *equations, objective.curvature_times(weights, vector)

    with jax.default_matmul_precision("highest"):
        for expected, found in zip(
            jax.jit(by_autodiff)(weights), compiled(kernels, enn.LM(), objective)(weights), strict=True
        ):
            np.testing.assert_allclose(found, expected, rtol=1e-3, atol=2e-5)


def test_a_linear_models_evidence_is_its_gaussian_marginal_likelihood():
    objective = problem_of(X, y, ()).objective
    design, targets = np.c_[objective.rows.inputs.T, np.ones(60)], objective.rows.targets[0]
    costs, expected = [], []
    for decays in 10 ** np.random.default_rng(0).uniform(-3, 0, (4, 4)):
        matrix = design.T @ design / 60
        weights = np.linalg.solve(matrix + np.diag(decays), design.T @ targets / 60)
        point, loss = (
            Candidate(np.float32(weights), objective.allowed),
            np.mean((design @ weights - targets) ** 2),
        )
        old = evidence.Evidence(np.float32(decays), np.float32(0), np.float32(decays), *np.float32([0, 0]))
        update = compiled(evidence.updated, enn.LM(), objective)
        costs.append(update(objective, point, np.float32(loss), np.float32(matrix), old).cost)
        shape = np.eye(60) + design / (60 * decays) @ design.T
        expected.append(
            -multivariate_normal(cov=shape * (targets @ np.linalg.solve(shape, targets)) / 60).logpdf(targets)
        )
    assert np.ptp(expected) > 1
    assert np.ptp(np.subtract(costs, expected)) < 0.01


def test_the_mean_field_posterior_is_near_the_exact_one_with_more_weights_than_values():
    jacobian = np.random.default_rng(0).normal(size=(100, 300))
    matrix, decays = jacobian.T @ jacobian / 100, np.geomspace(0.01, 10, 300)
    found = curvature.posterior(*map(jnp.asarray, (np.diag(matrix), decays, decays > 0, 100.0)))
    assert np.std(np.log(found.variances / np.diag(np.linalg.inv(matrix + np.diag(decays))))) < 0.1
    assert found.log_determinant == pytest.approx(
        np.linalg.slogdet(np.eye(300) + matrix / decays)[1], rel=0.02
    )


def test_a_matrix_that_rounding_made_indefinite_still_has_a_posterior():
    matrix = jnp.ones((8, 8)) - 1e-4 * jnp.eye(8)
    assert np.isfinite(
        curvature.posterior(matrix, jnp.full(8, 1e-12), jnp.ones(8, bool), jnp.array(9.0)).log_determinant
    )


@pytest.mark.parametrize("solver", ["cholesky", "cg"])
def test_evidence_decay_generalises_where_plain_lm_overfits(solver):
    (rows, noisy), (new, truth) = curve(noise=0.3), curve(1, 1000)
    plain, decayed = (
        enn.train(rows, noisy, hidden=12, stages=enn.LM(decay=decay, solver=solver))
        for decay in (None, "evidence")
    )
    assert plain.loss < decayed.loss
    assert r2(decayed.model.predict(new), truth) > max(0.75, r2(plain.model.predict(new), truth) + 0.1)


def test_caution_keeps_a_large_network_from_fitting_the_noise():
    (rows, noisy), (new, truth) = curve(noise=0.6), curve(1, 1000)

    def error(**caution):
        stage = enn.LM(decay="evidence", **caution)
        runs = [enn.train(rows, noisy, hidden=12, stages=stage, seed=seed) for seed in range(5)]
        return np.mean([(run.model.predict(new) - truth) ** 2 for run in runs])

    assert error() < 0.9 * error(caution=0)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_classifier_reports_its_cross_entropy_and_returns_the_labels(n_classes, tmp_path):
    given = labels(n_classes)
    run = enn.train(X, given, hidden=4, stages=[enn.RGA(steps=5), enn.LM(steps=30)])
    run.model.save(tmp_path / "m")
    model = enn.load(tmp_path / "m")
    logits = reference(model.networks[0].architecture, model.networks[0].weights, (X - X.mean(0)) / X.std(0))
    logs = log_softmax(np.c_[np.zeros(60), logits] if n_classes == 2 else logits, axis=1)
    np.testing.assert_allclose(model.predict_proba(X), np.exp(logs), atol=1e-12)
    assert run.loss == pytest.approx(-logs[given[:, None] == model.classes].mean(), abs=1e-12)
    assert np.mean(model.predict(X) == given) > max(0.95, LogisticRegression().fit(X, given).score(X, given))
    step = np.array([1e-6, 0, 0])
    differences = (model.predict_proba(X + step) - model.predict_proba(X - step)) / 2e-6
    np.testing.assert_allclose(model.gradient(X)[..., 0], differences, atol=1e-5)


def test_evidence_decay_gains_before_its_first_estimate():
    losses = [enn.train(X, y, hidden=12, stages=enn.LM(decay="evidence", steps=n)).loss for n in (0, 4)]
    assert losses[1] < losses[0] / 2


@pytest.mark.parametrize("patience", [1, 4])
def test_patience_does_not_run_out_between_two_estimates_of_the_evidence(patience):
    hasty, patient = (
        enn.train(X, y, hidden=12, stages=enn.LM(decay="evidence", patience=n)) for n in (patience, 5)
    )
    assert hasty.steps == patient.steps > 15
    assert hasty.loss == patient.loss


def test_memetic_finds_a_teachers_nodes_and_inputs():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(400, 5))
    targets = np.tanh(rows[:, :3] @ [[1, 0.3], [-0.7, 1.2], [0.5, -0.8]] + [0.5, -0.3]) @ [1, -0.8]
    runs = enn.sweep(
        rows, targets + 0.02 * rng.normal(size=400), hidden=8, stages=enn.Memetic(), seeds=range(4)
    )
    assert {(runs[index].model.hidden, runs[index].model.inputs_used) for index in range(4)} == {
        ((2,), (0, 1, 2))
    }


def test_memetic_shrinks_xor_to_two_nodes():
    run = enn.train(*XOR, hidden=4, stages=enn.Memetic(), tolerance=1e-4)
    assert (run.model.hidden, run.status) == ((2,), enn.Status.TOLERANCE)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: enn.LM(decay=0.1), "LM.decay must be"),
        (lambda: replace(enn.Memetic(), solver="qr"), "solver must be"),
        (
            lambda: enn.train(X, y, hidden=4, stages=enn.Memetic(), loss=lambda p, t: abs(p - t)),
            "custom loss",
        ),
        (lambda: enn.train(X, labels(2), hidden=4, output="logistic"), "cross-entropy"),
        (lambda: enn.train(X, labels(2), hidden=4, task="regression"), "not a number"),
        (lambda: enn.train(X, np.ones(60), hidden=4, task="classification"), "At least 2 classes"),
    ],
)
def test_bad_settings_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_validation_rows_and_folds_get_their_share_of_a_rare_class():
    data = problem_of(X, np.arange(60) < 5).data
    assert {hold_out(data, 0.2, seed)[1].targets.values.sum() for seed in range(10)} == {1}
    assert [held.targets.values.sum() for _, held in k_fold(data, 5)] == [1] * 5

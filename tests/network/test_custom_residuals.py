"""A user's residuals in `train` and `sweep`, against float64 NumPy, SciPy and fresh rows."""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import compiled, curve, problem_of, reference
from scipy.optimize import least_squares

import evojax_nn as enn
from evojax_nn.core.backend import CPU
from evojax_nn.engine.compiler import compiler_options
from evojax_nn.engine.layout import Layout

X, y = curve()


def relative(predictions, targets):
    return predictions / targets - 1


def huber(predictions, targets):
    error = predictions - targets
    share = 0.05 / jnp.maximum(jnp.abs(error), 0.05)
    return error * jnp.sqrt(share * (2 - share))


def test_the_normal_equations_hold_across_blocks_with_mixed_outputs_and_a_constant_for_each_row():
    rng, (rows, first) = np.random.default_rng(0), curve(rows=601)
    targets, row_weights, sigmas = (
        np.c_[5 + first, 90 * rows[:, 0]],
        rng.uniform(size=601),
        rng.uniform(1, 2, 601),
    )

    def mixed(predictions, targets):
        return (predictions - targets + 0.01 * predictions[:, ::-1] ** 2) / sigmas[:, None]

    def kernels(objective, weights):
        equations = *objective.normal_equations(weights), *objective.diagonal_equations(weights)
        return objective.loss(weights), *equations, objective.curvature_times(weights, weights)

    with jax.enable_x64(True):
        problem = problem_of(rows, targets, (3,), sample_weight=row_weights, residuals=mixed, dtype="float64")
        objective = replace(problem.objective, backend=replace(problem.objective.backend, block_elements=512))
        weights = rng.normal(size=objective.allowed.size)
        found = compiled(kernels, enn.LM(), objective)(objective, weights)

    def residuals(weights):
        outputs = reference(objective.architecture, weights, objective.rows.inputs.T)
        values = mixed(outputs * objective.criterion.spread + objective.criterion.centre, targets)
        return (values * np.sqrt(row_weights / row_weights.sum() / 2 / problem.error_scale)[:, None]).ravel()

    r = residuals(weights)
    J = np.column_stack([residuals(weights + 1e-30j * e).imag / 1e-30 for e in np.eye(len(weights))])
    expected = r @ r, J.T @ J, J.T @ r, (J * J).sum(axis=0), J.T @ r, J.T @ J @ weights
    for got, wanted in zip(found, expected, strict=True):
        np.testing.assert_allclose(got, wanted, rtol=1e-9)


def test_a_ga_then_lm_ends_at_scipys_minimum_of_the_huber_loss():
    rng = np.random.default_rng(0)
    targets = 2 * np.tanh(X @ [1, -0.5, 0] + 0.3) + 0.03 * rng.standard_cauchy(60)
    run = enn.train(X, targets, hidden=1, stages=[enn.RGA(steps=20), enn.LM()], residuals=huber)
    expected = least_squares(
        lambda w: w[4] * np.tanh(X @ w[:3] + w[3]) + w[5] - targets,
        [1, -0.5, 0, 0.3, 2, 0],
        loss="huber",
        f_scale=0.05,
    )
    assert run.loss == pytest.approx(2 * expected.cost / 60, rel=1e-4)


@pytest.mark.parametrize("stages", [None, enn.Memetic()], ids=["default", "Memetic"])
def test_relative_residuals_fit_small_targets_that_squared_error_neglects(stages):
    def table(seed, n_rows):
        rows = curve(seed, n_rows)[0]
        noise = 0.02 * np.random.default_rng(seed).normal(size=n_rows)
        return rows, 1e4 * np.exp(3 * rows[:, 0] + rows[:, 1] + noise)

    def error(**options):
        new, truth = table(1, 500)
        model = enn.train(*table(0, 200), hidden=4, stages=stages, **options).model
        return np.sqrt(np.mean(relative(model.predict(new), truth) ** 2))

    assert error(residuals=relative) < min(0.15, error() / 2)


def test_a_sweep_with_folds_reports_the_mean_square_of_the_residuals():
    runs = enn.sweep(X[:59], y[:59] + 3, hidden=4, stages=enn.LM(steps=30), residuals=relative, folds=3)
    assert runs.best.loss == pytest.approx(
        np.mean(relative(runs.best.model.predict(X[:59]), y[:59] + 3) ** 2)
    )
    assert runs.to_frame().loss.max() < 0.01


def test_residuals_with_unchecked_operations_never_run_on_wide_vectors():
    options = compiler_options(
        Layout.of(CPU, 1, False),
        enn.LM(),
        problem_of(X, y, residuals=lambda p, t: jnp.arctan(p - t)).objective,
    )
    assert options["xla_cpu_prefer_vector_width"] == 256


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"residuals": "huber"}, "residuals must be a function"),
        ({"residuals": lambda p, t: np.abs(p - t)}, "written with jax.numpy"),
        ({"residuals": huber, "loss": huber}, "not both"),
        ({"residuals": lambda p, t: (p - t).sum()}, "a value for each cell"),
        ({"residuals": lambda p, t: p - p.mean() - t}, "only on that row's predictions"),
        ({"residuals": lambda p, t: jnp.round(p) - t, "stages": enn.LM()}, "LM follows a gradient"),
    ],
)
def test_bad_residuals_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        enn.train(X, y, hidden=4, **options)


def test_a_loss_that_would_underflow_is_refused():
    x = np.linspace(0, 1, 20)
    with pytest.raises(ValueError, match="too small for float32"):
        enn.train(x, 1e-18 * x, hidden=2, residuals=lambda predictions, targets: predictions - targets)

"""The host's parts of `fit`, against independent answers. Nothing here compiles."""

import numpy as np
import pytest
from helpers import problem_of
from scipy.optimize import approx_fprime
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

from evojax_nn.data.clusters import Clusters
from evojax_nn.data.dataset import Dataset
from evojax_nn.data.table import as_table
from evojax_nn.engine import blas
from evojax_nn.fitting.calibration import Calibrator
from evojax_nn.fitting.cross_validation import CrossValidation, ScoredModel
from evojax_nn.fitting.ensemble import best_recipes
from evojax_nn.fitting.expectation import expectation
from evojax_nn.fitting.gaussian_process import GaussianProcess
from evojax_nn.fitting.kernel import Kernel
from evojax_nn.fitting.linear import linear_model
from evojax_nn.fitting.preparation import prepare
from evojax_nn.fitting.recipes import EFFORTS, Limits
from evojax_nn.fitting.search import FoldResult
from evojax_nn.fitting.selection import choose
from evojax_nn.network.architecture import Architecture
from evojax_nn.network.blocks import Rows
from evojax_nn.network.network import Network


@pytest.mark.parametrize("is_smooth", [True, False])
def test_the_gaussian_process_agrees_with_scikit_learn_and_with_differences(is_smooth):
    rng = np.random.default_rng(0)
    X, y, new = rng.normal(size=(30, 2)), rng.normal(size=(30, 1)), rng.normal(size=(5, 2))

    def process(logarithms):
        return GaussianProcess(
            Kernel(np.exp(-logarithms[:2]), np.exp(logarithms[2]), is_smooth), X, y, np.ones(30)
        )

    ours = process(logarithms := np.log([0.7, 2, 0.1]))
    kernel = kernels.RBF([0.7, 2]) if is_smooth else kernels.Matern([0.7, 2], nu=2.5)
    theirs = GaussianProcessRegressor(kernel, alpha=0.1, optimizer=None)
    mean, std = theirs.fit(X, y).predict(new, return_std=True)
    np.testing.assert_allclose(ours.predict(new)[:, 0], mean)
    np.testing.assert_allclose(ours.variances(new)[:, 0] / ours.amplitudes, std**2)
    assert ours.left_out()[0][0] == pytest.approx(y[0] - theirs.fit(X[1:], y[1:]).predict(X[:1]))
    differences = approx_fprime(logarithms, lambda each: process(each).costs.sum())
    np.testing.assert_allclose(ours._gradient(), differences, rtol=1e-4)


@blas.one_thread()
def prepared(X, y):
    return prepare(Dataset.checked(as_table(X, "X"), as_table(y, "y")), "auto", None, EFFORTS["quick"], True)


@pytest.mark.parametrize("seed", range(5))
def test_slips_are_found_and_neither_a_peak_nor_growing_noise_is_taken_for_one(seed):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (150, 2))
    law = 20 + 5 * np.sin(2 * X[:, 0]) + X[:, 1]
    slipped, rows = law + 0.1 * rng.normal(size=150), np.sort(rng.choice(150, 4, replace=False))
    slipped[rows] *= [10, 0.1, 10, -50]
    assert prepared(X, slipped).suspect_rows.tolist() == rows.tolist()
    assert not len(prepared(X, law + 0.2 * 5 ** X[:, 0] * rng.normal(size=150)).suspect_rows)
    peak, step = 3 * np.exp(-np.square(X - 0.2).sum(axis=1) / 0.02), X.sum(axis=1) > 0.3
    assert not any(len(prepared(X, X[:, 0] + feature).suspect_rows) for feature in (peak, step))
    line = np.linspace(0, 1, 100)
    resonance = line + 1 / (1 + ((line - rng.uniform(0.2, 0.8)) / 0.005) ** 2)
    assert not len(prepared(line, resonance).suspect_rows)


@pytest.mark.parametrize("seed", range(5))
def test_logarithms_are_taken_for_products_and_not_for_sums_in_any_units(seed):
    rng = np.random.default_rng(seed)
    X, noise = rng.uniform(1, 9, (80, 2)), 0.01 * rng.normal(size=80)
    units = 10.0 ** rng.integers(-6, 6, 3)
    assert prepared(X * units[:2], units[2] * X[:, 0] ** 2 / X[:, 1] * np.exp(noise)).logged.all()
    assert not prepared(X * units[:2], units[2] * (X[:, 0] + 2 * X[:, 1] + noise)).logged.any()


def test_the_linear_model_is_least_squares_on_the_inputs_that_matter():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6, 200))
    y, weights = 2 * X[1] - X[4] + 3 + 0.01 * rng.normal(size=200), rng.dirichlet(np.full(200, 9))
    network, _ = linear_model(Architecture((6, 1)), Rows(X, y[None], weights), 3, 6)
    design = np.c_[X[1], X[4], np.ones(200)] * np.sqrt(weights)[:, None]
    assert np.flatnonzero(network.active).tolist() == [1, 4, 6]
    np.testing.assert_allclose(
        network.weights[network.active], np.linalg.lstsq(design, y * np.sqrt(weights))[0], atol=1e-4
    )


N_ROWS, N_FOLDS, N_INPUTS = 4000, 8, 100


def noisy_copies(spreads, repeats):
    """A recipe for each spread, whose networks are the true linear law with that much random error."""
    rng, shape = np.random.default_rng(0), Architecture((N_INPUTS, 1))
    X = rng.normal(size=(N_ROWS, N_INPUTS))
    problem = problem_of(X, X[:, 0] + rng.normal(size=N_ROWS), hidden=(), scale=False)

    def copy(spread):
        return Network.dense(
            shape, np.eye(N_INPUTS + 1)[0] + spread * rng.normal(size=N_INPUTS + 1) / N_INPUTS**0.5
        )

    found = [
        FoldResult(spread, fold, repeat, [], [], copy(spread), 0)
        for spread in spreads
        for fold in range(N_FOLDS)
        for repeat in range(repeats)
    ]
    return CrossValidation(problem, found, np.arange(N_ROWS) % N_FOLDS, Clusters(np.arange(N_ROWS), "rows"))


def test_the_ensembles_expected_error_is_that_of_the_mean_of_all_its_networks():
    validation = noisy_copies([0.8, 5.0], repeats=2)
    (members,), expected = best_recipes(validation)
    assert {each.recipe for each in members} == {0.8}
    # No network was fitted to these rows, so the mean's error on them is its true one.
    true = validation.loss(validation.predict([each.out_of_fold for each in members], validation.inputs))
    assert expected == pytest.approx(true, rel=0.05)
    assert validation.loss(validation.predictions(members)) > 1.2 * true


def test_one_wild_held_out_row_cannot_hide_that_the_model_misses_all_the_others():
    validation = noisy_copies([0.1], repeats=1)
    residuals = 0.01 * np.random.default_rng(1).normal(size=(N_ROWS, 1))
    residuals[0] = 3 * N_ROWS**0.5
    law = Network.dense(Architecture((N_INPUTS, 1)), np.eye(N_INPUTS + 1)[0])  # It misses by the noise.
    calibrator = Calibrator(validation, Kernel(np.full(N_INPUTS, 0.01), noise=1.0))
    scored = ScoredModel((law,), validation.targets + residuals)
    model = expectation(scored, validation, calibrator, is_shrunk=True).model
    rng = np.random.default_rng(2)
    X = rng.normal(size=(1000, N_INPUTS))
    y, (lower, upper) = X[:, 0] + rng.normal(size=1000), model.predict_interval(X, 0.9)
    assert np.mean((lower.ravel() <= y) & (y <= upper.ravel())) > 0.8


def test_the_model_is_the_smallest_within_noise_of_the_best_and_within_the_limits():
    validation = noisy_copies([0.1], repeats=1)
    residuals = np.random.default_rng(1).normal(size=(N_ROWS, 1))

    def scored(n_weights, loss, score=0):
        active = np.arange(N_INPUTS + 1) < n_weights
        network = Network(Architecture((N_INPUTS, 1)), 0.0 * active, active)
        return ScoredModel((network,), validation.targets + loss**0.5 * residuals, score)

    tiny, poor, good, best, bloated = models = [
        *map(scored, (2, 5, 10, 20, 40), (2, 3, 1.005, 1, 1.5), (1, 0, 1, 1, 1))
    ]
    assert choose(validation, models, Limits()) == (good, [tiny, good, best])
    assert choose(validation, models, Limits(max_weights=9))[0] is tiny
    assert choose(validation, models, Limits(), preferred=best)[0] is best
    assert choose(validation, models, Limits(), preferred=bloated)[0] is good
    for score, wins in ((1, False), (0, True)):  # A little more error is forgiven for better evidence.
        close = scored(10, 1.03, score)
        assert (choose(validation, [close, best], Limits())[0] is close) == wins
    validation.is_reliable = False  # With few rows, the evidence decides.
    assert choose(validation, models, Limits())[0] is poor


@pytest.mark.parametrize("factor", [10, 0.1])
def test_a_slip_in_a_small_table_cannot_hide_by_bending_the_kernel_or_the_logarithms(factor):
    rng = np.random.default_rng(3)
    X = rng.uniform([2, 5, 4], [8, 20, 12], (40, 3))
    y = 10 * X[:, 0] / X[:, 1] / np.sqrt(X[:, 2]) + 0.02 * rng.normal(size=40)
    assert not len(prepared(X, y).suspect_rows)
    found = {
        row: prepared(X, np.where(np.arange(40) == row, factor * y, y)).suspect_rows.tolist()
        for row in range(0, 40, 2)
    }
    assert all(own in ([], [row]) for row, own in found.items())
    assert sum(map(len, found.values())) >= 18

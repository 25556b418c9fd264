"""The teacher's kernel, against finite differences and against functions whose structure is known."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime

from evojax_nn.engine import blas
from evojax_nn.fitting.composite_kernel import EXTENSIONS, CompositeKernel, extended
from evojax_nn.fitting.gaussian_process import GaussianProcess
from evojax_nn.fitting.kernel import Kernel


def rows(count, seed=0):
    return np.random.default_rng(seed).uniform(-1.7, 1.7, (count, 3))


def process_of(X, y, is_smooth=True):
    return GaussianProcess(Kernel(np.full(3, 0.4), is_smooth=is_smooth), X, y[:, None], np.ones(len(X)))


@pytest.mark.parametrize("is_smooth", [True, False])
def test_the_gradient_of_every_kind_of_parameter_agrees_with_differences(is_smooth):
    X = rows(25)
    plain = process_of(X, np.sin(X).sum(axis=1), is_smooth)
    kernel = CompositeKernel.like(plain.kernel, X / 2)  # Some rows lie beyond its reach.
    np.testing.assert_allclose(kernel(X, X[:5]), plain.kernel(X, X[:5]))
    for extend in EXTENSIONS:
        kernel = extend(kernel)
    values = np.append(kernel.parameters[:, 0], -4)
    values += 0.3 * np.random.default_rng(1).normal(size=len(values))

    def process(values):
        return plain.with_kernel(kernel.at(values[:-1], np.exp(values[-1])))

    differences = approx_fprime(values, lambda values: process(values).costs.sum(), 1e-6)
    np.testing.assert_allclose(process(values)._gradient(), differences, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize(
    "function",
    [
        lambda X: np.sin(X[:, 0] - X[:, 1] + X[:, 2]),
        lambda X: np.sin(2 * np.exp(X[:, 0])) + X[:, 1],
        lambda X: np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2],
    ],
    ids=["a combination of inputs", "faster at one end", "detail on a trend"],
)
@blas.one_thread()
def test_structure_that_lengths_cannot_express_lowers_the_error_on_fresh_rows(function):
    X, fresh = rows(60), rows(500, seed=1)
    plain = process_of(X, function(X)).tuned()
    before, after = (
        np.std(each.predict(fresh)[:, 0] - function(fresh)) for each in (plain, extended(plain, X))
    )
    assert after < before / 2


@pytest.mark.parametrize("seed", range(3))
@blas.one_thread()
def test_noise_earns_no_extension(seed):
    X = rows(80, seed)
    plain = process_of(X, X[:, 0] + np.random.default_rng(seed + 9).normal(size=80)).tuned()
    assert len(extended(plain, X).kernel.parameters) == 3


@pytest.mark.parametrize("noise", [0, 0.1])
@blas.one_thread()
def test_rows_that_lie_close_together_show_the_noise_that_a_kernel_missed(noise):
    X = np.vstack([rows(100), rows(100) + 0.01])
    y = np.sin(X[:, 0]) + noise * np.random.default_rng(1).normal(size=200)
    process = process_of(X, y).with_kernel(Kernel(np.full(3, 0.4), noise=1e-8)).with_enough_noise()
    assert np.sqrt(process.kernel.noise * process.amplitudes[0]) == pytest.approx(noise, abs=0.02)
    assert np.sqrt(process.variances(rows(50, seed=2)).mean()) < 0.15

"""A Gaussian process on the host, which is the smooth second opinion of `fit`. It is never part of a model.

It judges logarithms and outliers, teaches networks, and shows where nothing was measured. All arrays are
standardised, with a row for each observation. The outputs share the kernel, and each has its own amplitude.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import blas, cho_solve, lapack, solve_triangular
from scipy.optimize import minimize

from evojax_nn.model.blocks import in_blocks

# The bounds of a length, in standard deviations of its input, and of the noise's share of the variance.
LENGTHS, NOISES = (0.05, 1e3), (1e-11, 1e2)
# A weak log-normal prior on each length keeps a few rows from switching inputs off by chance.
TYPICAL_LENGTH, LENGTH_SPREAD = 3.0, 2.0
MAX_ITERATIONS = 40


@dataclass(frozen=True)
class Kernel:
    """A squared-exponential kernel if `is_smooth`, and otherwise Matérn's of order 5/2, plus white noise."""

    frequencies: np.ndarray  # One over each input's length. It is 0 for an input that is left out.
    noise: float = 0.01
    is_smooth: bool = True

    @classmethod
    def typical(cls, is_used: np.ndarray) -> "Kernel":
        return cls(is_used / np.sqrt(TYPICAL_LENGTH + is_used.sum()))

    def __call__(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return self.with_slopes(first, second)[0]

    def with_slopes(self, first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The correlations, and minus their derivatives by half the squared distance."""
        a, b = (
            rows[:, self.frequencies > 0] * self.frequencies[self.frequencies > 0] for rows in (first, second)
        )
        exponent = a @ b.T
        exponent -= np.square(a).sum(axis=1)[:, None] / 2
        exponent -= np.square(b).sum(axis=1) / 2
        np.clip(exponent, -200, 0, out=exponent)  # Denormal numbers would slow every product down.
        if self.is_smooth:
            return (correlations := np.exp(exponent, out=exponent)), correlations
        distance = np.sqrt(-10 * exponent)
        decay = np.exp(-distance)
        slopes = (1 + distance) * decay
        return slopes - 10 / 3 * exponent * decay, 5 / 3 * slopes

    def random_frequencies(self, count: int) -> np.ndarray:
        """Draws from the kernel's spectrum. Their sines and cosines are features that approximate it."""
        rng = np.random.default_rng(0)
        draws = rng.normal(size=(count, len(self.frequencies)))
        return self.frequencies * (
            draws if self.is_smooth else draws / np.sqrt(rng.chisquare(5, (count, 1)) / 5)
        )


@dataclass(frozen=True)
class GaussianProcess:
    kernel: Kernel
    inputs: np.ndarray
    targets: np.ndarray
    weights: np.ndarray

    def take(self, rows: np.ndarray | slice) -> "GaussianProcess":
        return GaussianProcess(self.kernel, self.inputs[rows], self.targets[rows], self.weights[rows])

    def tuned(self) -> "GaussianProcess":
        """With the lengths and the noise that have the most evidence, searched for from its own."""
        is_used = self.kernel.frequencies > 0

        def process(logarithms: np.ndarray) -> GaussianProcess:
            frequencies = np.zeros(len(is_used))
            frequencies[is_used] = np.exp(-logarithms[:-1])
            return replace(
                self, kernel=replace(self.kernel, frequencies=frequencies, noise=np.exp(logarithms[-1]))
            )

        def cost_and_gradient(logarithms: np.ndarray) -> tuple[float, np.ndarray]:
            trial, doubts = process(logarithms), (logarithms[:-1] - np.log(TYPICAL_LENGTH)) / LENGTH_SPREAD
            gradient = trial._gradient() + np.append(doubts / LENGTH_SPREAD, 0)
            # For each value, so that the first step, which is as long as the gradient, is a modest one.
            return (trial.costs.sum() + doubts @ doubts / 2) / self.targets.size, gradient / self.targets.size

        start = np.log(np.append(1 / self.kernel.frequencies[is_used], self.kernel.noise))
        bounds = np.log([LENGTHS] * is_used.sum() + [NOISES])
        options = {"maxiter": MAX_ITERATIONS, "maxfun": 2 * MAX_ITERATIONS, "ftol": 1e-4, "gtol": 1e-3}
        return process(minimize(cost_and_gradient, start, jac=True, bounds=bounds, options=options).x)

    @cached_property
    def amplitudes(self) -> np.ndarray:
        """Each output's prior variance."""
        return np.maximum((self.targets * self._coefficients).mean(axis=0), 1e-30)

    @property
    def costs(self) -> np.ndarray:
        """Minus the log evidence of each output, plus a constant."""
        return len(self.targets) / 2 * np.log(self.amplitudes) + np.log(self._factor.diagonal()).sum()

    def predict(self, rows: np.ndarray) -> np.ndarray:
        return in_blocks(
            lambda block: self.kernel(block, self.inputs) @ self._coefficients, rows, len(self.inputs)
        )

    def variances(self, rows: np.ndarray) -> np.ndarray:
        """How unsure `predict` is, without the noise."""
        return np.maximum(1 - np.square(self.whitened(rows)).sum(axis=0), 0)[:, None] * self.amplitudes

    def whitened(self, rows: np.ndarray) -> np.ndarray:
        """A column for each row. The product of two is the correlation that the data explain."""
        return solve_triangular(
            self._factor, self.kernel(rows, self.inputs).T, lower=True, check_finite=False
        )

    def left_out(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row's residual when it alone is left out, and the variance expected of that residual."""
        precisions = self._inverse().diagonal()[:, None]
        return self._coefficients / precisions, self.amplitudes / precisions

    @cached_property
    def _correlations(self) -> tuple[np.ndarray, np.ndarray]:
        return self.kernel.with_slopes(self.inputs, self.inputs)

    @property
    def _noises(self) -> np.ndarray:
        return self.kernel.noise * self.weights.mean() / self.weights

    @cached_property
    def _factor(self) -> np.ndarray:
        jitter = 0.0
        while True:
            matrix = self._correlations[0].copy()
            matrix.flat[:: len(matrix) + 1] += self._noises + jitter
            factor, fault = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
            if not fault:
                return factor
            jitter = 10 * jitter or NOISES[0]

    @cached_property
    def _coefficients(self) -> np.ndarray:
        return cho_solve((self._factor, True), self.targets, check_finite=False)

    def _inverse(self) -> np.ndarray:
        """The lower triangle of the inverse of the covariance."""
        return lapack.dpotri(self._factor, lower=True)[0]

    def _gradient(self) -> np.ndarray:
        """Of the summed costs, by the logarithms of the lengths in use and of the noise."""
        whitened = self._coefficients / np.sqrt(self.amplitudes)
        # Twice the derivative by the covariance, in its lower triangle.
        outer = blas.dsyrk(
            -1.0, whitened, beta=whitened.shape[1], c=self._inverse(), lower=True, overwrite_c=True
        )
        by_noise = outer.diagonal() @ self._noises / 2
        outer *= self._correlations[1].T
        scaled = (self.inputs * self.kernel.frequencies)[:, self.kernel.frequencies > 0]
        totals = outer.sum(axis=0) + outer.sum(axis=1)
        return np.append(totals @ np.square(scaled) - 2 * (scaled * (outer @ scaled)).sum(axis=0), by_noise)

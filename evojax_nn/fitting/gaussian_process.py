"""A Gaussian process on the host, which is the smooth second opinion of `fit`. It is never part of a model.

It judges logarithms and outliers, teaches networks, and shows where nothing was measured. All arrays are
standardised, with a row for each observation. The outputs share the kernel, and each has its own amplitude.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Generic, TypeVar

import numpy as np
from scipy.linalg import blas, cho_solve, lapack, solve_triangular
from scipy.optimize import minimize

from evojax_nn.fitting.kernel import Covariance, Pullback
from evojax_nn.model.blocks import in_blocks

NOISES = 1e-11, 1e2  # The bounds of the noise's share of the variance.
MAX_ITERATIONS = 40
# The noise is raised by this factor at a time, for as long as the evidence gains this many nats.
NOISE_STEP, NOISE_GAIN = 4, 2.0

K = TypeVar("K", bound=Covariance, covariant=True)
Other = TypeVar("Other", bound=Covariance)


@dataclass(frozen=True)
class GaussianProcess(Generic[K]):
    kernel: K
    inputs: np.ndarray
    targets: np.ndarray
    weights: np.ndarray

    def take(self, rows: np.ndarray | slice) -> "GaussianProcess[K]":
        return GaussianProcess(self.kernel, self.inputs[rows], self.targets[rows], self.weights[rows])

    def with_kernel(self, kernel: Other) -> "GaussianProcess[Other]":
        return GaussianProcess(kernel, self.inputs, self.targets, self.weights)

    def tuned(self) -> "GaussianProcess[K]":
        """With the parameters and the noise that have the lowest `cost`, searched for from its own."""
        start, lows, highs, means, spreads = self.kernel.parameters.T

        def process(values: np.ndarray) -> GaussianProcess[K]:
            return self.with_kernel(self.kernel.at(values[:-1], np.exp(values[-1])))

        def cost_and_gradient(values: np.ndarray) -> tuple[float, np.ndarray]:
            trial, doubts = process(values), (values[:-1] - means) / spreads
            gradient = trial._gradient() + np.append(doubts / spreads, 0)
            # For each value, so that the first step, which is as long as the gradient, is a modest one.
            return (trial.costs.sum() + doubts @ doubts / 2) / self.targets.size, gradient / self.targets.size

        start = np.append(start, np.log(self.kernel.noise))
        bounds = np.vstack([np.c_[lows, highs], np.log(NOISES)])
        options = {"maxiter": MAX_ITERATIONS, "maxfun": 2 * MAX_ITERATIONS, "ftol": 1e-4, "gtol": 1e-3}
        return process(minimize(cost_and_gradient, start, jac=True, bounds=bounds, options=options).x)

    def with_enough_noise(self) -> "GaussianProcess[K]":
        """A kernel that was tuned on a few scattered rows may have taken their noise for fine detail."""
        kernel = self.kernel.at(self.kernel.parameters[:, 0], NOISE_STEP * self.kernel.noise)
        noisier = self.with_kernel(kernel)
        return noisier.with_enough_noise() if noisier.cost + NOISE_GAIN < self.cost else self

    @property
    def cost(self) -> float:
        """The sum of the `costs`, and minus the logarithm of the parameters' prior."""
        values, *_, means, spreads = self.kernel.parameters.T
        return float(self.costs.sum() + np.square((values - means) / spreads).sum() / 2)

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
    def _correlations(self) -> tuple[np.ndarray, Pullback]:
        return self.kernel.differentiated(self.inputs)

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
        """Of the summed costs, by the kernel's parameters and by the logarithm of the noise."""
        whitened = self._coefficients / np.sqrt(self.amplitudes)
        # Twice the derivative by the covariance, in its lower triangle.
        outer = blas.dsyrk(
            -1.0, whitened, beta=whitened.shape[1], c=self._inverse(), lower=True, overwrite_c=True
        )
        return np.append(self._correlations[1](outer), outer.diagonal() @ self._noises / 2)

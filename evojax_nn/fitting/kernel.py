"""The covariance of a Gaussian process, with a length for each input. Arrays have a row for each point."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np

# Each row describes one kind of parameter: its bounds, then the mean and the spread of its normal prior.
# A length is in standard deviations of its input. Its prior keeps a few rows from switching inputs off.
TYPICAL_LENGTH = 3.0
LOG_LENGTH = np.log(0.05), np.log(1e3), np.log(TYPICAL_LENGTH), 2.0

# From twice a cost's derivative by the correlations, in a lower triangle, to its gradient by the parameters.
Pullback = Callable[[np.ndarray], np.ndarray]


class Covariance(Protocol):
    """Correlations that are 1 at a distance of zero, plus white noise with a share of that variance."""

    @property
    def noise(self) -> float: ...

    @property
    def parameters(self) -> np.ndarray:
        """A row for each one but the noise: its value, its two bounds, and its prior's mean and spread."""

    def at(self, values: np.ndarray, noise: float) -> Self:
        """With other values of the parameters."""

    def __call__(self, first: np.ndarray, second: np.ndarray) -> np.ndarray: ...

    def differentiated(self, inputs: np.ndarray) -> tuple[np.ndarray, Pullback]:
        """The correlations among those inputs."""


@dataclass(frozen=True)
class Kernel:
    """A squared-exponential kernel if `is_smooth`, and otherwise Matérn's of order 5/2."""

    frequencies: np.ndarray  # One over each input's length. It is 0 for an input that is left out.
    noise: float = 0.01
    is_smooth: bool = True

    @classmethod
    def typical(cls, is_used: np.ndarray) -> "Kernel":
        return cls(is_used / np.sqrt(TYPICAL_LENGTH + is_used.sum()))

    @property
    def parameters(self) -> np.ndarray:
        return described(-np.log(self.frequencies[self.frequencies > 0]), LOG_LENGTH)

    def at(self, values: np.ndarray, noise: float) -> Self:
        frequencies = np.zeros(len(self.frequencies))
        frequencies[self.frequencies > 0] = np.exp(-values)
        return replace(self, frequencies=frequencies, noise=noise)

    def __call__(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return correlations(self._scaled(first), self._scaled(second), self.is_smooth)[0]

    def differentiated(self, inputs: np.ndarray) -> tuple[np.ndarray, Pullback]:
        points = self._scaled(inputs)
        matrix, slopes = correlations(points, points.copy(), self.is_smooth)
        return matrix, lambda outer: -(by_points(outer * slopes.T, points) * points).sum(axis=0)

    def random_frequencies(self, count: int) -> np.ndarray:
        """Draws from the kernel's spectrum. Their sines and cosines are features that approximate it."""
        rng = np.random.default_rng(0)
        draws = rng.normal(size=(count, len(self.frequencies)))
        return self.frequencies * (
            draws if self.is_smooth else draws / np.sqrt(rng.chisquare(5, (count, 1)) / 5)
        )

    def _scaled(self, rows: np.ndarray) -> np.ndarray:
        return rows[:, self.frequencies > 0] * self.frequencies[self.frequencies > 0]


def described(values: np.ndarray, kind: tuple[float, float, float, float]) -> np.ndarray:
    """Parameters of one kind, as the rows of `Covariance.parameters`."""
    return np.column_stack([values.ravel(), np.tile(kind, (values.size, 1))])


def correlations(first: np.ndarray, second: np.ndarray, is_smooth: bool) -> tuple[np.ndarray, np.ndarray]:
    """Those of points in units of the lengths, and minus their derivatives by half the squared distance."""
    exponent = first @ second.T
    exponent -= np.square(first).sum(axis=1)[:, None] / 2
    exponent -= np.square(second).sum(axis=1) / 2
    np.clip(exponent, -200, 0, out=exponent)  # Denormal numbers would slow every product down.
    if is_smooth:
        return (matrix := np.exp(exponent, out=exponent)), matrix
    distance = np.sqrt(-10 * exponent)
    decay = np.exp(-distance)
    slopes = (1 + distance) * decay
    return slopes - 10 / 3 * exponent * decay, 5 / 3 * slopes


def by_points(pulls: np.ndarray, points: np.ndarray) -> np.ndarray:
    """A cost's gradient by the points. `pulls` is what a `Pullback` takes, times the correlations' slopes."""
    return pulls @ points + pulls.T @ points - (pulls.sum(axis=0) + pulls.sum(axis=1))[:, None] * points

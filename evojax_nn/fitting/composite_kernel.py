"""A kernel that learns more than lengths, and the search for as much of that as a table supports.

One length for each input suits few real responses. They vary faster at one end of a range, lay local detail
over a broad trend, or follow a combination of the inputs.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import softmax

from evojax_nn.fitting.gaussian_process import GaussianProcess
from evojax_nn.fitting.kernel import LOG_LENGTH, Kernel, Pullback, by_points, correlations, described

# The bounds, and the prior's mean and spread, of each kind of parameter.
LOG_SHARE, BEND, SHEAR = (-20.0, 20.0, 0.0, 5.0), (-3.0, 3.0, 0.0, 0.5), (-9.0, 9.0, 0.0, 0.5)
# An extension must raise the evidence by this many nats, and by the second number for each new parameter.
MARGIN, PRICE = 2.0, 1.0
FEWEST_ROWS_A_PARAMETER = 2
NOTHING = np.zeros(0)


@dataclass(frozen=True)
class CompositeKernel:
    """A weighted sum of terms. Each is a `Kernel` on inputs that are bent, scaled, and then sheared.

    Attributes:
        columns: The inputs in use.
        reach: The largest absolute value of each of those in the table.
        is_smooth: For each term, as in `Kernel`.
        log_lengths: Terms by inputs in use.
        log_shares: The logarithm of each further term's variance, relative to the first term's.
        bends: Empty, or for each input, by how many powers of e its steepness grows from 0 to its reach.
        shears: Empty, or the entries below the diagonal of a matrix that mixes the scaled inputs.
    """

    columns: np.ndarray
    reach: np.ndarray
    noise: float
    is_smooth: tuple[bool, ...]
    log_lengths: np.ndarray
    log_shares: np.ndarray
    bends: np.ndarray
    shears: np.ndarray

    @classmethod
    def like(cls, kernel: Kernel, inputs: np.ndarray) -> Self:
        columns = np.flatnonzero(kernel.frequencies)
        reach, lengths = np.abs(inputs[:, columns]).max(axis=0).clip(1), kernel.parameters[None, :, 0]
        return cls(columns, reach, kernel.noise, (kernel.is_smooth,), lengths, NOTHING, NOTHING, NOTHING)

    @property
    def parameters(self) -> np.ndarray:
        return np.vstack(list(map(described, self._groups, (LOG_LENGTH, LOG_SHARE, BEND, SHEAR))))

    def at(self, values: np.ndarray, noise: float) -> Self:
        lengths, shares, bends, shears, _ = np.split(values, np.cumsum([each.size for each in self._groups]))
        lengths = lengths.reshape(self.log_lengths.shape)
        return replace(self, noise=noise, log_lengths=lengths, log_shares=shares, bends=bends, shears=shears)

    def __call__(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        points = (self._scaled(self._bent(rows)[0]) @ self._mixing for rows in (first, second))
        terms = zip(self._shares, *points, self.is_smooth, strict=True)
        return np.asarray(sum(share * correlations(*own)[0] for share, *own in terms))

    def differentiated(self, inputs: np.ndarray) -> tuple[np.ndarray, Pullback]:
        bent, by_bends = self._bent(inputs)
        scaled, shares = self._scaled(bent), self._shares
        points = scaled @ self._mixing
        terms = list(map(correlations, points, points.copy(), self.is_smooth))
        matrix = np.asarray(sum(share * own for share, (own, _) in zip(shares, terms, strict=True)))

        def pullback(outer: np.ndarray) -> np.ndarray:
            pulled = shares[:, None, None] * np.array(
                [by_points(outer * slopes.T, own) for own, (_, slopes) in zip(points, terms, strict=True)]
            )
            by_scaled = pulled @ self._mixing.T
            by_terms = np.array([np.vdot(outer.T, own) for own, _ in terms])
            gradients = (
                -(by_scaled * scaled).sum(axis=1),
                (shares * (by_terms - shares @ by_terms))[1:],
                (by_scaled * self._scaled(by_bends)).sum(axis=(0, 1)),
                (scaled.mT @ pulled).sum(axis=0)[np.tril_indices(len(self.columns), -1)],
            )
            pairs = zip(gradients, self._groups, strict=True)
            return np.concatenate([gradient.ravel()[: group.size] for gradient, group in pairs])

        return matrix, pullback

    @property
    def _groups(self) -> tuple[np.ndarray, ...]:
        return self.log_lengths, self.log_shares, self.bends, self.shears

    @property
    def _shares(self) -> np.ndarray:
        return softmax(np.append(0, self.log_shares))

    @property
    def _mixing(self) -> np.ndarray:
        matrix = np.eye(len(self.columns))
        matrix[np.tril_indices(len(matrix), -1)] = self.shears if self.shears.size else 0
        return matrix

    def _bent(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The inputs, and their derivatives by the bends. Beyond its reach, an input goes on straight."""
        rows = rows[:, self.columns]
        if not self.bends.size:
            return rows, np.zeros_like(rows)
        rates = np.where(np.abs(self.bends) < 1e-6, 1e-6, self.bends) / self.reach
        inside = rows.clip(-self.reach, self.reach)
        slopes = np.exp(rates * inside)
        bent = np.expm1(rates * inside) / rates + slopes * (rows - inside)
        by_rates = (rows * slopes - bent) / rates + slopes * (rows - inside) * inside
        return bent, by_rates / self.reach

    def _scaled(self, bent: np.ndarray) -> np.ndarray:
        """Terms by rows by inputs."""
        return bent * np.exp(-self.log_lengths)[:, None]


def _with_bends(kernel: CompositeKernel) -> CompositeKernel:
    return replace(kernel, bends=np.zeros(len(kernel.columns)))


def _with_shears(kernel: CompositeKernel) -> CompositeKernel:
    return replace(kernel, shears=np.zeros(len(kernel.columns) * (len(kernel.columns) - 1) // 2))


def _with_a_trend(kernel: CompositeKernel) -> CompositeKernel:
    """A smooth and broad term comes first, and the others start as small detail on it."""
    return replace(
        kernel,
        is_smooth=(True, *kernel.is_smooth),
        log_lengths=np.vstack([kernel.log_lengths[0] + 0.5, kernel.log_lengths - 0.5]),
        log_shares=np.append(0, kernel.log_shares) - 3,
    )


EXTENSIONS = _with_a_trend, _with_bends, _with_shears, _with_a_trend


def extended(process: GaussianProcess[Kernel], reach_of: np.ndarray) -> GaussianProcess[CompositeKernel]:
    """A tuned process with each extension that pays for its parameters, for inputs like `reach_of`."""

    def cost(trial: GaussianProcess[CompositeKernel]) -> float:
        return trial.cost + PRICE * len(trial.kernel.parameters)

    def left_out_error(trial: GaussianProcess[CompositeKernel]) -> float:
        return float(np.log(trial.weights @ np.square(trial.left_out()[0]) + 1e-300).mean())

    best = process.with_kernel(CompositeKernel.like(process.kernel, reach_of))
    for extend in EXTENSIONS:
        # The search starts with some noise, since it could not climb back from none.
        kernel = replace(extend(best.kernel), noise=max(best.kernel.noise, 1e-6))
        if FEWEST_ROWS_A_PARAMETER * len(kernel.parameters) <= len(process.inputs):
            trial = process.with_kernel(kernel).tuned()
            # The evidence also rewards better error bars, but only the predictions are taught.
            if cost(trial) + MARGIN < cost(best) and left_out_error(trial) < left_out_error(best):
                best = trial
    return best

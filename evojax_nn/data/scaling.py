"""The map between the user's units and the network's. Always float64, before any cast."""

from dataclasses import dataclass

import numpy as np

# A logistic output reaches 0 and 1 only with infinite weights.
LOGISTIC_MARGIN = 0.1


@dataclass(frozen=True)
class Scaling:
    """For each column, user's value = centre + spread * network's value."""

    centre: np.ndarray
    spread: np.ndarray

    @classmethod
    def identity(cls, n_columns: int) -> "Scaling":
        return cls(np.zeros(n_columns), np.ones(n_columns))

    @classmethod
    def standard(cls, columns: "Columns", weights: np.ndarray) -> "Scaling":
        """To a weighted mean of 0 and variance of 1."""
        # Squares of values in the range from 0 to 1 neither overflow nor vanish.
        unit = (columns.values - columns.low[:, None]) / columns.span[:, None]
        mean = unit @ weights
        unit -= mean[:, None]
        deviation = np.sqrt(np.square(unit, out=unit) @ weights)
        return cls(columns.low + columns.span * mean, columns.span * np.where(columns.varies, deviation, 1))

    @classmethod
    def into_unit_interval(cls, columns: "Columns") -> "Scaling":
        """For logistic outputs. A constant column maps to one half."""
        spread = columns.span / (1 - 2 * LOGISTIC_MARGIN)
        return cls(columns.low - spread * np.where(columns.varies, LOGISTIC_MARGIN, 0.5), spread)

    def apply(self, rows: np.ndarray) -> np.ndarray:
        """Rows by columns in the user's units, to columns by rows in the network's."""
        scaled = np.subtract(rows.T, self.centre[:, None], order="C")
        scaled /= self.spread[:, None]
        return scaled

    def undo(self, columns: np.ndarray) -> np.ndarray:
        return columns.T * self.spread + self.centre


class Columns:
    """A table as columns by rows, with each column's range."""

    def __init__(self, rows: np.ndarray) -> None:
        self.values = np.ascontiguousarray(rows.T)
        self.low, self.high = low, high = self.values.min(axis=1), self.values.max(axis=1)
        size = np.maximum(-low, high)
        # 0.1 + 0.2 beside 0.3 is a constant, and scaling must not blow its rounding error up.
        self.varies = high - low > 4 * np.finfo(float).eps * size
        self.span = np.where(self.varies, high - low, np.where(size > 0, size, 1))

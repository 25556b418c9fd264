"""The map between the user's units and the network's. Always float64, before any cast."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

# A logistic output reaches 0 and 1 only with infinite weights.
LOGISTIC_MARGIN = 0.1


@dataclass(frozen=True)
class Scaling:
    """For each column, network's value = (g(user's value) - centre) / spread.

    g is the identity, or for a logged column the logarithm, continued below a floor by `floored_log`.

    Attributes:
        floors: The index and the floor of each logged column. A floor of 0 leaves the plain logarithm,
            which takes only positive values. Targets have that one, since `undo` is its exact inverse.
    """

    centre: np.ndarray
    spread: np.ndarray
    floors: tuple[tuple[int, float], ...] = ()

    @classmethod
    def identity(cls, n_columns: int) -> "Scaling":
        return cls(np.zeros(n_columns), np.ones(n_columns))

    @classmethod
    def standard(cls, columns: "Columns", weights: np.ndarray, logged: np.ndarray | None = None) -> "Scaling":
        """To a weighted mean of 0 and variance of 1, after the logarithm of the columns that are `logged`."""
        if logged is not None and np.any(logged):
            floors = tuple((column, float(columns.low[column])) for column in np.flatnonzero(logged).tolist())
            return replace(cls.standard(columns.with_logarithms(logged), weights), floors=floors)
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

    @property
    def logged(self) -> np.ndarray:
        """For each column, whether the network sees its logarithm."""
        return np.isin(np.arange(len(self.centre)), [column for column, _ in self.floors])

    def without_floors(self) -> "Scaling":
        """With plain logarithms, for targets."""
        return replace(self, floors=tuple((column, 0.0) for column, _ in self.floors))

    def transformed(self, rows: np.ndarray) -> np.ndarray:
        """g of rows by columns in the user's units."""
        if not self.floors:
            return rows
        rows = np.array(rows, np.float64)
        for column, floor in self.floors:
            values = rows[:, column]
            rows[:, column] = floored_log(values, floor) if floor else _target_log(values, column)
        return rows

    def apply(self, rows: np.ndarray) -> np.ndarray:
        """Rows by columns in the user's units, to columns by rows in the network's."""
        scaled = np.subtract(self.transformed(rows).T, self.centre[:, None], order="C")
        scaled /= self.spread[:, None]
        return scaled

    def undo(self, columns: np.ndarray) -> np.ndarray:
        """A network's outputs by rows, to rows by targets in the user's units."""
        rows = columns.T * self.spread + self.centre
        for column, _ in self.floors:
            with np.errstate(over="ignore"):  # Far outside the data, infinity is the nearest float.
                rows[:, column] = np.exp(rows[:, column])
        return rows

    def slopes(self, rows: np.ndarray) -> np.ndarray:
        """For each cell in the user's units, its derivative by the network's value."""
        slopes = np.broadcast_to(self.spread, rows.shape)
        if self.floors:
            slopes = slopes.copy()
            for column, floor in self.floors:
                with np.errstate(over="ignore"):
                    slopes[:, column] *= _mirrored(rows[:, column], floor)
        return slopes


def floored_log(x: Any, floor: float) -> Any:
    """log x from a positive floor upwards, and below it that curve turned half a turn about its end.

    So the value and the slope are continuous, and no finite x overflows, as it would along the tangent.
    `x` is a NumPy or a JAX array.
    """
    xp = x.__array_namespace__()
    logarithm = xp.log(_mirrored(x, floor))
    return xp.where(x < floor, 2 * math.log(floor) - logarithm, logarithm)


def _mirrored(x: Any, floor: float) -> Any:
    """1 over the slope of `floored_log`. With `maximum`, JAX would find a slope of 0 at the floor."""
    return x.__array_namespace__().where(x < floor, 2 * floor - x, x)


def _target_log(values: np.ndarray, column: int) -> np.ndarray:
    if (lowest := values.min(initial=1)) <= 0:
        raise ValueError(
            f"y must be positive, since the model predicts its logarithm, but column {column} (counted "
            f"from 0) holds {lowest:g}. Leave such rows out, or train a new model."
        )
    return np.log(values)


class Columns:
    """A table as columns by rows, with each column's range."""

    def __init__(self, rows: np.ndarray) -> None:
        self.values = np.ascontiguousarray(rows.T)
        self.low, self.high = low, high = self.values.min(axis=1), self.values.max(axis=1)
        size = np.maximum(-low, high)
        # 0.1 + 0.2 beside 0.3 is a constant, and scaling must not blow its rounding error up.
        self.varies = high - low > 4 * np.finfo(float).eps * size
        self.span = np.where(self.varies, high - low, np.where(size > 0, size, 1))

    def with_logarithms(self, logged: np.ndarray) -> "Columns":
        """The table with the logarithm of the columns that are `logged`. A constant stays constant."""
        values = self.values.copy()
        for column in np.flatnonzero(logged):
            if (low := self.low[column]) <= 0:
                raise ValueError(f"Column {column} (counted from 0) holds {low:g}, which has no logarithm.")
            values[column] = np.log(values[column] if self.varies[column] else low)
        return Columns(values.T)

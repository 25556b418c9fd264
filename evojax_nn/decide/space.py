"""The inputs that may be chosen, and how the points of a unit cube stand for them.

An input has three forms. A *point* has a coordinate from 0 to 1 for each of the user's columns. *Values* are
in the user's units, with a category as its position among the levels. *Rows* have the network's columns.
"""

from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np

from evojax_nn.core.settings import refuse_listed_pairs
from evojax_nn.data.cells import positions_among
from evojax_nn.data.coding import Coding, Levels, by_column, indicators, is_sequence, listed
from evojax_nn.decide.arguments import FINITE, as_range

# Optima often lie on a bound, so random points are drawn this far beyond the cube and moved onto its faces.
OVERHANG = 0.05
TINY = 1e-300


@dataclass(frozen=True)
class Space:
    """The arrays have an entry for each of the user's columns.

    Attributes:
        logged: Whether equal steps of a point multiply the value by equal factors.
        choices: For each column of categories, the positions of those that are allowed.
    """

    coding: Coding
    low: np.ndarray
    high: np.ndarray
    logged: np.ndarray
    choices: dict[int, np.ndarray]

    @classmethod
    def checked(cls, coding: Coding, seen: np.ndarray, bounds: Any, fixed: Any) -> "Space":
        """`seen` holds the lowest and the highest training rows, which are the default bounds."""
        names = coding.input_names
        # Two categories have one indicator, which is just the 0 or 1 that the network knows.
        own = ((False, True) if at in coding.switches else levels for at, levels in enumerate(coding.levels))
        coding = replace(coding, levels=tuple(own))
        fixed = by_column("fixed", fixed, names, "inputs")
        if is_sequence(bounds):
            bounds = _by_input(bounds, coding)
        elif both := sorted((bounds := by_column("bounds", bounds, names, "inputs")).keys() & fixed.keys()):
            raise ValueError(f"{names[both[0]]!r} is both fixed and bounded. Choose one of the two.")
        ends, choices = seen[:, _first_columns(coding)].astype(float), {}
        for column, (name, levels) in enumerate(zip(names, coding.levels, strict=True)):
            if levels is not None:
                allowed = (
                    [fixed[column]] if column in fixed else bounds.get(column, _seen(coding, column, seen))
                )
                ends[:, column], choices[column] = (0, 1), _positions(name, allowed, levels)
            elif column in fixed:
                ends[:, column] = FINITE.checked(f"The fixed value of {name!r}", fixed[column])
            elif column in bounds:
                ends[:, column] = as_range(f"the bounds of {name!r}", bounds[column], tuple(ends[:, column]))
        return cls(coding, ends[0], ends[1], np.zeros(len(names), bool), choices)

    def with_logarithms(self, logged: np.ndarray) -> "Space":
        """`logged` marks the network's columns."""
        is_logged = logged[_first_columns(self.coding)] & (self.low > 0)
        return Space(self.coding, self.low, self.high, is_logged, self.choices)

    def within(self, seen: np.ndarray) -> "Space":
        """The part of it that lies nearest to the training range."""
        low, high = seen[:, _first_columns(self.coding)].clip(self.low, self.high)
        is_number = [levels is None for levels in self.coding.levels]
        return replace(
            self, low=np.where(is_number, low, self.low), high=np.where(is_number, high, self.high)
        )

    @property
    def ends(self) -> np.ndarray:
        """The low and the high bounds, or their logarithms."""
        return _logarithms(np.array([self.low, self.high]), self.logged)

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return rng.uniform(-OVERHANG, 1 + OVERHANG, (count, len(self.low))).clip(0, 1)

    def values(self, points: np.ndarray) -> np.ndarray:
        low, high = self.ends
        values = low + points * (high - low)
        values[:, self.logged] = np.exp(values[:, self.logged])
        # A point on a face gives exactly the bound, with no rounding error.
        values = np.where(points == 0, self.low, np.where(points == 1, self.high, values))
        values = values.clip(self.low, self.high)
        for column, allowed in self.choices.items():
            values[:, column] = allowed[
                (points[:, column] * len(allowed)).astype(int).clip(0, len(allowed) - 1)
            ]
        return values

    def rows(self, values: np.ndarray) -> np.ndarray:
        if not self.choices:
            return values
        pairs = zip(values.T, self.coding.levels, strict=True)
        return np.column_stack([own if levels is None else indicators(own, levels) for own, levels in pairs])

    def places(self, rows: np.ndarray) -> np.ndarray:
        """Coordinates to measure distances in. Each range is 1 long, and two categories are 1 apart."""
        sources = self.coding.sources
        low, high = self.ends[:, sources]
        widths = np.where(high > low, high - low, 1e-6 * np.abs(low) + 1e-30)
        return (_logarithms(rows, self.logged[sources]) - low) / widths

    def holds(self, rows: np.ndarray) -> np.ndarray:
        """For each row, whether it lies within the bounds and has categories that are allowed."""
        sources = self.coding.sources
        is_allowed = ((self.low[sources] <= rows) & (rows <= self.high[sources])).all(axis=1)
        for column, allowed in self.choices.items():
            patterns = indicators(allowed, self.coding.levels[column] or ())
            is_allowed &= (rows[:, None, sources == column] == patterns).all(axis=2).any(axis=1)
        return is_allowed

    def table(self, values: np.ndarray) -> np.ndarray:
        """With each category's own label."""
        cells = values.astype(object) if self.choices else values
        for column in self.choices:
            cells[:, column] = np.array(self.coding.levels[column], object)[values[:, column].astype(int)]
        return cells

    def labelled(self, values: np.ndarray) -> Any:
        """A pandas frame if the columns have names, and otherwise an array."""
        if self.coding.names is None:
            return self.table(values)[:, 0] if self.coding.is_vector else self.table(values)
        import pandas as pd

        frame = pd.DataFrame(self.table(values), columns=list(self.coding.names))
        return frame.infer_objects() if self.choices else frame


def _first_columns(coding: Coding) -> np.ndarray:
    """For each of the user's columns, the first of the network's columns that comes from it."""
    return np.searchsorted(coding.sources, np.arange(len(coding.levels)))


def _seen(coding: Coding, column: int, seen: np.ndarray) -> list[Any]:
    """A column's categories, without those that its type declared but no row had."""
    levels, (low, high) = coding.levels[column] or (), seen[:, None, coding.sources == column]
    patterns = indicators(np.arange(len(levels)), levels)
    return list(compress(levels, ((low <= patterns) & (patterns <= high)).all(axis=1)))


def _logarithms(values: np.ndarray, logged: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(values, TINY), out=values.copy(), where=logged)


def _by_input(bounds: Any, coding: Coding) -> dict[int, Any]:
    """The pair (low, high) as a pair for each column of numbers."""
    count = len(coding.levels)
    refuse_listed_pairs(bounds)
    if len(bounds) != 2 or any(is_sequence(end) and len(end) != count for end in bounds):
        raise ValueError(
            "bounds must be a dict by name, or a pair (low, high) in which each is one number or has one for "
            f"each of the {count} inputs."
        )
    low, high = (
        by_column("bounds", end, coding.input_names, "inputs")
        if hasattr(end, "items")
        else dict(enumerate(end if is_sequence(end) else [end] * count))
        for end in bounds
    )
    return {at: (low.get(at), high.get(at)) for at in range(count) if coding.levels[at] is None}


def _positions(name: str, allowed: Any, levels: Levels) -> np.ndarray:
    known = listed(list(map(str, levels)))
    if not is_sequence(allowed) or not len(allowed):
        raise ValueError(f"{name!r} holds categories, so its bounds must be a list of some of {known}.")
    if -1 in (found := positions_among(levels, list(allowed))):
        raise ValueError(f"{name!r} has no category {list(allowed)[found.index(-1)]!r}. It has {known}.")
    return np.unique(found)

"""What is asked of a model's outputs: to be low or high, to have a value, or to stay within limits."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from evojax_nn.data.coding import by_column, is_sequence, listed
from evojax_nn.data.scaling import Scaling
from evojax_nn.data.table import as_table
from evojax_nn.decide.arguments import FINITE, as_range
from evojax_nn.decide.space import TINY

SIGNS = {"min": 1.0, "max": -1.0}


@dataclass(frozen=True)
class Goal:
    """The last axis of each array has an entry for each output.

    Attributes:
        signs: 1 to minimise, -1 to maximise, and otherwise 0.
        wanted: A row for each problem of a batch. It is NaN where no value is wanted.
        limits: The lowest values that the constraints allow, and then the highest.
    """

    signs: np.ndarray
    wanted: np.ndarray
    limits: np.ndarray
    is_batch: bool

    @classmethod
    def checked(cls, goal: Any, constraints: Any, names: list[str]) -> "Goal":
        signs, columns, lengths = np.zeros(len(names)), {}, set()
        for output, own in _by_output(goal, names).items():
            label = f"The goal for {names[output]!r}"
            if isinstance(own, str):
                if own not in SIGNS:
                    raise ValueError(f"{label} must be 'min', 'max' or a number, not {own!r}.")
                signs[output] = SIGNS[own]
            elif hasattr(own, "__len__") and getattr(own, "ndim", None) != 0:
                values = as_table(own, label, categories=False).values
                if values.shape[1] != 1 or not len(values):
                    raise ValueError(
                        f"{label} must be one column of values, but has the shape {values.shape}."
                    )
                columns[output] = values[:, 0]
                lengths.add(len(values))
            else:
                columns[output] = FINITE.checked(f"{label}, unless it is 'min' or 'max',", own)
        if len(lengths) > 1:
            raise ValueError(f"The goal's columns must be equally long, but have {sorted(lengths)} values.")
        wanted = np.full((max(lengths, default=1), len(names)), np.nan)
        for output, column in columns.items():
            wanted[:, output] = column
        limits = np.repeat([[-np.inf], [np.inf]], len(names), axis=1)
        for output, pair in by_column("constraints", constraints, names, "outputs").items():
            limits[:, output] = as_range(f"the constraint on {names[output]!r}", pair, (-np.inf, np.inf))
        return cls(signs, wanted, limits, bool(lengths))

    @property
    def outputs(self) -> np.ndarray:
        """For each output, whether the goal is about it."""
        return (self.signs != 0) | ~np.isnan(self.wanted[0])

    def losses(self, outputs: np.ndarray) -> np.ndarray:
        """For each row, a number that is lower the better it meets the first problem's goal."""
        return outputs @ self.signs + np.nansum(np.abs(outputs - self.wanted[0]), axis=1)

    def scaled(self, scaling: Scaling) -> "Goal":
        wanted, limits = (scaled_outputs(scaling, each) for each in (self.wanted, self.limits))
        return Goal(self.signs, wanted, limits, self.is_batch)


def scaled_outputs(scaling: Scaling, values: np.ndarray) -> np.ndarray:
    """In the network's units. An output that is predicted by its logarithm can only come close to zero."""
    return scaling.without_floors().apply(np.where(scaling.logged, np.maximum(values, TINY), values)).T


def _by_output(goal: Any, names: list[str]) -> dict[int, Any]:
    is_column = getattr(goal, "ndim", None) == 1 and len(names) == 1  # A Series has `items`, as a dict does.
    if hasattr(goal, "items") and not is_column:
        if not (found := by_column("goal", goal, names, "outputs")):
            raise ValueError(f"goal must name at least one of the outputs: {listed(names)}.")
        return found
    if hasattr(goal, "columns"):
        table = as_table(goal, "goal", categories=False)
        return _by_output(dict(zip(table.coding.names or (), table.values.T, strict=True)), names)
    if len(names) == 1:
        return {0: goal}
    if is_sequence(goal) and (cells := np.array(goal, object)).shape[-1] == len(names):
        return dict(enumerate(cells.T))
    raise ValueError(
        f"There are several outputs, {listed(names)}, so goal must name one or more of them, "
        "or have an entry for each."
    )

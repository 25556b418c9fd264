"""What a model remembers of its table: its columns, their scaling and their range."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from evojax_nn.data.coding import Coding, Levels
from evojax_nn.data.scaling import Columns, Scaling
from evojax_nn.data.table import Table, as_matching_table


@dataclass(frozen=True)
class Schema:
    """`input_range` is each input's lowest value in training, above its highest. Format 1 files lack it."""

    input_coding: Coding
    target_coding: Coding
    input_scaling: Scaling
    target_scaling: Scaling
    input_range: np.ndarray | None

    def __post_init__(self) -> None:
        # A floor would scale a target below it to a value that `undo` does not bring back.
        object.__setattr__(self, "target_scaling", self.target_scaling.without_floors())

    @property
    def classes(self) -> Levels | None:
        return self.target_coding.levels[0]

    @property
    def input_names(self) -> list[str]:
        return self.input_coding.input_names

    @property
    def target_names(self) -> list[str]:
        return self.target_coding.target_names

    def inputs(self, X: Any) -> Table:
        """New inputs, checked, with a data frame's columns matched by name."""
        return as_matching_table(X, "X", self.input_coding)

    def targets(self, y: Any) -> Table:
        return as_matching_table(y, "y", self.target_coding)

    def widened(self, inputs: Columns) -> "Schema":
        """After training on these rows too. The floors stay, as the weights were trained with them."""
        low, high = (inputs.low, inputs.high) if self.input_range is None else self.input_range
        return replace(
            self, input_range=np.array([np.minimum(low, inputs.low), np.maximum(high, inputs.high)])
        )

    def clipped(self, rows: np.ndarray) -> np.ndarray:
        """Each cell's nearest value in the training range."""
        if self.input_range is None:
            raise ValueError("This model's file is of format 1, which holds no training range.")
        return rows.clip(*self.input_range)

    def excess(self, rows: np.ndarray) -> np.ndarray:
        """How far each cell lies outside the training range, in the network's units."""
        scaling = self.input_scaling
        return (scaling.transformed(rows) - scaling.transformed(self.clipped(rows))) / scaling.spread

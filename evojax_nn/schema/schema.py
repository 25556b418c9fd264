"""What a model remembers of its table: column names, the shape of y, and scaling."""

from dataclasses import dataclass
from typing import Any

from evojax_nn.schema.scaling import Scaling
from evojax_nn.schema.table import Names, Table, as_matching_table


@dataclass(frozen=True)
class Schema:
    input_names: Names
    target_names: Names
    target_is_vector: bool
    input_scaling: Scaling
    target_scaling: Scaling

    def inputs(self, X: Any) -> Table:
        """New inputs, checked, with a data frame's columns matched by name."""
        return as_matching_table(X, "X", self.input_names, len(self.input_scaling.centre))

    def targets(self, y: Any) -> Table:
        return as_matching_table(y, "y", self.target_names, len(self.target_scaling.centre))

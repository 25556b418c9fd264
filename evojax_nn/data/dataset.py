"""Inputs, targets and row weights that belong together, and their validation split."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from evojax_nn.data.table import Table, as_groups, as_matching_table, as_row_weights


@dataclass(frozen=True)
class Dataset:
    """Every row has a positive weight, and the weights sum to 1.

    Attributes:
        rows: The numbers that the rows had as given.
        gradients: The known derivatives of the targets, as rows by targets by inputs, with NaN elsewhere.
    """

    inputs: Table
    targets: Table
    weights: np.ndarray
    groups: np.ndarray | None
    rows: np.ndarray
    gradients: np.ndarray | None = None

    @classmethod
    def checked(
        cls, inputs: Table, targets: Table, sample_weight: Any = None, groups: Any = None
    ) -> "Dataset":
        n_rows = len(inputs.values)
        if len(targets.values) != n_rows:
            raise ValueError(f"X has {n_rows} rows, but y has {len(targets.values)}.")
        if n_rows == 0:
            raise ValueError("X has no rows. At least 1 is needed.")
        check_order(inputs.row_labels, targets.row_labels, "y")
        for name, column in (("sample_weight", sample_weight), ("groups", groups)):
            check_order(inputs.row_labels, column.index if hasattr(column, "iloc") else None, name)
        weights = as_row_weights(sample_weight, n_rows)
        data = cls(inputs, targets, weights, as_groups(groups, n_rows), np.arange(n_rows))
        return data if data.weights.all() else data.take(data.weights > 0)

    def __len__(self) -> int:
        return len(self.weights)

    def alike(self, X: Any, y: Any) -> "Dataset":
        """Validation rows with the same columns."""
        return self.checked(
            as_matching_table(X, "The validation X", self.inputs.coding),
            as_matching_table(y, "The validation y", self.targets.coding),
        )

    def take(self, rows: np.ndarray) -> "Dataset":
        inputs, targets = (Table(table.values[rows], table.coding) for table in (self.inputs, self.targets))
        groups, gradients = (None if each is None else each[rows] for each in (self.groups, self.gradients))
        return Dataset(
            inputs, targets, self.weights[rows] / self.weights[rows].sum(), groups, self.rows[rows], gradients
        )


def check_order(first: Any, second: Any, name: str) -> None:
    """Rows are paired by position. If only one frame was sorted, that would silently pair the wrong ones."""
    if first is not None and second is not None and not first.equals(second) and first.isin(second).all():
        raise ValueError(
            f"The rows of X and {name} have the same labels in another order. Pass {name}.loc[X.index] to "
            f"pair them by label, or {name}.to_numpy() to pair them by position."
        )

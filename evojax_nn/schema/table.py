"""The one input check: whatever users pass becomes a finite float64 matrix, or a clear error."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

Names = tuple[str, ...] | None


@dataclass(frozen=True)
class Table:
    """Rows by columns. `is_vector` says that it came with one axis."""

    values: np.ndarray
    names: Names
    is_vector: bool
    row_labels: Any = None  # A pandas index.

    @property
    def n_columns(self) -> int:
        return self.values.shape[1]


def as_table(data: Any, label: str, wanted: Names = None) -> Table:
    """Check an array, a list or a data frame. A frame's columns are picked and ordered as in `wanted`."""
    names = _column_names(data, label)
    if names is not None and wanted is not None and names != wanted:
        if missing := [name for name in wanted if name not in names]:
            raise ValueError(f"{label} lacks the columns {missing}. It has {list(names)}.")
        data, names = data[[data.columns[names.index(name)] for name in wanted]], wanted
    if hasattr(data, "toarray"):
        raise ValueError(f"{label} is a sparse matrix. Pass {label}.toarray().")
    try:
        cells = np.asarray(data)
    except ValueError as error:
        raise ValueError(f"{label} must have the same number of values in every row.") from error
    if cells.ndim not in (1, 2):
        found = f"{cells.ndim} axes" if cells.ndim else f"the type {type(data).__name__}"
        raise ValueError(f"{label} must be a column or a table of rows and columns, but it has {found}.")
    is_vector = cells.ndim == 1
    if is_vector:
        cells = cells[:, None]
    if cells.shape[1] == 0:
        raise ValueError(f"{label} has no columns.")
    values = _as_numbers(cells, label, names)
    if isinstance(data, np.ma.MaskedArray):
        values = np.where(np.ma.getmaskarray(data).reshape(values.shape), np.nan, values)
    if not np.isfinite(values).all():
        row, column = np.argwhere(~np.isfinite(values))[0]
        problem = "a missing value (NaN)" if np.isnan(values[row, column]) else "an infinite value (inf)"
        raise ValueError(f"{label} has {problem} {_place(row, column, names)}. Drop or fill that row.")
    return Table(values, names, is_vector, data.index if hasattr(data, "iloc") else None)


def as_matching_table(data: Any, label: str, names: Names, n_columns: int) -> Table:
    """New rows for columns seen before."""
    table = as_table(data, label, names)
    if table.n_columns != n_columns:
        hint = " To pass one row, write [row]." if table.is_vector else ""
        raise ValueError(
            f"{label} must have {n_columns} columns, as in training, not {table.n_columns}.{hint}"
        )
    return table


def as_row_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    """Weights that sum to 1."""
    if sample_weight is None:
        return np.full(n_rows, 1 / n_rows)
    weights = as_table(sample_weight, "sample_weight").values
    if weights.shape != (n_rows, 1):
        raise ValueError(
            f"sample_weight must hold one number for each of the {n_rows} rows, not {weights.size}."
        )
    if weights.min() < 0:
        raise ValueError(f"sample_weight is negative in row {weights.argmin()} (counted from 0).")
    if weights.max() == 0:
        raise ValueError("sample_weight is zero in every row.")
    relative = weights[:, 0] / weights.max()
    return relative / relative.sum()


def as_groups(groups: Any, n_rows: int) -> np.ndarray | None:
    """Labels of any type, as whole numbers."""
    if groups is None:
        return None
    import pandas as pd

    labels = np.asarray(groups, dtype=object)
    if labels.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(
            f"groups must hold one label for each of the {n_rows} rows, but has the shape {labels.shape}."
        )
    codes = pd.factorize(labels.reshape(-1))[0]
    if codes.min() < 0:
        raise ValueError(f"groups has a missing label in row {codes.argmin()} (counted from 0).")
    return codes


def _column_names(data: Any, label: str) -> Names:
    if not hasattr(data, "columns"):
        return None
    names = tuple(map(str, data.columns))
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"{label} has more than one column named {repeated[0]!r}. Rename them.")
    return names


def _as_numbers(cells: np.ndarray, label: str, names: Names) -> np.ndarray:
    if cells.dtype.kind in "cmM":
        raise ValueError(f"{label} holds {cells.dtype} values. Convert them to real numbers.")
    try:
        # One memory order, because NumPy's sums round differently in each.
        return np.ascontiguousarray(cells, dtype=np.float64)
    except (TypeError, ValueError, OverflowError):
        for (row, column), cell in np.ndenumerate(cells):
            try:
                float(cell)
            except (TypeError, ValueError, OverflowError):
                raise ValueError(
                    f"{label} has {str(cell)!r}, not a number, {_place(row, column, names)}."
                ) from None
        raise


def _place(row: int, column: int, names: Names) -> str:
    return f"in row {row}, column {repr(names[column]) if names else column} (counted from 0)"

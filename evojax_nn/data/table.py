"""The one input check: whatever users pass becomes a finite float64 matrix, or a clear error."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from evojax_nn.data.cells import BadCell, Cells
from evojax_nn.data.coding import Coding, Levels, Names

TASKS = ("regression", "classification")
ByColumn = np.ndarray | list[np.ndarray]


@dataclass(frozen=True)
class Table:
    """Rows by the network's columns, and how the user's columns became those."""

    values: np.ndarray
    coding: Coding
    row_labels: Any = None  # A pandas index.

    @property
    def n_columns(self) -> int:
        return self.values.shape[1]


def as_table(data: Any, label: str, categories: bool | None = None) -> Table:
    """Check an array, a list or a data frame.

    `categories` says whether all columns hold them, or none. By default, text and categorical columns do.
    """
    names = _column_names(data, label)
    cells, is_vector = _as_cells(data, label)
    declared = [bool(categories)] * len(cells) if categories is not None else _declared(data, cells)
    if not any(declared) and (values := _as_numbers(cells)) is not None:
        return _table(data, label, values, Coding(names, (None,) * len(cells), is_vector))
    columns = _columns(cells, label, names)
    levels = tuple(
        column.levels(sure) if sure or (categories is None and not column.are_numbers) else None
        for column, sure in zip(columns, declared, strict=True)
    )
    return _table(data, label, _coded(columns, levels), Coding(names, levels, is_vector))


def as_matching_table(data: Any, label: str, coding: Coding) -> Table:
    """New rows for columns seen before. A data frame's columns are picked by name."""
    names, wanted = _column_names(data, label), coding.names
    if names is not None and wanted is not None and names != wanted:
        if missing := [name for name in wanted if name not in names]:
            raise ValueError(f"{label} lacks the columns {missing}. It has {list(names)}.")
        data = data[[data.columns[names.index(name)] for name in wanted]]
    cells, is_vector = _as_cells(data, label)
    if len(cells) != len(coding.levels):
        hint = " To pass one row, write [row]." if is_vector and len(cells[0]) == len(coding.levels) else ""
        raise ValueError(
            f"{label} must have {len(coding.levels)} columns, as in training, not {len(cells)}.{hint}"
        )
    if coding.has_levels or (values := _as_numbers(cells)) is None:
        values = _coded(_columns(cells, label, wanted), coding.levels)
    return _table(data, label, values, coding)


def as_targets(y: Any, task: str | None) -> Table:
    """Numbers are classes only if `task` says so. By default text, booleans and categoricals are."""
    if task not in (None, *TASKS):
        raise ValueError(f"task must be one of {TASKS}, or None, not {task!r}.")
    if task is None and _as_cells(y, "y")[0][0].dtype == bool:
        task = "classification"
    targets = as_table(y, "y", None if task is None else task == "classification")
    if targets.coding.has_levels:
        classes, *others = targets.coding.levels
        if classes is None or others:
            raise ValueError("To classify, y must be one column of labels. Fit each such column on its own.")
        if len(classes) < 2:
            raise ValueError(f"y has {len(classes)} class, {list(classes)}. At least 2 classes are needed.")
    if isinstance(name := getattr(y, "name", None), str) and targets.coding.is_vector:
        return replace(targets, coding=replace(targets.coding, names=(name,)))
    return targets


def as_row_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    """Weights that sum to 1."""
    if sample_weight is None:
        return np.full(n_rows, 1 / n_rows)
    weights = as_table(sample_weight, "sample_weight", categories=False).values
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

    if isinstance(groups, str):
        raise ValueError(f"groups must hold the labels themselves, as in X.pop({groups!r}), not a name.")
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


def _as_cells(data: Any, label: str) -> tuple[ByColumn, bool]:
    """The columns, of any type, and whether the table came with one axis."""
    if hasattr(data, "iloc") and data.ndim == 2 and any(dtype.kind == "O" for dtype in data.dtypes):
        # As one array, the numbers beside a column of text would each become an object.
        return [
            np.asarray(each, None if each.dtype.kind in "biuf" else object) for _, each in data.items()
        ], False
    if hasattr(data, "toarray"):
        raise ValueError(f"{label} is a sparse matrix. Pass {label}.toarray().")
    try:
        cells = np.asarray(data)
    except ValueError as error:
        raise ValueError(f"{label} must have the same number of values in every row.") from error
    if cells.ndim not in (1, 2):
        found = f"{cells.ndim} axes" if cells.ndim else f"the type {type(data).__name__}"
        raise ValueError(f"{label} must be a column or a table of rows and columns, but it has {found}.")
    if cells.dtype.kind in "cmM":
        raise ValueError(f"{label} holds {cells.dtype} values. Convert them to real numbers.")
    if cells.shape[1:] == (0,):
        raise ValueError(f"{label} has no columns.")
    if isinstance(data, np.ma.MaskedArray):
        cells = np.where(np.ma.getmaskarray(data), None, cells)  # type: ignore[call-overload]
    elif cells.dtype.kind == "U" and isinstance(data, list | tuple):  # NumPy made text of the numbers too.
        cells = np.array(data, object)
    return (cells[None], True) if cells.ndim == 1 else (cells.T, False)


def _declared(data: Any, cells: ByColumn) -> list[bool]:
    """Which columns have pandas's categorical type."""
    if hasattr(data, "iloc") and data.ndim == 2:
        return [hasattr(dtype, "categories") for dtype in data.dtypes]
    return [hasattr(getattr(data, "dtype", None), "categories")] * len(cells)


def _as_numbers(cells: ByColumn) -> np.ndarray | None:
    if isinstance(cells, list):
        return None
    with suppress(TypeError, ValueError, OverflowError):
        # One memory order, because NumPy's sums round differently in each.
        return np.ascontiguousarray(cells.T, dtype=np.float64)
    return None


def _columns(cells: ByColumn, label: str, names: Names) -> list[Cells]:
    return [Cells(column, label, names[index] if names else index) for index, column in enumerate(cells)]


def _coded(columns: list[Cells], levels: tuple[Levels | None, ...]) -> np.ndarray:
    pairs = zip(columns, levels, strict=True)
    return np.hstack([cells.numbers() if own is None else cells.indicators(own) for cells, own in pairs])


def _table(data: Any, label: str, values: np.ndarray, coding: Coding) -> Table:
    if not np.isfinite(values).all():
        row, column = np.argwhere(~np.isfinite(values))[0]
        problem = "a missing value (NaN)" if np.isnan(values[row, column]) else "an infinite value (inf)"
        source = int(coding.sources[column])
        raise BadCell(label, problem, row, coding.names[source] if coding.names else source)
    return Table(values, coding, data.index if hasattr(data, "iloc") else None)

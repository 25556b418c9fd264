"""The one input check: whatever users pass becomes a finite float64 matrix, or a clear error."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from evojax_nn.data.cells import BadCell, Cells, category_key, plain_numbers
from evojax_nn.data.coding import Coding, Levels, Names
from evojax_nn.data.frames import unpack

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


def as_table(data: Any, label: str, categories: bool | None = None, keep_unseen: bool = True) -> Table:
    """Check an array, a list or a data frame.

    `categories` says whether all columns hold them, or none. By default, text and categorical columns do.
    With `keep_unseen`, a categorical column keeps the categories that its type declares but no row has.
    """
    names, unpacked = unpack(data, label)
    cells, is_vector = _as_cells(unpacked, label)
    declared = _declared(unpacked, cells) if categories is None else [[] if categories else None] * len(cells)
    if all(each is None for each in declared) and (values := _as_numbers(cells)) is not None:
        return _table(data, label, values, Coding(names, (None,) * len(cells), is_vector, _switches(cells)))
    columns = _columns(cells, label, names)
    levels: list[Levels | None] = []
    for column, own in zip(columns, declared, strict=True):
        if own is not None:
            levels.append(column.levels(is_declared=True, unseen=own if keep_unseen else ()))
        else:
            levels.append(None if categories is False or column.are_numbers else column.levels(False))
    coding = Coding(
        names, tuple(levels), is_vector, tuple(at for at in _switches(cells) if levels[at] is None)
    )
    return _table(data, label, _coded(columns, coding.levels), coding)


def as_matching_table(data: Any, label: str, coding: Coding) -> Table:
    """New rows for columns seen before. Labelled columns are picked by name."""
    cells, is_vector = _as_cells(unpack(data, label, coding.names)[1], label)
    if len(cells) != len(coding.levels):
        hint = " To pass one row, write [row]." if is_vector and len(cells[0]) == len(coding.levels) else ""
        raise ValueError(
            f"{label} must have {len(coding.levels)} columns, as in training, not {len(cells)}.{hint}"
        )
    if coding.has_levels or (values := _as_numbers(cells)) is None:
        values = _coded(_columns(cells, label, coding.names), coding.levels)
    return _table(data, label, values, coding)


def as_targets(y: Any, task: str | None) -> Table:
    """Numbers are classes only if `task` says so. By default text, booleans and categoricals are."""
    if task not in (None, *TASKS):
        raise ValueError(f"task must be one of {TASKS}, or None, not {task!r}.")
    if task is None and _as_cells(unpack(y, "y")[1], "y")[0][0].dtype == bool:
        task = "classification"
    targets = as_table(y, "y", None if task is None else task == "classification", keep_unseen=False)
    if targets.coding.has_levels:
        classes, *others = targets.coding.levels
        if classes is None or others:
            raise ValueError("To classify, y must be one column of labels. Fit each such column on its own.")
        if len(classes) < 2:
            raise ValueError(f"y has {len(classes)} class, {list(classes)}. At least 2 classes are needed.")
    if isinstance(name := getattr(y, "name", None), str) and name and targets.coding.is_vector:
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
    labels = np.asarray(unpack(groups, "groups")[1], dtype=object)
    if labels.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(
            f"groups must hold one label for each of the {n_rows} rows, but has the shape {labels.shape}."
        )
    codes, distinct = pd.factorize(labels.reshape(-1))
    if codes.min() < 0:
        raise ValueError(f"groups has a missing label in row {codes.argmin()} (counted from 0).")
    keys = [category_key(label) if isinstance(label, str) else label for label in distinct]
    return pd.factorize(pd.Series(keys, dtype=object))[0][codes]


def _as_cells(data: Any, label: str) -> tuple[ByColumn, bool]:
    """The columns, of any type, and whether the table came with one axis."""
    if hasattr(data, "iloc") and data.ndim == 2 and any(dtype.kind not in "biufc" for dtype in data.dtypes):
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


def _declared(data: Any, cells: ByColumn) -> list[list[Any] | None]:
    """For each column, the categories that its pandas type declares, or None if it is of another type."""
    is_frame = hasattr(data, "iloc") and data.ndim == 2
    dtypes: Any = data.dtypes if is_frame else [getattr(data, "dtype", None)] * len(cells)
    return [dtype.categories.tolist() if hasattr(dtype, "categories") else None for dtype in dtypes]


def _switches(cells: ByColumn) -> tuple[int, ...]:
    if isinstance(cells, np.ndarray) and cells.dtype.kind not in "bO":
        return ()
    return tuple(at for at, each in enumerate(cells) if _holds_booleans(each))


def _holds_booleans(column: np.ndarray) -> bool:
    return column.dtype == bool or all(isinstance(cell, bool | np.bool_) for cell in column)


def _as_numbers(cells: ByColumn) -> np.ndarray | None:
    return None if isinstance(cells, list) else plain_numbers(cells.T)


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
        raise BadCell(label, problem, int(row), coding.names[source] if coding.names else source)
    return Table(values, coding, data.index if hasattr(data, "iloc") else None)

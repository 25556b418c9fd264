"""Which columns of a file are inputs and targets: as the user says for training, or as a model expects."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from evojax_nn.data.coding import Coding, Levels
from evojax_nn.data.readers.columns import Kind, Values, read_columns
from evojax_nn.data.readers.files import read_sheet
from evojax_nn.data.readers.numbers import as_text, is_blank
from evojax_nn.data.readers.scrutiny import check_categories, doubts
from evojax_nn.data.readers.sheet import Format, Sheet, folded, listed
from evojax_nn.data.readers.totals import without_labelled_totals, without_sum


@dataclass(frozen=True)
class Roles:
    """Names of columns. Every column without a role is an input."""

    target: Sequence[str]
    ignore: Sequence[str] = ()
    categorical: Sequence[str] = ()
    group: str | None = None
    weight: str | None = None


class Training(NamedTuple):
    sheet: Sheet
    X: pd.DataFrame
    y: pd.Series | pd.DataFrame
    sample_weight: np.ndarray | None
    groups: np.ndarray | None


class Inputs(NamedTuple):
    sheet: Sheet
    X: pd.DataFrame
    decimal: str | None


def read_training(
    path: Path, roles: Roles, task: str | None, given: Format, drop_missing: bool = False
) -> Training:
    groups, weights = ([] if name is None else [name] for name in (roles.group, roles.weight))
    names = [*roles.target, *roles.ignore, *roles.categorical, *groups, *weights]
    sheet = read_sheet(path, {*names, *",".join(names).split(",")} - {""}, given)
    targets, declared, group, weight = (
        [*map(sheet.find, _meant(sheet, each))] for each in (roles.target, roles.categorical, groups, weights)
    )
    ignored = {
        column for name in _meant(sheet, roles.ignore) for column in sheet.matches(name) or [sheet.find(name)]
    }
    if len(group) > 1 or len(weight) > 1:
        raise ValueError("--group and --weight take one column each.")
    taken = [*targets, *group, *weight, *ignored]
    if twice := [sheet.name(column) for column in taken if taken.count(column) > 1]:
        raise ValueError(
            f"Column {twice[0]!r} is given twice as a target, group, weight or column to ignore."
        )
    sheet, inputs = _inputs(without_labelled_totals(sheet), {*taken}, declared)
    declared += targets if task == "classification" else []
    kinds = {column: Kind.LABELS if column in declared else Kind.EITHER for column in inputs + targets}
    kinds |= dict.fromkeys(weight + (targets if task == "regression" else []), Kind.NUMBERS)
    values = without_sum(read_columns(sheet, kinds | dict.fromkeys(group, Kind.LABELS), drop_missing))
    check_categories(values, inputs, targets, declared)
    X, y = (_frame(values, {sheet.name(column): column for column in each}) for each in (inputs, targets))
    return Training(
        values.sheet.noting(*doubts(values, inputs)),
        X,
        y.squeeze(axis=1),
        _weights(values, weight[0]) if weight else None,
        np.asarray(values.columns[group[0]].map(lambda label: folded(str(label)), None)) if group else None,
    )


def read_inputs(path: Path, coding: Coding, given: Format, drop_missing: bool = False) -> Inputs:
    """The columns that a model was trained on, by name. If it knows no names, all columns, in order."""
    sheet = read_sheet(path, coding.names or (), given)
    names = [coding.name(column) for column in range(len(coding.levels))]
    missing = [name for name in names if not sheet.matches(name)]
    if not missing:
        columns = list(map(sheet.find, names))
    elif coding.names is None or given.header_row == 0:
        columns = [column for column in range(len(sheet.names)) if not _is_padding(sheet, column)]
        if len(columns) != len(names):
            raise ValueError(
                f"Without names on both sides, columns are taken in order, so {sheet.source} must have the "
                f"model's {len(names)} inputs and no more. It has {len(columns)}. Name them {listed(names)}."
            )
    else:
        raise sheet.lacking(missing)
    if shared := [name for name, column in zip(names, columns, strict=True) if columns.count(column) > 1]:
        raise ValueError(f"{sheet.source} has one column for {listed(shared)}. Spell their names exactly.")
    values = read_columns(sheet, dict(zip(columns, map(_kind, coding.levels), strict=True)), drop_missing)
    return Inputs(values.sheet, _frame(values, dict(zip(names, columns, strict=True))), values.decimal)


def _meant(sheet: Sheet, typed: Sequence[str]) -> list[str]:
    """Unless a column has that name, a,b stands for two columns, and 3 for the third."""
    by_number = {str(column + 1): sheet.name(column) for column in range(len(sheet.names))}
    names = [part for name in typed for part in ([name] if sheet.matches(name) else name.split(","))]
    return [name if sheet.matches(name) else by_number.get(name, name) for name in names]


def _kind(levels: Levels | None) -> Kind:
    return Kind.TEXT if any(isinstance(level, str) for level in levels or ()) else Kind.NUMBERS


def _frame(values: Values, columns: dict[str, int]) -> pd.DataFrame:
    return pd.DataFrame({name: values.columns[column] for name, column in columns.items()}, copy=False)


def _is_padding(sheet: Sheet, column: int) -> bool:
    return not sheet.names[column] and bool(is_blank(sheet.columns[column]).all())


def _inputs(sheet: Sheet, taken: set[int], declared: list[int]) -> tuple[Sheet, list[int]]:
    inputs = [
        column for column in range(len(sheet.names)) if column not in taken and not _is_padding(sheet, column)
    ]
    unnamed = [column for column in inputs if not sheet.names[column] and column not in declared]
    if any(sheet.names) and unnamed:
        if unnamed != [0] or not _numbers_the_rows(sheet.columns[0]):
            name = sheet.name(unnamed[-1])
            raise ValueError(
                f"In {sheet.source}, {name} has values but no name. Name it, or pass --ignore {name!r}."
            )
        inputs.remove(0)
        sheet = sheet.noting("Left out column 1, which has no name and numbers the rows.")
    if not inputs:
        raise ValueError(f"{sheet.source} has no column left to use as an input.")
    names = [sheet.name(column) for column in inputs]
    if len(set(names)) < len(names):
        sheet.find(max(names, key=names.count))
    return sheet, inputs


def _numbers_the_rows(cells: pa.ChunkedArray) -> bool:
    """As the index that pandas and R write."""
    texts = as_text(cells).to_pandas()
    return bool(texts.is_unique and texts.str.isdigit().all())


def _weights(values: Values, column: int) -> np.ndarray:
    weights: np.ndarray = values.columns[column]
    if weights.min() < 0:
        raise values.sheet.fault(int(weights.argmin()), values.sheet.name(column), "a weight is negative.")
    return weights

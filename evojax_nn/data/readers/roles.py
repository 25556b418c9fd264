"""Which columns of a file are inputs and targets: as the user says for training, or as a model expects."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from evojax_nn.data.coding import Coding, Levels, listed
from evojax_nn.data.numbers import as_text, is_blank
from evojax_nn.data.readers.column_checks import category_problems, input_notes, unknown_categories
from evojax_nn.data.readers.columns import Kind, read_columns
from evojax_nn.data.readers.files import read_sheet
from evojax_nn.data.readers.missing import complete_rows, pending_rows, without_incomplete_rows
from evojax_nn.data.readers.sheet import Format, Sheet, name_key
from evojax_nn.data.readers.totals import without_labelled_totals, without_sum


@dataclass(frozen=True)
class Roles:
    """Names of columns. Every column without a role is an input.

    Attributes:
        gradient: Texts such as INPUT=COLUMN, which name the slopes by an input, once for each target.
    """

    target: Sequence[str]
    ignore: Sequence[str] = ()
    categorical: Sequence[str] = ()
    group: str | None = None
    weight: str | None = None
    gradient: Sequence[str] = ()


class Training(NamedTuple):
    sheet: Sheet
    X: pd.DataFrame
    y: pd.Series | pd.DataFrame
    sample_weight: np.ndarray | None
    groups: np.ndarray | None
    gradients: np.ndarray | None
    pending: pd.DataFrame


def read_training(
    path: Path,
    roles: Roles,
    task: str | None,
    given: Format,
    drop_missing: bool = False,
    may_wait: bool = False,
) -> Training:
    """With `may_wait`, the rows that lack only their targets are set aside as `pending`."""
    groups, weights = ([] if name is None else [name] for name in (roles.group, roles.weight))
    names = [*roles.target, *roles.ignore, *roles.categorical, *groups, *weights]
    sheet = read_sheet(path, {*names, *",".join(names).split(",")} - {""}, given)
    targets, declared, group, weight = (
        [*map(sheet.find, columns_meant(sheet, each))]
        for each in (roles.target, roles.categorical, groups, weights)
    )
    ignored = {
        column
        for name in columns_meant(sheet, roles.ignore)
        for column in sheet.matches(name) or [sheet.find(name)]
    }
    if len(group) > 1 or len(weight) > 1:
        raise ValueError("--group and --weight take one column each.")
    slopes = [_pair(sheet, text) for text in roles.gradient]
    taken = [*targets, *group, *weight, *ignored, *(column for _, column in slopes)]
    if twice := [sheet.name(column) for column in taken if taken.count(column) > 1]:
        raise ValueError(
            f"Column {twice[0]!r} is given twice as a target, group, weight, gradient or column to ignore."
        )
    sheet, inputs = _inputs(without_labelled_totals(sheet), {*taken}, declared)
    declared += targets if task == "classification" else []
    kinds = {column: Kind.LABELS if column in declared else Kind.EITHER for column in inputs + targets}
    kinds |= dict.fromkeys(weight + (targets if task == "regression" else []), Kind.NUMBERS)
    sheet = read_columns(sheet, kinds | dict.fromkeys(group, Kind.LABELS))
    waiting, is_pending = sheet, pending_rows(sheet, targets) if may_wait else np.zeros(len(sheet), bool)
    note = f"Rows with no result yet: {is_pending.sum():,}. The suggestions keep away from them."
    sheet = sheet.without(is_pending, note)
    sheet = without_sum(without_incomplete_rows(sheet, drop_missing))
    sheet.with_problems(
        *category_problems(sheet, inputs, targets, declared), *_weight_problems(sheet, weight)
    ).raise_problems()
    X, y = (_frame(sheet, {sheet.name(column): column for column in each}) for each in (inputs, targets))
    return Training(
        sheet.with_notes(*input_notes(sheet, inputs)),
        X,
        y.squeeze(axis=1),
        sheet.values[weight[0]] if weight else None,
        np.asarray(sheet.values[group[0]].map(lambda label: name_key(str(label)), None)) if group else None,
        _gradients(sheet, slopes, inputs, len(targets)) if slopes else None,
        pd.DataFrame({sheet.name(column): waiting.values[column][is_pending] for column in inputs}),
    )


def read_inputs(
    path: Path, coding: Coding, given: Format, allow_missing: bool = False
) -> tuple[Sheet, pd.DataFrame]:
    """The columns that a model was trained on, by name. If it knows no names, all columns, in order.

    The sheet keeps every row. The frame has those with no missing value, and its index is their positions.
    """
    sheet = read_sheet(path, coding.names or (), given)
    names = coding.input_names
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
        raise sheet.missing_columns_error(missing)
    if shared := [name for name, column in zip(names, columns, strict=True) if columns.count(column) > 1]:
        raise ValueError(f"{sheet.source} has one column for {listed(shared)}. Spell their names exactly.")
    sheet = read_columns(sheet, dict(zip(columns, map(_kind, coding.levels), strict=True)))
    sheet, is_complete = complete_rows(sheet, allow_missing)
    levels = dict(zip(columns, coding.levels, strict=True))
    sheet.with_problems(*unknown_categories(sheet, levels, is_complete)).raise_problems()
    X = _frame(sheet, dict(zip(names, columns, strict=True)))
    return sheet.with_notes(*_unreadable_notes(sheet, sheet.unreadable)), X if is_complete.all() else X[
        is_complete
    ]


def columns_meant(sheet: Sheet, typed: Sequence[str]) -> list[str]:
    """Unless a column has that name, a,b stands for two columns, and 3 for the third."""
    by_number = {str(column + 1): sheet.name(column) for column in range(len(sheet.names))}
    names = [part for name in typed for part in ([name] if sheet.matches(name) else name.split(","))]
    return [name if sheet.matches(name) else by_number.get(name, name) for name in names]


def _pair(sheet: Sheet, text: str) -> tuple[int, int]:
    """The columns on both sides of an equals sign. Their names may hold that sign too."""
    splits = [
        columns_meant(sheet, [text[:at], text[at + 1 :]]) for at, each in enumerate(text) if each == "="
    ]
    if not (pairs := [names for names in splits if len(names) == 2]):
        raise ValueError(f"--gradient takes INPUT=COLUMN, not {text!r}.")
    first, second = next((names for names in pairs if all(map(sheet.matches, names))), pairs[0])
    return sheet.find(first), sheet.find(second)


def _gradients(sheet: Sheet, slopes: list[tuple[int, int]], inputs: list[int], n_targets: int) -> np.ndarray:
    """Rows by targets by inputs. An empty cell is an unknown slope, and costs no row."""
    sheet = read_columns(sheet, {column: Kind.NUMBERS for _, column in slopes})
    sheet.raise_problems()
    gradients = np.full((len(sheet), n_targets, len(inputs)), np.nan)
    for by in dict(slopes):
        columns = [sheet.values[column] for own, column in slopes if own == by]
        if by not in inputs:
            raise ValueError(f"--gradient takes INPUT=COLUMN, and {sheet.name(by)!r} is not an input.")
        if len(columns) != n_targets:
            raise ValueError(f"--gradient must name {sheet.name(by)!r} once for each target, in their order.")
        gradients[..., inputs.index(by)] = np.transpose(columns)
    return gradients


def _kind(levels: Levels | None) -> Kind:
    return Kind.TEXT if any(isinstance(level, str) for level in levels or ()) else Kind.NUMBERS


def _frame(sheet: Sheet, columns: dict[str, int]) -> pd.DataFrame:
    values = {name: sheet.values[column] for name, column in columns.items()}
    # A category that only skipped rows had must not reach the model as one that the user declared.
    labels = {name: each for name, each in values.items() if isinstance(each, pd.Categorical)}
    return pd.DataFrame(
        values | {name: each.remove_unused_categories() for name, each in labels.items()}, copy=False
    )


def _unreadable_notes(sheet: Sheet, columns: Iterable[int]) -> list[str]:
    return [f"Left out {sheet.name(column)!r}, which holds {sheet.unreadable[column]}." for column in columns]


def _is_padding(sheet: Sheet, column: int) -> bool:
    return not sheet.names[column] and bool(is_blank(sheet.columns[column]).all())


def _inputs(sheet: Sheet, taken: set[int], declared: list[int]) -> tuple[Sheet, list[int]]:
    inputs = [
        column for column in range(len(sheet.names)) if column not in taken and not _is_padding(sheet, column)
    ]
    unreadable = [column for column in inputs if column in sheet.unreadable and column not in declared]
    inputs = [column for column in inputs if column not in unreadable]
    sheet = sheet.with_notes(*_unreadable_notes(sheet, unreadable))
    unnamed = [column for column in inputs if not sheet.names[column] and column not in declared]
    for column in unnamed if any(sheet.names) else ():
        inputs.remove(column)
        if column == 0 and _numbers_the_rows(sheet.columns[0]):
            sheet = sheet.with_notes("Left out column 1, which has no name and numbers the rows.")
        else:
            name = sheet.name(column)
            sheet = sheet.with_problems(
                f"In {sheet.source}, {name} has values but no name. Name it, or pass --ignore {name!r}."
            )
    if not inputs and not sheet.problems:
        raise ValueError(f"{sheet.source} has no column left to use as an input.")
    names = [sheet.name(column) for column in inputs]
    if len(set(names)) < len(names):
        sheet.find(max(names, key=names.count))
    return sheet, inputs


def _numbers_the_rows(cells: pa.ChunkedArray) -> bool:
    """As the index that pandas and R write. Rows that were added later may have no number."""
    texts = as_text(cells).to_pandas()[lambda each: each != ""]
    return bool(texts.is_unique and texts.str.isdigit().all())


def _weight_problems(sheet: Sheet, columns: list[int]) -> list[str]:
    is_negative = {column: sheet.values[column] < 0 for column in columns if column in sheet.values}
    return [
        sheet.about_cell(int(rows.argmax()), column, "a weight is negative.")
        for column, rows in is_negative.items()
        if rows.any()
    ]

"""Rows that lack a value in a column that is used."""

import numpy as np
import pandas as pd

from evojax_nn.data.numbers import as_text, is_blank
from evojax_nn.data.readers.sheet import Sheet

# Beyond this share, the rows that remain would hardly stand for the table.
MAX_DROPPED_SHARE = 0.5
_SHOWN_COLUMNS = 10
Missing = dict[int, np.ndarray]  # For each column that lacks values, whether each row does.


def without_incomplete_rows(sheet: Sheet, may_drop: bool) -> Sheet:
    """For training. Rows that may not be dropped stay, and the sheet gets a problem."""
    sheet, missing = _find_missing(sheet)
    if not missing:
        return sheet
    is_incomplete = _in_any(missing)
    share = f"{is_incomplete.sum():,} of {len(sheet):,} rows"
    if is_incomplete.mean() > MAX_DROPPED_SHARE:
        remedy = (
            f"Values are missing in {share}, and --drop-missing drops no more than half. "
            f"{_counts(sheet, missing)} Fill them in, or pass the emptiest inputs to --ignore."
        )
    elif may_drop:
        return sheet.without(is_incomplete, f"Dropped {share}, for missing values. {_counts(sheet, missing)}")
    else:
        remedy = f"Fill it in, or pass --drop-missing to drop {share}. {_counts(sheet, missing)}"
    return sheet.with_problems(_about_first(sheet, missing, remedy))


def pending_rows(sheet: Sheet, targets: list[int]) -> np.ndarray:
    """Whether each row is an experiment that waits for its results: just their cells are empty."""
    lacks = [
        np.asarray(is_blank(sheet.columns[column])) if column in targets else ~_is_missing(values)
        for column, values in sheet.values.items()
    ]
    is_pending = np.logical_and.reduce([np.full(len(sheet), {*targets} <= sheet.values.keys()), *lacks])
    return is_pending & ~is_pending.all()


def complete_rows(sheet: Sheet, may_skip: bool) -> tuple[Sheet, np.ndarray]:
    """For prediction. The sheet with a note or a problem, and whether each row has all of its values."""
    sheet, missing = _find_missing(sheet)
    is_complete = np.ones(len(sheet), bool)
    for values in sheet.values.values():
        is_complete &= ~_is_missing(values)
    if not missing:
        return sheet, is_complete
    is_incomplete = _in_any(missing)
    share = f"{is_incomplete.sum():,} of {len(sheet):,} rows"
    if is_incomplete.all():
        remedy = "No row has all of its values."
    elif may_skip:
        note = f"Left the prediction empty in {share}, for missing values. {_counts(sheet, missing)}"
        return sheet.with_notes(note), is_complete
    else:
        remedy = f"Fill it in, or pass --drop-missing to leave the prediction empty in {share}."
    return sheet.with_problems(
        _about_first(sheet, missing, f"{remedy} {_counts(sheet, missing)}")
    ), is_complete


def _find_missing(sheet: Sheet) -> tuple[Sheet, Missing]:
    """A column with no value at all is a problem of its own, so it is not counted against the rows."""
    missing = {}
    for column, values in sheet.values.items():
        is_missing = _is_missing(values)
        if is_missing.all() and len(sheet) > 1:
            problem = f"{sheet.source} has no values in column {sheet.name(column)!r}."
            sheet = sheet.with_problems(f"{problem} Fill it in, or fit with --ignore.")
        elif is_missing.any():
            missing[column] = is_missing
    return sheet, missing


def _is_missing(values: np.ndarray | pd.Categorical) -> np.ndarray:
    return ~np.isfinite(values) if isinstance(values, np.ndarray) else values.isna()


def _in_any(missing: Missing) -> np.ndarray:
    return np.logical_or.reduce(list(missing.values()))


def _counts(sheet: Sheet, missing: Missing) -> str:
    """A sentence that names the columns, the emptiest first."""
    columns = sorted(missing, key=lambda column: -missing[column].sum())
    shown = [f"{sheet.name(column)!r} lacks {missing[column].sum():,}" for column in columns[:_SHOWN_COLUMNS]]
    rest = f", and {len(columns) - len(shown):,} more columns lack some" if len(columns) > len(shown) else ""
    return f"Column {', '.join(shown)}{rest}."


def _about_first(sheet: Sheet, missing: Missing, remedy: str) -> str:
    column = min(missing, key=lambda each: missing[each].argmax())
    row = int(missing[column].argmax())
    cell = str(as_text(sheet.columns[column][row : row + 1])[0])
    problem = f"{cell!r} is a missing or infinite value" if cell else "the cell is empty"
    return sheet.about_cell(row, column, f"{problem}. {remedy}")

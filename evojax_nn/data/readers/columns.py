"""A sheet's columns as numbers or as categories, or an error that names the line."""

from collections.abc import Mapping
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from evojax_nn.data.cells import TRUTHS, are_mostly_numbers
from evojax_nn.data.readers.numbers import Evidence, are_numbers, as_text, is_missing, is_text, parse
from evojax_nn.data.readers.sheet import Sheet

_WHOLE = r"^(0|-?[1-9]\d{0,14})(\.0+)?$"


class Kind(Enum):
    NUMBERS = auto()
    TEXT = auto()
    LABELS = auto()  # Text, but whole numbers sort, and come back from a model, as numbers.
    EITHER = auto()  # Numbers or text.


class Values(NamedTuple):
    sheet: Sheet  # The rows that were kept.
    columns: dict[int, Any]  # An array of floats, or a categorical, by the column's index.
    decimal: str | None  # The mark that the file shows.

    def without(self, is_dropped: np.ndarray, note: str) -> "Values":
        kept = {column: values[~is_dropped] for column, values in self.columns.items()}
        return Values(self.sheet.without(is_dropped, note), kept, self.decimal)


def read_columns(sheet: Sheet, kinds: Mapping[int, Kind], drop_missing: bool) -> Values:
    """The columns that `kinds` lists, with no missing value."""
    numeric = [column for column, kind in kinds.items() if kind in (Kind.NUMBERS, Kind.EITHER)]
    marks, decimal = _decimal_marks(sheet, numeric)
    columns = {}
    for column, kind in kinds.items():
        numbers = _numbers(sheet, column, marks[column], kind) if column in marks else None
        columns[column] = _labels(sheet.columns[column], kind) if numbers is None else numbers
    gaps = {
        column: ~np.isfinite(values) if isinstance(values, np.ndarray) else values.isna()
        for column, values in columns.items()
    }
    has_gap = np.any(list(gaps.values()), axis=0)
    if not has_gap.any():
        return Values(sheet, columns, decimal)
    _check_gaps(sheet, gaps, has_gap, drop_missing)
    note = f"Dropped {has_gap.sum():,} of {len(sheet):,} rows, for missing values."
    return Values(sheet, columns, decimal).without(has_gap, note)


def _decimal_marks(sheet: Sheet, columns: list[int]) -> tuple[dict[int, str], str | None]:
    """Each column's mark is the one that it shows, or else the one that the others agree on."""
    if sheet.decimal:
        return dict.fromkeys(columns, sheet.decimal), sheet.decimal
    evidence = {column: Evidence(sheet.columns[column]) for column in columns}
    shown = {each.mark for each in evidence.values() if each.mark}
    # A workbook's true numbers are written out with points, whatever its text cells have.
    possible = shown | {"."} if sheet.separator is None else shown
    for column, each in evidence.items():
        # Semicolons are the habit of those who write a thousand as 1.000.
        is_usual = not shown and "." in (each.doubtful or "") and sheet.separator != ";"
        if each.doubtful and not is_usual and not (shown and len(possible) == 1):
            row = pc.index(as_text(sheet.columns[column]), each.doubtful).as_py()
            problem = f"{each.doubtful!r} could have a decimal mark or a thousands mark."
            raise sheet.fault(row, sheet.name(column), f"{problem} Pass --decimal . or --decimal ,")
    common = min(shown) if len(shown) == 1 else None
    return {column: each.mark or common or "." for column, each in evidence.items()}, common


def _numbers(sheet: Sheet, column: int, mark: str, kind: Kind) -> np.ndarray | None:
    """NaN where a value is missing. None if the column may hold categories, and does."""
    cells = sheet.columns[column]
    numbers = parse(cells, mark, is_sure=sheet.decimal is not None)
    if not is_text(cells) or not np.isnan(numbers).any():
        return numbers
    texts = as_text(cells)
    is_present = ~is_missing(texts)
    if not (is_bad := np.isnan(numbers) & is_present).any():
        return numbers
    if kind is Kind.EITHER:
        distinct, counts = pc.value_counts(texts.filter(is_present)).flatten()
        if not are_mostly_numbers(are_numbers(distinct), np.asarray(counts)):
            return None
    elif (truths := pc.utf8_lower(texts).to_pandas().map(TRUTHS))[is_present].notna().all():
        return truths.to_numpy(float)
    row = int(is_bad.argmax())
    if are_numbers(texts[row : row + 1])[0]:
        remedy = f"The decimal mark here is {mark!r}. Correct the cell, or pass --decimal."
    elif kind is Kind.EITHER:
        remedy = "Correct it, or pass the column to --ignore or --categorical."
    else:
        remedy = "Correct it."
    raise sheet.fault(row, sheet.name(column), f"{str(texts[row])[:60]!r} is not a number. {remedy}")


def _labels(cells: pa.ChunkedArray, kind: Kind) -> pd.Categorical:
    texts = as_text(cells)
    labels = pc.if_else(
        pc.equal(texts, "") if is_text(cells) else cells.is_null(nan_is_null=True), None, texts
    )
    if kind is Kind.LABELS and pc.all(pc.match_substring_regex(labels, _WHOLE)).as_py():
        labels = labels.cast(pa.float64()).cast(pa.int64())
    return labels.dictionary_encode().to_pandas().array


def _check_gaps(sheet: Sheet, gaps: dict[int, np.ndarray], has_gap: np.ndarray, may_drop: bool) -> None:
    for column, is_gap in gaps.items():
        if is_gap.all() and len(sheet) > 1:
            raise ValueError(
                f"{sheet.source} has no values in column {sheet.name(column)!r}. "
                "Fill it in, or fit with --ignore."
            )
    if may_drop and has_gap.all():
        raise ValueError(f"Every row of {sheet.source} has a missing value, so none is left.")
    if not may_drop:
        row = int(has_gap.argmax())
        column = next(column for column, is_gap in gaps.items() if is_gap[row])
        cell = str(as_text(sheet.columns[column][row : row + 1])[0])
        problem = f"{cell!r} is a missing or infinite value" if cell else "the cell is empty"
        remedy = (
            f"Fill it in, or pass --drop-missing to drop such rows ({has_gap.sum():,} of {len(sheet):,})."
        )
        raise sheet.fault(row, sheet.name(column), f"{problem}. {remedy}")

"""A sheet's columns as numbers or as categories, and the problems that name the lines of bad cells."""

from collections.abc import Mapping
from dataclasses import replace
from enum import Enum, auto

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from evojax_nn.data.cells import TRUTHS, are_mostly_numbers
from evojax_nn.data.numbers import MarkUsage, are_numbers, as_text, is_missing, is_text, parse
from evojax_nn.data.readers.sheet import UNCOMPUTED, Sheet

_WHOLE = r"^(0|-?[1-9]\d{0,14})(\.0+)?$"
_SHOWN_LINES = 5


class Kind(Enum):
    NUMBERS = auto()
    TEXT = auto()
    LABELS = auto()  # Text, but whole numbers sort, and come back from a model, as numbers.
    EITHER = auto()  # Numbers or text.


def read_columns(sheet: Sheet, kinds: Mapping[int, Kind]) -> Sheet:
    """Give the sheet the values of each column that `kinds` lists, or else a problem that says why not."""
    usage = {
        column: MarkUsage(sheet.columns[column], has_true_numbers=sheet.separator is None)
        for column, kind in kinds.items()
        if kind in (Kind.NUMBERS, Kind.EITHER) and not sheet.decimal
    }
    shown = {each.decimal for each in usage.values() if each.decimal}
    values, problems = {}, []
    for column, kind in kinds.items():
        try:
            _check_readable(sheet, column)
            numbers = None
            if kind in (Kind.NUMBERS, Kind.EITHER):
                mark = sheet.decimal or _decimal_mark(sheet, column, usage[column], shown)
                numbers = _numbers(sheet, column, mark, kind)
            values[column] = _labels(sheet.columns[column], kind) if numbers is None else numbers
        except ValueError as error:
            problems.append(str(error))
    decimal = min(shown) if len(shown) == 1 else sheet.decimal
    return replace(sheet, values=values, decimal=decimal).with_problems(*problems)


def _check_readable(sheet: Sheet, column: int) -> None:
    if content := sheet.unreadable.get(column):
        raise ValueError(
            f"{sheet.source} has {content} in column {sheet.name(column)!r}, which cannot be used."
        )
    cells = sheet.columns[column]
    if sheet.separator is None and is_text(cells) and (row := cells.index(UNCOMPUTED).as_py()) >= 0:
        problem = (
            "the formula was never computed. Open the workbook in a spreadsheet, recalculate it and save it."
        )
        raise ValueError(sheet.about_cell(row, column, problem))


def _decimal_mark(sheet: Sheet, column: int, usage: MarkUsage, shown: set[str]) -> str:
    """The mark that the column shows, or else the one that the file's other columns agree on."""
    if usage.decimal or not usage.ambiguous:
        return usage.decimal or (min(shown) if len(shown) == 1 else ".")
    # A workbook's true numbers are written out with points, whatever its text cells have.
    if len(shown) == 1 and (sheet.separator is not None or "." in shown):
        return min(shown)
    # Semicolons are the habit of those who write a thousand as 1.000.
    if not shown and usage.may_assume_point and sheet.separator != ";":
        return "."
    row = as_text(sheet.columns[column]).index(usage.ambiguous).as_py()
    problem = f"{usage.ambiguous!r} could have a decimal mark or a thousands mark."
    raise ValueError(sheet.about_cell(row, column, f"{problem} Pass --decimal . or --decimal ,"))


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
    if len(others := sheet.lines[is_bad][1:].tolist()):
        lines = ", ".join(map(str, others[:_SHOWN_LINES])) + (", ..." if len(others) > _SHOWN_LINES else "")
        remedy += f" The column has {len(others):,} more like it ({sheet.row_word} {lines})."
    raise ValueError(sheet.about_cell(row, column, f"{str(texts[row])[:60]!r} is not a number. {remedy}"))


def _labels(cells: pa.ChunkedArray, kind: Kind) -> pd.Categorical:
    # An apostrophe before a sign only tells a spreadsheet that the cell is text, as in our own output.
    texts = pc.replace_substring_regex(as_text(cells), "^'([-+=@])", r"\1")
    labels = pc.if_else(
        pc.equal(texts, "") if is_text(cells) else cells.is_null(nan_is_null=True), None, texts
    )
    if kind is Kind.LABELS and pc.all(pc.match_substring_regex(labels, _WHOLE)).as_py():
        labels = labels.cast(pa.float64()).cast(pa.int64())
    return labels.dictionary_encode().to_pandas().array

"""One column's cells as numbers or as categories, or an error that says where the bad cell is."""

import re
import unicodedata
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from evojax_nn.data.coding import Levels, indicators

MAX_LEVELS = 100
TRUTHS = {"false": 0.0, "true": 1.0}
_MONTH = r"(jan|feb|m[aä]r|apr|ma[iy]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]*\.?"
_DATE = re.compile(
    rf"\d{{1,4}}[-/.] ?\d\d?[-/.] ?\d{{1,4}}|\d\d?:\d\d|\d{{4}}-\d\d$|\d\d?[-. ]+{_MONTH}[-, ]+\d\d"
    rf"|{_MONTH} \d\d?,? \d{{4}}",
    re.IGNORECASE,
)


class BadCell(ValueError):
    """A cell that cannot be used. `row` counts from 0, and `column` is a name or an index."""

    def __init__(self, label: str, problem: str, row: int, column: str | int) -> None:
        super().__init__(label, problem, row, column)
        self.label, self.problem, self.row, self.column = label, problem, int(row), column

    def __str__(self) -> str:
        return f"{self.label} has {self.problem} in row {self.row}, column {self.column!r} (counted from 0)."


class FreeText(ValueError):
    """A column of names, dates or other text that is neither numbers nor a few categories."""

    def __init__(self, label: str, problem: str, column: str | int) -> None:
        super().__init__(label, problem, column)
        self.label, self.problem, self.column = label, problem, column

    def __str__(self) -> str:
        return f"{self.label} has {self.problem} in column {self.column!r}. Drop it, or turn it into numbers."


class Cells:
    """A column of any type. Unless it is plainly numbers, its distinct values are looked at one by one."""

    def __init__(self, cells: np.ndarray, label: str, column: str | int) -> None:
        self.cells, self.label, self.column = cells, label, column

    @property
    def are_numbers(self) -> bool:
        if self._plain is not None:
            return True
        is_number = np.array([_number(cell) is not None for cell in self.distinct])
        return are_mostly_numbers(is_number, np.bincount(self.codes))

    def numbers(self) -> np.ndarray:
        if self._plain is not None:
            return self._plain[:, None]
        numbers = [_number(cell) for cell in self.distinct]
        self._refuse([number is None for number in numbers], "{!r}, not a number,")
        return np.array(numbers, np.float64)[self.codes, None]

    def levels(self, declared: bool) -> Levels:
        """The categories in order. Unless the user `declared` them, they must look like categories."""
        texts = sorted(set(map(_text, self.distinct)))
        if not declared and all(_DATE.match(text) for text in texts):
            raise FreeText(self.label, f"dates or times, such as {texts[0]!r},", self.column)
        n_rows = len(self.codes)
        are_names = len(texts) > max(n_rows / 2, 5) or len(texts) == n_rows > 3
        if len(texts) > MAX_LEVELS or (are_names and not declared):
            problem = f"{len(texts):,} different values, such as {texts[0]!r}, too many for categories,"
            raise FreeText(self.label, problem, self.column)
        kinds = set(map(type, self.distinct))
        if kinds not in ({bool}, {int}, {float}, {str}):
            return tuple(texts)
        return tuple(sorted({_text(cell): cell for cell in self.distinct}.values()))

    def indicators(self, levels: Levels) -> np.ndarray:
        """A spreadsheet turns the level 01 into 1, so a cell that spells no level may match one by value."""
        by_text = {_text(level): position for position, level in enumerate(levels)}
        values = list(map(_value, levels))
        by_value = {value: position for position, value in enumerate(values) if values.count(value) == 1}
        found = [by_text.get(_text(cell), by_value.get(_value(cell), -1)) for cell in self.distinct]
        self._refuse([each < 0 for each in found], "{!r}, a category that training did not see,")
        return indicators(np.array(found, int)[self.codes], levels)

    @property
    def codes(self) -> np.ndarray:
        """Each row's index among the distinct values."""
        return self._factors[0]

    @property
    def distinct(self) -> list[Any]:
        return self._factors[1]

    @cached_property
    def _plain(self) -> np.ndarray | None:
        with suppress(TypeError, ValueError, OverflowError):
            return self.cells.astype(np.float64)
        return None

    @cached_property
    def _factors(self) -> tuple[np.ndarray, list[Any]]:
        import pandas as pd

        try:
            codes, distinct = pd.factorize(self.cells.astype(object))
        except TypeError:
            raise FreeText(self.label, "lists or other collections", self.column) from None
        if codes.min(initial=0) < 0:
            raise BadCell(self.label, "a missing value (NaN)", codes.argmin(), self.column)
        if blank := [index for index, cell in enumerate(distinct) if _text(cell) == ""]:
            raise BadCell(
                self.label, "an empty cell, not a number,", int(np.isin(codes, blank).argmax()), self.column
            )
        return codes, [cell.item() if isinstance(cell, np.generic) else cell for cell in distinct]

    def _refuse(self, is_bad: list[bool], problem: str) -> None:
        if any(is_bad):
            first = is_bad.index(True)
            row = int(np.argmax(self.codes == first))
            raise BadCell(self.label, problem.format(str(self.distinct[first])), row, self.column)


def are_mostly_numbers(is_number: np.ndarray, counts: np.ndarray) -> bool:
    """Of a column's distinct values. A few bad cells must not turn a column of numbers into categories."""
    return bool(is_number.mean() >= 0.5 or counts[is_number].sum() >= 0.9 * counts.sum())


def _text(cell: Any) -> str:
    """What makes two cells one category: 2, 2.0 and " 2" are the same, as are both encodings of é."""
    text = str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
    return " ".join(unicodedata.normalize("NFC", text).split())


def _value(cell: Any) -> float | str:
    number = _number(cell)
    return TRUTHS.get(_text(cell).lower(), _text(cell)) if number is None else number


def _number(cell: Any) -> float | None:
    try:
        return float(cell)
    except (TypeError, ValueError, OverflowError):
        return None

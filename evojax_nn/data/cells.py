"""One column's cells as numbers or as categories, or an error that says where the bad cell is."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from evojax_nn.data.coding import Levels, indicators, listed

MAX_LEVELS = 100
TRUTHS = {"false": 0.0, "true": 1.0}
# NumPy would cast these to floats by rules of its own: "1_11" to 111, and a date to a count of days.
_NOT_PLAIN = (str, bytes, np.datetime64, np.timedelta64, np.complexfloating)
# Text that means the same to NumPy as to `numbers.parse`, whatever else the column holds.
_SIMPLE_NUMBER = re.compile(r"-?(?![1-9]\d{0,2}\.\d{3}$)\d+(\.\d+)?([eE][-+]?\d+)?", re.ASCII)
_SAMPLE_VALUES = 1000


class BadCell(ValueError):
    """A cell that cannot be used. `row` counts from 0, and `column` is a name or an index."""

    def __init__(self, label: str, problem: str, row: int, column: str | int, advice: str = "") -> None:
        super().__init__(label, problem, row, column, advice)
        self.label, self.problem, self.row, self.column, self.advice = (
            label,
            problem,
            int(row),
            column,
            advice,
        )

    def __str__(self) -> str:
        place = f"row {self.row}, column {self.column!r} (counted from 0)"
        return f"{self.label} has {self.problem} in {place}. {self.advice}".rstrip()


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
        from evojax_nn.data import numbers

        is_number = ~np.isnan(_floats(self.distinct)) | numbers.are_numbers(numbers.texts_of(self.distinct))
        return are_mostly_numbers(is_number, np.bincount(self.codes))

    def numbers(self) -> np.ndarray:
        if self._plain is not None:
            return self._plain[:, None]
        from evojax_nn.data import numbers

        texts, floats = numbers.texts_of(self.distinct), _floats(self.distinct)
        marks = numbers.MarkUsage(texts)
        # A spreadsheet leaves 1.200 as text among true numbers if it expects another decimal mark.
        if marks.ambiguous and not (marks.may_assume_point and np.isnan(floats).all()):
            problem = "{!r}, which could have a decimal mark or a thousands mark,"
            position = numbers.as_text(texts).to_pylist().index(marks.ambiguous)
            raise self._bad_cell(position, problem, "Convert the column to numbers.")
        values = np.fmax(floats, numbers.parse(texts, marks.decimal or ".", is_sure=False))
        if np.isnan(values).any():
            raise self._bad_cell(int(np.isnan(values).argmax()), "{!r}, not a number,")
        return values[self.codes, None]

    def levels(self, is_declared: bool, unseen: Sequence[Any] = ()) -> Levels:
        """The categories in order, each under its commonest spelling.

        Args:
            is_declared: Whether the user said that these are categories. If not, they must look like some.
            unseen: Categories to include even if no cell has them, as long as all fit within the limit.
        """
        counts = np.bincount(self.codes, minlength=len(self.distinct))
        keys = list(map(category_key, self.distinct))
        spellings: dict[str, Any] = {}
        # Of equally common spellings, the one without stray spaces wins.
        for index in np.lexsort(
            ([key != cell for key, cell in zip(keys, self.distinct, strict=True)], -counts)
        ):
            spellings.setdefault(keys[index], self.distinct[index])
        if not is_declared:
            self._refuse_quantities(keys[:_SAMPLE_VALUES])
        n_rows, n_levels = len(self.codes), len(spellings)
        are_names = n_levels > max(n_rows / 2, 5) or n_levels == n_rows > 3
        if n_levels > MAX_LEVELS or (are_names and not is_declared):
            problem = f"{n_levels:,} different values, such as {min(spellings)!r}, too many for categories,"
            raise FreeText(self.label, problem, self.column)
        if len(unseen) <= MAX_LEVELS:
            spellings = {key: level for level in unseen if (key := category_key(level))} | spellings
        has_one_type = set(map(type, spellings.values())) in ({bool}, {int}, {float}, {str})
        return tuple(sorted(spellings.values() if has_one_type else spellings))

    def indicators(self, levels: Levels) -> np.ndarray:
        found = positions_among(levels, self.distinct)
        if -1 in found:
            known = f"The known categories are {listed(list(map(str, levels)))}."
            raise self._bad_cell(found.index(-1), "{!r}, a category that training did not see,", known)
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
        return plain_numbers(self.cells)

    @cached_property
    def _factors(self) -> tuple[np.ndarray, list[Any]]:
        import pandas as pd

        try:
            codes, distinct = pd.factorize(self.cells.astype(object))
        except TypeError:
            raise FreeText(self.label, "lists or other collections", self.column) from None
        if codes.min(initial=0) < 0:
            raise BadCell(self.label, "a missing value (NaN)", codes.argmin(), self.column)
        if blank := [
            index for index, cell in enumerate(distinct) if isinstance(cell, str) and not cell.strip()
        ]:
            row = int(np.isin(codes, blank).argmax())
            raise BadCell(self.label, "an empty cell, not a number,", row, self.column)
        return codes, list(map(_python_value, distinct))

    def _refuse_quantities(self, texts: list[str]) -> None:
        from evojax_nn.data.text_patterns import first_date_or_duration, first_measurement

        if (first := first_date_or_duration(texts)) is not None:
            raise FreeText(self.label, f"dates or times, such as {texts[first]!r},", self.column)
        if (first := first_measurement(texts)) is not None:
            advice = "Write plain numbers in one unit, or declare the column categorical."
            raise self._bad_cell(first, "{!r}, a number with a unit or a limit,", advice)

    def _bad_cell(self, position: int, problem: str, advice: str = "") -> BadCell:
        """The error for the first row that holds the distinct value at `position`."""
        row = int(np.argmax(self.codes == position))
        return BadCell(self.label, problem.format(str(self.distinct[position])), row, self.column, advice)


def plain_numbers(cells: np.ndarray) -> np.ndarray | None:
    """The cells as float64, or None if any of them needs a closer look."""
    if cells.dtype.kind not in "biuf":
        flat = cells.ravel().tolist()
        if any(issubclass(kind, _NOT_PLAIN) for kind in set(map(type, flat))):
            others = (cell for cell in flat if isinstance(cell, _NOT_PLAIN))
            if not all(isinstance(cell, str) and _SIMPLE_NUMBER.fullmatch(cell) for cell in others):
                return None
    try:
        # One memory order, because NumPy's sums round differently in each.
        return np.ascontiguousarray(cells, dtype=np.float64)
    except (TypeError, ValueError, OverflowError):
        return None


def are_mostly_numbers(is_number: np.ndarray, counts: np.ndarray) -> bool:
    """Of a column's distinct values. A few bad cells must not turn a column of numbers into categories."""
    return bool(is_number.mean() >= 0.5 or counts[is_number].sum() >= 0.9 * counts.sum())


def category_key(cell: Any) -> str:
    """What makes two cells one category: 2, 2.0 and " 2" are the same, as are both encodings of é."""
    text = str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
    return " ".join(unicodedata.normalize("NFC", text).split())


def positions_among(levels: Levels, cells: Sequence[Any]) -> list[int]:
    """Each cell's position among the levels, or -1.

    A spreadsheet turns the level 01 into 1, so a cell that spells no level may match one by its value.
    """
    by_key = {category_key(level): position for position, level in enumerate(levels)}
    found = [by_key.get(category_key(cell), -1) for cell in cells]
    if -1 not in found:
        return found
    values = _values(levels)
    by_value = {value: position for position, value in enumerate(values) if values.count(value) == 1}
    pairs = zip(found, _values(cells), strict=True)
    return [by_value.get(value, -1) if position < 0 else position for position, value in pairs]


def _values(cells: Sequence[Any]) -> list[float | str]:
    """The number that each cell stands for, with true as 1 and false as 0, or else its text."""
    keys, values = list(map(category_key, cells)), _floats(cells)
    if any(isinstance(cell, str) for cell in cells):
        from evojax_nn.data import numbers

        # Without their symbols, $20 and €20 would be one category.
        texts = numbers.texts_of([key if numbers.is_number(key) else None for key in keys])
        values = np.fmax(values, numbers.parse(texts, ".", is_sure=True))
    pairs = zip(keys, values.tolist(), strict=True)
    return [TRUTHS.get(key.lower(), key) if np.isnan(value) else value for key, value in pairs]


def _floats(cells: Sequence[Any]) -> np.ndarray:
    """NaN for text, and for anything else that is not a real number."""
    values = np.full(len(cells), np.nan)
    for index, cell in enumerate(cells):
        if not isinstance(cell, _NOT_PLAIN):
            with suppress(TypeError, ValueError, OverflowError):
                values[index] = float(cell)
    return values


def _python_value(cell: Any) -> Any:
    if isinstance(cell, np.datetime64 | np.timedelta64):
        return str(cell)  # In nanoseconds, `item` would give a whole number.
    return cell.item() if isinstance(cell, np.generic) else cell

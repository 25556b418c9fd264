"""Columns that can be read, but that a user would hardly want to fit as they are."""

import re
from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from evojax_nn.data.cells import Cells, FreeText
from evojax_nn.data.coding import Levels
from evojax_nn.data.readers.columns import Values
from evojax_nn.data.readers.numbers import SAMPLE_ROWS, as_text
from evojax_nn.data.readers.sheet import Sheet

_IDENTIFIER = re.compile(r"(?i:(^|[\W_])(id|no|nr|index)\.?$|^unnamed: 0$)|[a-z]I[dD]$")
_MIN_COUNTED_ROWS = 10


def check_categories(values: Values, inputs: list[int], targets: list[int], declared: list[int]) -> None:
    """Name every column of free text at once, since a file often has several."""
    sheet, free = values.sheet, {}
    for column in inputs + targets:
        if isinstance(labels := values.columns[column], pd.Categorical):
            cells = Cells(np.asarray(labels), sheet.source, sheet.name(column))
            try:
                levels = cells.levels(column in declared)
            except FreeText as error:
                problem = f"{error.problem.rstrip(',')} in column {error.column!r}"
                if column in targets:
                    raise ValueError(
                        f"{sheet.source} has {problem}, so that cannot be the target."
                    ) from error
                free[sheet.name(column)] = problem
            else:
                if column not in declared:
                    _check_spelling(sheet, column, labels, levels)
    if free:
        remedy = " ".join(f"--ignore {name!r}" for name in free)
        raise ValueError(f"{sheet.source} has {'; '.join(free.values())}. To fit without, pass {remedy}.")


def _check_spelling(sheet: Sheet, column: int, labels: pd.Categorical, levels: Levels) -> None:
    """Yes and yes are probably one category, but Aa and AA may be two."""
    for first, second in combinations(levels, 2):
        if first.casefold() == second.casefold():
            row = max(int((labels == level).argmax()) for level in (first, second))
            remedy = "Spell them alike, or pass the column to --categorical to keep both."
            raise sheet.fault(
                row, sheet.name(column), f"{first!r} and {second!r} differ only in case. {remedy}"
            )


def doubts(values: Values, inputs: list[int]) -> Iterator[str]:
    """Notes on numbers that may be labels. Only the user knows: 1, 2, 3 could as well be days."""
    for column in inputs:
        numbers, name = values.columns[column], values.sheet.name(column)
        if not isinstance(numbers, np.ndarray) or (numbers[:SAMPLE_ROWS] % 1).any():
            continue
        texts = as_text(values.sheet.columns[column][:SAMPLE_ROWS])
        counts_rows = len(numbers) >= _MIN_COUNTED_ROWS and (numbers[1:] == numbers[:-1] + 1).all()
        if len(inputs) > 1 and (counts_rows or _IDENTIFIER.search(name)):
            yield f"Column {name!r} is an input, but looks like an identifier. If so, pass --ignore {name!r}."
        elif len(codes := texts.filter(pc.match_substring_regex(texts, r"^0\d+$"))):
            yield (
                f"Column {name!r} is read as numbers, but {str(codes[0])!r} looks like a code. "
                f"If so, pass --categorical {name!r}."
            )

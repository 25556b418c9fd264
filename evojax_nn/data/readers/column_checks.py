"""Columns that can be read, but that a user would hardly want to fit as they are."""

import re
from collections.abc import Iterator, Mapping
from itertools import combinations, islice

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from evojax_nn.data.cells import BadCell, Cells, FreeText
from evojax_nn.data.coding import Levels
from evojax_nn.data.numbers import SAMPLE_ROWS, as_text
from evojax_nn.data.readers.sheet import Sheet, name_key

_IDENTIFIER = re.compile(r"(?i:(^|[\W_])(id|no|nr|index)\.?$|^unnamed: 0$)|[a-z]I[dD]$")
_MIN_COUNTED_ROWS = 10


def category_problems(
    sheet: Sheet, inputs: list[int], targets: list[int], declared: list[int]
) -> Iterator[str]:
    """Text that is not categories. Inputs of free text share one problem, with the options to pass."""
    free = {}
    for column in inputs + targets:
        labels, name = sheet.values.get(column), sheet.name(column)
        if not isinstance(labels, pd.Categorical) or not len(rows := np.flatnonzero(labels.notna())):
            continue
        try:
            levels = Cells(np.asarray(labels[rows]), sheet.source, name).levels(column in declared)
        except BadCell as error:
            remedy = (
                f"Write plain numbers in one unit, or pass --categorical {name!r} to take them as categories."
            )
            yield sheet.about_cell(int(rows[error.row]), column, f"{error.problem.rstrip(',')}. {remedy}")
        except FreeText as error:
            problem = f"{error.problem.rstrip(',')} in column {name!r}"
            if column in targets:
                yield f"{sheet.source} has {problem}, so that cannot be the target."
            else:
                free[name] = problem
        else:
            if column not in declared:
                yield from islice(_spelling_problems(sheet, column, levels), 1)
    if free:
        remedy = " ".join(f"--ignore {name!r}" for name in free)
        yield f"{sheet.source} has {'; '.join(free.values())}. To fit without, pass {remedy}."


def _spelling_problems(sheet: Sheet, column: int, levels: Levels) -> Iterator[str]:
    """The labels "Yes", "yes" and "yes." are probably one category, but "Aa" and "AA" may be two."""
    keys = {level: name_key(level).rstrip(".") for level in levels}
    for first, second in combinations(levels, 2):
        if keys[first] == keys[second]:
            how = "differ only in case" if first.casefold() == second.casefold() else "look like one category"
            row = max(int((sheet.values[column] == level).argmax()) for level in (first, second))
            remedy = "Spell them alike, or pass the column to --categorical to keep both."
            yield sheet.about_cell(row, column, f"{first!r} and {second!r} {how}. {remedy}")


def unknown_categories(
    sheet: Sheet, levels: Mapping[int, Levels | None], is_used: np.ndarray
) -> Iterator[str]:
    """Each column's first category that is not among the model's `levels`, in the rows that are used."""
    for column, values in sheet.values.items():
        if (known := levels[column]) is not None:
            firsts = pd.Series(values)[is_used].drop_duplicates()
            try:
                Cells(np.asarray(firsts), sheet.source, column).indicators(known)
            except BadCell as error:
                problem = f"{error.problem.rstrip(',')}. {error.advice}"
                yield sheet.about_cell(firsts.index[error.row], column, problem)


def input_notes(sheet: Sheet, inputs: list[int]) -> Iterator[str]:
    """Notes on inputs that may be labels. Only the user knows: 1, 2, 3 could as well be days."""
    for column in inputs:
        numbers, name = sheet.values[column], sheet.name(column)
        if name in sheet.index_names:
            yield f"Column {name!r} is an input, but was a frame's index. To drop it, pass --ignore {name!r}."
            continue
        if not isinstance(numbers, np.ndarray) or (numbers[:SAMPLE_ROWS] % 1).any():
            continue
        texts = as_text(sheet.columns[column][:SAMPLE_ROWS])
        counts_rows = len(numbers) >= _MIN_COUNTED_ROWS and (numbers[1:] == numbers[:-1] + 1).all()
        if len(inputs) > 1 and (counts_rows or _IDENTIFIER.search(name)):
            yield f"Column {name!r} is an input, but looks like an identifier. If so, pass --ignore {name!r}."
        elif len(codes := texts.filter(pc.match_substring_regex(texts, r"^0\d+$"))):
            yield (
                f"Column {name!r} is read as numbers, but {str(codes[0])!r} looks like a code. "
                f"If so, pass --categorical {name!r}."
            )

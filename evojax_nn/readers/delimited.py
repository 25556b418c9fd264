"""Delimited text, as people and spreadsheets save it."""

import csv
import io
import unicodedata
from collections.abc import Iterator
from itertools import islice, pairwise
from pathlib import Path

import numpy as np
import pandas as pd
from charset_normalizer import from_bytes

SEPARATORS = ";\t,| "
MAX_TITLE_ROWS = 100
_THOUSANDS = r"[-+]?[1-9]\d{0,2}([.,]\d{3})+"


def read_cells(path: Path, known_column: str) -> pd.DataFrame:
    """The cells as text, indexed by line. The header is the first row that names `known_column`.

    That row also shows the separator, and anything above it is a title.
    """
    decoded = from_bytes(path.read_bytes()).best()
    if decoded is None:
        raise ValueError(f"{path} is not a text file. Save it as CSV.")
    text = str(decoded).removeprefix("\ufeff")
    try:
        headers = [found for separator in SEPARATORS if (found := _header(text, separator, known_column))]
        if not headers:
            raise ValueError(f"{path} has no header with a column {known_column!r} beside others.")
        # A title may hold the name too, but only the true header is as wide as the rows below it.
        _, separator, header_line, names = max(headers, key=lambda header: header[0])
        rows = {line: cells for line, cells in _rows(text, separator) if line > header_line}
    except csv.Error as error:
        raise ValueError(f"{path} cannot be read as a table: {error}.") from error
    for line, cells in rows.items():
        if len(cells) > len(names):
            raise ValueError(f"{path}, line {line}: {len(cells)} cells, but the header names {len(names)}.")
    padded = [cells + [""] * (len(names) - len(cells)) for cells in rows.values()]
    frame = pd.DataFrame(padded, list(rows), names, dtype=str)
    if "" in names and frame[[""]].ne("").any(axis=None):
        raise ValueError(f"{path}, line {header_line}: column {names.index('') + 1} has values but no name.")
    frame.attrs["separator"] = separator
    return frame.drop(columns="", errors="ignore")


def find_column(cells: pd.DataFrame, name: str) -> str:
    """The column of that name, in any letter case."""
    exact = [column for column in cells.columns if column == name]
    matches = exact or [column for column in cells.columns if _folded(column) == _folded(name)]
    if len(matches) != 1:
        raise ValueError(f"{len(matches)} columns are named {name!r}. The columns are {list(cells.columns)}.")
    return matches[0]


def as_numbers(cells: pd.DataFrame, decimal: str | None = None) -> pd.DataFrame:
    """Every cell as a number. The decimal mark, unless given, is the one that the cells show."""
    if cells.empty:
        raise ValueError("The table has no rows, or no columns to use.")
    decimal = decimal or _decimal_mark(
        pd.Series(cells.to_numpy().ravel(), dtype=str), cells.attrs["separator"]
    )
    # Swapped, so that a stray point among decimal commas is refused, and not misread.
    marks = str.maketrans(",.", ".,") if decimal == "," else {}
    numbers = cells.map(lambda cell: _number(cell.translate(marks)))
    if not (is_number := np.isfinite(numbers.to_numpy(float))).all():
        row, column = np.argwhere(~is_number)[0]
        place = f"Line {cells.index[row]}, column {cells.columns[column]!r}"
        raise ValueError(f"{place}: {cells.iat[row, column]!r} is not a number.")
    return numbers


def _rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Rows that hold anything, by line number, without the empty cells at their end."""
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    for row in reader:
        cells = [cell.strip() for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield reader.line_num, cells


def _header(text: str, separator: str, known_column: str) -> tuple[bool, str, int, list[str]] | None:
    """Whether the header is as wide as the next row, then its separator, line and names."""
    found = [
        (len(cells) == len(following), separator, line, cells)
        for (line, cells), (_, following) in pairwise(
            [*islice(_rows(text, separator), MAX_TITLE_ROWS), (0, [])]
        )
        if len(cells) > 1 and _folded(known_column) in map(_folded, cells)
    ]
    return max(found, key=lambda header: header[0], default=None)


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().strip()


def _decimal_mark(cells: pd.Series, separator: str) -> str:
    marked = {mark: cells[cells.str.contains(mark, regex=False)] for mark in ".,"}
    mark = max(marked, key=lambda each: len(marked[each]))
    # Semicolons are the habit of those who write a thousand as 1.000.
    if (
        (mark == "," or separator == ";")
        and len(marked[mark])
        and marked[mark].str.fullmatch(_THOUSANDS).all()
    ):
        raise ValueError(
            f"{marked[mark].iloc[0]!r} could have a decimal mark or a thousands mark. Set decimal."
        )
    return mark


def _number(cell: str) -> float:
    try:
        return float(cell.replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return np.nan

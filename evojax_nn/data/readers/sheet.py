"""A file's cells as they were written, whatever its format, with the lines that they came from."""

import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from evojax_nn.data.coding import listed

MAX_BYTES = 2**30
MAX_CELLS = 50_000_000
MAX_COLUMNS = 10_000
MAX_PROBLEMS = 20
UNCOMPUTED = "#UNCOMPUTED"  # The text of a workbook's formula that has no saved result.


@dataclass(frozen=True)
class Format:
    """What the user says about a file. None leaves it to the reader, and header row 0 means no header."""

    encoding: str | None = None
    header_row: int | None = None
    decimal: str | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"--decimal must be . or , and not {self.decimal!r}.")


@dataclass(frozen=True)
class Sheet:
    """Columns of text, or of numbers where the file has types. A column without a name has the name "".

    Attributes:
        source: The file, as messages name it.
        lines: Where each row begins in the file, counted from 1.
        separator: That of a text file. A file without one has rows, not lines.
        decimal: The decimal mark, if the user gave it or the columns that were read show it.
        is_plain_utf8: Whether a text file is UTF-8 without a byte-order mark.
        notes: What was guessed or left out, for the user to read.
        problems: What must be corrected. They are collected, so that one run reports them all.
        values: The columns that have been read, by position, each as floats or as a pandas categorical.
        unreadable: The columns that hold neither numbers nor text, by position, with what they do hold.
            Their cells are empty here.
        index_names: The columns that were a data frame's index when it was saved.
    """

    source: str
    names: tuple[str, ...]
    columns: tuple[pa.ChunkedArray, ...]
    lines: np.ndarray
    separator: str | None = None
    decimal: str | None = None
    is_plain_utf8: bool = True
    notes: tuple[str, ...] = ()
    problems: tuple[str, ...] = ()
    values: Mapping[int, Any] = field(default_factory=dict)
    unreadable: Mapping[int, str] = field(default_factory=dict)
    index_names: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.lines)

    def name(self, column: int) -> str:
        return self.names[column] or f"column {column + 1}"

    def matches(self, name: str) -> list[int]:
        """The columns of that name, or else of that name in another letter case."""
        columns = range(len(self.names))
        exact = [column for column in columns if self.name(column) == name]
        return exact or [column for column in columns if name_key(self.name(column)) == name_key(name)]

    def find(self, name: str) -> int:
        found = self.matches(name)
        if not found:
            raise self.missing_columns_error([name])
        if len(found) > 1:
            raise ValueError(f"{self.source} has {len(found)} columns named {name!r}. Rename them.")
        return found[0]

    def missing_columns_error(self, wanted: list[str]) -> ValueError:
        present = listed([self.name(column) for column in range(len(self.names))])
        remedy = "--header-row" if self.is_plain_utf8 else "--header-row or --encoding"
        return ValueError(
            f"{self.source} has no column {listed(wanted)}. It has {present}. "
            f"If those are not its names, pass {remedy}."
        )

    @property
    def row_word(self) -> str:
        return "line" if self.separator else "row"

    def place(self, row: int) -> str:
        return f"{self.source}, {self.row_word} {self.lines[row]}"

    def about_cell(self, row: int, column: int, message: str) -> str:
        return f"{self.place(row)}, column {self.name(column)!r}: {message}"

    def with_notes(self, *notes: str) -> "Sheet":
        return replace(self, notes=self.notes + notes)

    def with_problems(self, *problems: str) -> "Sheet":
        return replace(self, problems=self.problems + problems)

    def without(self, is_dropped: np.ndarray, *notes: str) -> "Sheet":
        if not is_dropped.any():
            return self
        columns = tuple(cells.filter(~is_dropped) for cells in self.columns)
        values = {column: each[~is_dropped] for column, each in self.values.items()}
        return replace(self, columns=columns, values=values, lines=self.lines[~is_dropped]).with_notes(*notes)

    def raise_problems(self) -> None:
        """Raise one error that has a line for each problem, if there are any."""
        if len(self.problems) == 1:
            raise ValueError(self.problems[0])
        if self.problems:
            cut = f" The first {MAX_PROBLEMS} follow." if len(self.problems) > MAX_PROBLEMS else ""
            heading = f"{self.source} has {len(self.problems):,} problems.{cut}"
            raise ValueError("\n- ".join([heading, *self.problems[:MAX_PROBLEMS]]))


def name_key(name: str) -> str:
    """What makes two spellings one name. `numpy.savetxt` puts a # before the first."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().removeprefix("#").split())


def check_size(source: str, n_rows: int = 0, n_columns: int = 0, n_bytes: int = 0) -> None:
    """Call this before the memory is spent."""
    limits = [
        (n_bytes, MAX_BYTES, "bytes, unpacked"),
        (n_columns, MAX_COLUMNS, "columns"),
        (n_rows * n_columns, MAX_CELLS, "cells"),
    ]
    for size, limit, unit in limits:
        if size > limit:
            raise ValueError(
                f"{source} has more than {limit:,} {unit}, which is the limit for a file. "
                "Take a part of it, or read it in Python."
            )

"""A file's cells as they were written, whatever its format, with the lines that they came from."""

import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from evojax_nn.data.cells import BadCell

MAX_BYTES = 2**30
MAX_CELLS = 50_000_000
MAX_COLUMNS = 10_000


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
        decimal: The decimal mark, if the user gave it.
        is_plain: Whether a text file is UTF-8 without a byte-order mark.
        notes: What was guessed or left out, for the user to read.
    """

    source: str
    names: tuple[str, ...]
    columns: tuple[pa.ChunkedArray, ...]
    lines: np.ndarray
    separator: str | None = None
    decimal: str | None = None
    is_plain: bool = True
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.lines)

    def name(self, column: int) -> str:
        return self.names[column] or f"column {column + 1}"

    def matches(self, name: str) -> list[int]:
        """The columns of that name, or else of that name in another letter case."""
        columns = range(len(self.names))
        exact = [column for column in columns if self.name(column) == name]
        return exact or [column for column in columns if folded(self.name(column)) == folded(name)]

    def find(self, name: str) -> int:
        found = self.matches(name)
        if not found:
            raise self.lacking([name])
        if len(found) > 1:
            raise ValueError(f"{self.source} has {len(found)} columns named {name!r}. Rename them.")
        return found[0]

    def lacking(self, wanted: list[str]) -> ValueError:
        present = listed([self.name(column) for column in range(len(self.names))])
        remedy = "--header-row" if self.is_plain else "--header-row or --encoding"
        return ValueError(
            f"{self.source} has no column {listed(wanted)}. It has {present}. "
            f"If those are not its names, pass {remedy}."
        )

    def place(self, row: int) -> str:
        return f"{self.source}, {'line' if self.separator else 'row'} {self.lines[row]}"

    def fault(self, row: int, name: str, problem: str) -> ValueError:
        return ValueError(f"{self.place(row)}, column {name!r}: {problem}")

    @contextmanager
    def locating(self) -> Iterator[None]:
        """Turn the input check's row indices into the file's lines."""
        try:
            yield
        except BadCell as error:
            raise self.fault(error.row, str(error.column), f"{error.problem.rstrip(',')}.") from error

    def noting(self, *notes: str) -> "Sheet":
        return replace(self, notes=self.notes + notes)

    def without(self, is_dropped: np.ndarray, *notes: str) -> "Sheet":
        if not is_dropped.any():
            return self
        columns = tuple(cells.filter(~is_dropped) for cells in self.columns)
        return replace(self, columns=columns, lines=self.lines[~is_dropped]).noting(*notes)


def folded(name: str) -> str:
    """What makes two spellings one name. `numpy.savetxt` puts a # before the first."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().removeprefix("#").split())


def listed(names: list[str], most: int = 30) -> str:
    shown = ", ".join(repr(name[:60]) for name in names[:most])
    return shown + (f" and {len(names) - most:,} more" if len(names) > most else "")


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

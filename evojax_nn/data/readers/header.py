"""Which of a file's first rows names the columns."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import islice
from statistics import fmean, median
from typing import NamedTuple

from evojax_nn.data.numbers import is_number
from evojax_nn.data.readers.sheet import name_key

MAX_TITLE_ROWS = 100
BODY_ROWS = 20
# A line number, and the cells there.
Row = tuple[int, Sequence[str]]


class Header(NamedTuple):
    """The first fields are in order of weight, so the greatest of several candidates is the likeliest."""

    n_known: int  # How many of the names that the caller expects it holds.
    splits: bool  # Whether it and the rows below have several cells.
    has_names: bool
    width_similarity: float  # Of its width to that of the rows below, from 0 to 1.
    line: int
    names: tuple[str, ...]
    n_titles: int  # The rows above it that are not empty.

    @property
    def rank(self) -> tuple[int, bool, bool, float]:
        return self[:4]

    def notes(self, source: str) -> tuple[str, ...]:
        above = f"{self.n_titles} row{'s' * (self.n_titles > 1)}"
        return (f"Skipped {above} of {source}, above the names in row {self.line}.",) * bool(self.n_titles)


def find_header(rows: Iterable[Row], known: Collection[str], line: int | None) -> Header | None:
    """The best candidate, or the one at `line`. Anything above it is a title."""
    filled = ((at, cells) for at, row in rows if (cells := _trimmed(row)) and at >= (line or 0))
    head = list(islice(filled, MAX_TITLE_ROWS + BODY_ROWS))
    if line == 0 and head:
        head.insert(0, (0, ("",) * max(len(cells) for _, cells in head)))
    wanted, widths = set(map(name_key, known)), [len(cells) for _, cells in head]
    row_counts = Counter(name for _, cells in head for name in wanted.intersection(map(name_key, cells)))
    candidates = [
        _candidate(at, cells, index, widths[index + 1 : index + 1 + BODY_ROWS], row_counts)
        for index, (at, cells) in enumerate(head[:MAX_TITLE_ROWS])
        if line in (None, at)
    ]
    return max(candidates, key=lambda header: header.rank, default=None)


def checked(header: Header | None, source: str, line: int | None) -> Header:
    if header is None:
        raise ValueError(f"{source} has nothing in row {line}." if line else f"{source} is empty.")
    if line is None and not header.n_known and not header.has_names:
        raise ValueError(
            f"{source} seems to have no row of column names. Pass --header-row 0 to number its columns "
            "from 1, or give the header's row."
        )
    return header


def _trimmed(row: Sequence[str]) -> tuple[str, ...]:
    """Without spaces around the cells, or empty cells at the end."""
    cells = [cell.strip() for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return tuple(cells)


def _candidate(
    line: int, names: tuple[str, ...], n_titles: int, below: list[int], row_counts: Counter[str]
) -> Header:
    """`row_counts` counts the rows that hold each known name."""
    width, numbers = len(names), list(filter(is_number, names))
    held = row_counts.keys() & map(name_key, names)
    # A row of data must not pass for the header by holding a 3, which may mean the third column, or a class.
    positions = map(str, range(1, width + 1))
    known = [
        name for name in held.difference(positions) if not (numbers and n_titles and row_counts[name] > 1)
    ]
    # But pandas names columns 0, 1, 2.
    are_indices = not n_titles and len(set(filter(str.isdigit, numbers))) == len(numbers)
    has_names = not numbers or (are_indices and not held.isdisjoint(numbers))
    # A title may hold a known name too, but the rows below it do not split where it does.
    splits = width > 1 and median(below or [width]) > 1
    n_known = len(known) if splits or width == 1 else 0
    width_similarity = fmean([min(width, other) / max(width, other) for other in below] or [0])
    return Header(n_known, splits, has_names, round(width_similarity, 1), line, names, n_titles)

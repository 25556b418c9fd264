"""The one parser of numbers in text, for files and for Python calls.

It reads a decimal point or comma, thousands marks, and a percent or currency sign.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

OTHER_MARK = {".": ",", ",": "."}
_SPACERS = " '\N{RIGHT SINGLE QUOTATION MARK}\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"
_SIGN = "[-+\N{MINUS SIGN}]?"
_NUMBER = {
    mark: rf"^{_SIGN}(([1-9]\d{{0,2}}([{other}{_SPACERS}]\d{{3}})+|\d+)([{mark}]\d*)?|[{mark}]\d+)"
    rf"([eE]{_SIGN}\d+|[dD][-+]\d+)?$"  # Fortran writes 1.0D+03.
    for mark, other in OTHER_MARK.items()
}
ANY_NUMBER = "|".join(_NUMBER.values())
_EITHER_WAY = rf"^{_SIGN}[1-9]\d{{0,2}}[.,]\d{{3}}$"
_BELOW_A_THOUSAND = rf"^{_SIGN}\d{{1,3}}$"
_MISSING = rf"(?i)^(|n[./]?a\.?|null|none|\?|-+|\.|{_SIGN}(nan|inf|infinity)|#(n/a|[a-z/0]+[!?]))$"
SAMPLE_ROWS = 2000


def is_number(cell: str) -> bool:
    return re.match(ANY_NUMBER, cell) is not None


def is_text(cells: pa.ChunkedArray) -> bool:
    return bool(pa.types.is_string(cells.type))


def texts_of(cells: Sequence[Any]) -> pa.ChunkedArray:
    """Python's strings and bytes as an Arrow column. Every other cell becomes null."""
    decoded = (cell.decode(errors="replace") if isinstance(cell, bytes) else cell for cell in cells)
    encoded = [cell.encode(errors="replace") if isinstance(cell, str) else None for cell in decoded]
    return pa.chunked_array([encoded], pa.string())


def as_text(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.utf8_trim_whitespace(cells.cast(pa.string()).fill_null(""))


def is_blank(cells: pa.ChunkedArray) -> np.ndarray:
    return np.asarray(
        pc.or_(pc.equal(cells, ""), pc.utf8_is_space(cells)) if is_text(cells) else cells.is_null()
    )


def is_missing(texts: pa.ChunkedArray) -> np.ndarray:
    """In a column of numbers. Among categories, "NA" and "none" are values like any other."""
    return _match(texts, _MISSING)


def are_numbers(texts: pa.ChunkedArray) -> np.ndarray:
    """With either decimal mark."""
    return _match(_without_symbols(as_text(texts))[0], ANY_NUMBER)


class MarkUsage:
    """What a column's first cells with a point or a comma say about its decimal mark.

    Attributes:
        decimal: The mark that most of them need, if any does.
        ambiguous: Otherwise a cell such as 1.234, if there is one, which either mark would read.
        may_assume_point: Whether that cell has a point, and nothing in the column suggests thousands.
            A number such as 950 beside 1.200 does suggest them.

    `has_true_numbers` says that some cells were numbers in the file, and have been written out with points.
    Those never end in a zero, so only a cell that does is then in doubt beside 950.
    """

    def __init__(self, cells: pa.ChunkedArray, has_true_numbers: bool = False) -> None:
        marked = as_text(_first_marked(cells))
        sample = _without_symbols(marked)[0]
        reads = {mark: _match(sample, pattern) for mark, pattern in _NUMBER.items()}
        needs = {mark: (reads[mark] & ~reads[other]).sum() for mark, other in OTHER_MARK.items()}
        self.decimal = max(needs, key=needs.__getitem__) if any(needs.values()) else None
        either = marked.filter(_match(sample, _EITHER_WAY))
        self.ambiguous = str(either[0]) if len(either) and not self.decimal else None
        self.may_assume_point = "." in (self.ambiguous or "") and not (
            (not has_true_numbers or _match(either, r"0\D*$").any())
            and _match(_without_symbols(as_text(cells))[0], _BELOW_A_THOUSAND).any()
        )


def parse(cells: pa.ChunkedArray, mark: str, is_sure: bool) -> np.ndarray:
    """NaN where a cell is no number. `is_sure` says that the mark is the user's word, not a guess."""
    if pa.types.is_decimal(cells.type):  # Arrow's direct cast can miss the nearest float.
        return _cast(cells.cast(pa.string()), ".")
    if not is_text(cells):
        return np.asarray(cells.cast(pa.float64(), safe=False))
    with suppress(pa.ArrowInvalid):
        _cast(cells[:SAMPLE_ROWS], mark)  # A cast that fails is slow, so let it fail on a few.
        return _cast(cells, mark)
    texts, divisor = _without_symbols(as_text(cells))
    is_valid = _match(texts, _NUMBER[mark])
    if not is_sure:
        is_valid &= ~_stray_marks(texts, mark)
    digits = pc.if_else(is_valid, texts, None)
    for old, new in {
        f"[{OTHER_MARK[mark]}{_SPACERS}]": "",
        ",": ".",
        "\N{MINUS SIGN}": "-",
        "[dD]": "e",
    }.items():
        digits = pc.replace_substring_regex(digits, old, new)
    return np.asarray(digits.cast(pa.float64())) / divisor


def _cast(cells: pa.ChunkedArray, mark: str) -> np.ndarray:
    if mark == ",":
        cells = pa.chunked_array(map(_with_marks_swapped, cells.chunks), cells.type)
    return np.asarray(cells.cast(pa.float64()))


def _with_marks_swapped(cells: pa.StringArray) -> pa.StringArray:
    """All of the bytes at once, which is several times as fast as a replacement in each cell."""
    validity, offsets, text = cells.buffers()
    swapped = pa.py_buffer(text.to_pybytes().translate(bytes.maketrans(b".,", b",.")))
    return pa.Array.from_buffers(cells.type, len(cells), [validity, offsets, swapped], offset=cells.offset)


def _stray_marks(texts: pa.ChunkedArray, mark: str) -> np.ndarray:
    """1.234 among 5,6 and 7,8 is as likely a slip as a thousand, unless a cell such as 1.234,5 shows that."""
    has_mark, has_other = (np.asarray(pc.match_substring(texts, each)) for each in (mark, OTHER_MARK[mark]))
    return has_other & (has_mark.any() and not (has_mark & has_other).any())


def _without_symbols(texts: pa.ChunkedArray) -> tuple[pa.ChunkedArray, int]:
    """The numbers alone, and what to divide them by.

    A currency sign is dropped if the column has no other. 25% is 0.25, as in a workbook, but only if the
    whole column is written so.
    """
    if len(signs := pc.extract_regex(texts[:SAMPLE_ROWS], r"(?P<sign>\p{Sc})").drop_null()):
        sign = f"[{signs[0]['sign']}]"
        texts = pc.replace_substring_regex(texts, rf"^({_SIGN}){sign}[{_SPACERS}]?({_SIGN}\.?\d)", r"\1\2")
        return pc.replace_substring_regex(texts, rf"(\d)[{_SPACERS}]?{sign}$", r"\1"), 1
    has_sign = np.asarray(pc.ends_with(texts, "%"))
    if has_sign.any() and (has_sign | is_missing(texts)).all():
        return pc.replace_substring_regex(texts, rf"[{_SPACERS}]?%$", ""), 100
    return texts, 1


def _first_marked(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    if is_text(cells):
        for part in (cells[:SAMPLE_ROWS], cells):
            marked = part.filter(pc.or_(pc.match_substring(part, "."), pc.match_substring(part, ",")))
            if len(marked):
                return marked[:SAMPLE_ROWS]
    return cells[:0]


def _match(texts: pa.ChunkedArray, pattern: str) -> np.ndarray:
    return np.asarray(pc.match_substring_regex(texts, pattern), bool)

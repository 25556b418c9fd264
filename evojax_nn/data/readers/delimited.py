"""Delimited text, as people and spreadsheets save it."""

import codecs
import csv
import io
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from charset_normalizer import from_bytes

from evojax_nn.data.numbers import is_blank
from evojax_nn.data.readers.header import BODY_ROWS, Header, Row, checked, find_header
from evojax_nn.data.readers.sheet import Format, Sheet, check_size

SEPARATORS = ",\t;| "
# What Windows writes, the likeliest first.
CODE_PAGES = ["cp1252", "cp1250", "cp1251", "cp932", "cp949", "gb18030", "cp950"]
_HEAD_BYTES = 2**21


def read_delimited(data: bytes, source: str, known: Collection[str], given: Format) -> Sheet:
    """The header is the row, and the separator, that best show the `known` names."""
    text, encoding = _decoded(data, source, known, given.encoding)
    is_plain_utf8 = codecs.lookup(encoding).name == "utf-8" and not data.startswith(codecs.BOM_UTF8)
    data = (data if is_plain_utf8 else text.removeprefix("\ufeff").encode()).replace(b"\0", b"")
    del text
    data = re.sub(rb"\r(?!\n)", b"\n", data) if b"\r" in data else data  # So that every line ends in \n.
    head = data[:_HEAD_BYTES].decode(errors="ignore").replace("\r", "")  # It may end inside a character.
    found = {
        each: header
        for each in SEPARATORS
        if (header := find_header(_rows(head, each), known, given.header_row))
    }
    separator = max(found, key=lambda each: found[each].rank, default=",")
    header = checked(found.get(separator), source, given.header_row)
    columns, lines = _body(data, head, separator, header, source)
    width = len(header.names)
    sheet = Sheet(source, header.names, columns[:width], lines, separator, given.decimal, is_plain_utf8)
    _check_widths(sheet, columns[width:])
    if given.encoding is None and not encoding.startswith("utf"):
        sheet = sheet.with_notes(f"Read {source} as {encoding}. If letters look wrong, pass --encoding.")
    return sheet.with_notes(*header.notes(source), *_merged_row_notes(sheet))


def _decoded(data: bytes, source: str, known: Collection[str], encoding: str | None) -> tuple[str, str]:
    """The text, and its encoding: the one given, or Unicode, or the code page that spells `known` names."""
    if encoding is not None:
        try:
            return data.decode(encoding), encoding
        except (LookupError, UnicodeError) as error:
            raise ValueError(f"{source} cannot be read with --encoding {encoding}: {error}.") from error
    head = data[:_HEAD_BYTES]
    page = max(CODE_PAGES, key=lambda each: sum(name.encode(each, "namereplace") in head for name in known))
    # A table has too few letters to be scored as prose, which takes °C for Korean. So none are sampled.
    match = from_bytes(data, steps=1, chunk_size=0, cp_isolation=["utf_8", "utf_16", "utf_32", page]).best()
    if match is None:
        raise ValueError(f"{source} is not text, xlsx or Parquet. If it is text, pass --encoding.")
    return str(match), match.encoding


def _rows(text: str, separator: str) -> Iterator[Row]:
    if separator == " ":
        text = re.sub(r"(?m)^# ", "", text.replace("\t", " "))
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    line = 1
    with suppress(csv.Error):  # With the wrong separator, a line can be one cell of more than csv's limit.
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1


def _body(
    data: bytes, head: str, separator: str, header: Header, source: str
) -> tuple[tuple[pa.ChunkedArray, ...], np.ndarray]:
    """The cells below the header, with spare columns for those beyond it, and each row's line."""
    rows = (row for row in _rows(head, separator) if row[0] > header.line)
    first_rows = list(islice(rows, BODY_ROWS))
    if not first_rows:
        raise ValueError(f"{source} has no rows below its header.")
    first_line = first_rows[0][0]
    body = io.BytesIO(data)
    for _ in range(first_line - 1):
        body.readline()
    n_lines = data.count(b"\n") + (not data.endswith(b"\n")) - (first_line - 1)
    check_size(source, n_lines, len(header.names))
    width = 1 + max(len(header.names), *(len(cells) for _, cells in first_rows))
    check_size(source, n_lines // 2, width - 2)  # Spare columns take memory too.
    try:
        frame = pd.read_csv(
            body,
            names=list(map(str, range(width))),
            sep=r"\s+" if separator == " " else separator,
            dtype=pd.ArrowDtype(pa.string()),
            na_filter=False,
            skipinitialspace=True,
            skip_blank_lines=False,
        )
    except pd.errors.ParserError as error:
        raise _parser_error(str(error), source, first_line, len(header.names)) from error
    columns = tuple(pa.table(frame).columns)
    lines = first_line + np.arange(len(frame))
    if len(frame) < n_lines:  # Quoted cells span lines.
        breaks = np.sum([pc.count_substring(cells, "\n") for cells in columns], axis=0)
        lines += np.cumsum(breaks) - breaks
    return columns, lines


def _parser_error(message: str, source: str, first_line: int, width: int) -> ValueError:
    """pandas counts lines from 1, but rows from 0."""
    if long := re.search(r"in line (\d+), saw", message):
        return _too_wide(f"{source}, line {first_line + int(long[1]) - 1}", width)
    if unclosed := re.search(r"inside string starting at row (\d+)", message):
        return ValueError(f"{source}, line {first_line + int(unclosed[1])}: a quote is never closed.")
    return ValueError(f"{source} cannot be read as a table: {message.strip()}")


def _check_widths(sheet: Sheet, beyond: tuple[pa.ChunkedArray, ...]) -> None:
    """A row of another width may have its cells under the wrong names."""
    is_long = ~np.all([is_blank(cells) for cells in beyond], axis=0)
    if is_long.any():
        raise _too_wide(sheet.place(int(is_long.argmax())), len(sheet.names))
    if sheet.separator != " ":
        return
    if (is_short := is_blank(sheet.columns[-1]) & ~is_blank(sheet.columns[0])).any():
        raise ValueError(
            f"{sheet.place(int(is_short.argmax()))}: fewer cells than the header's {len(sheet.names)}. "
            "Between spaces, write NaN for a missing cell, and quote names that hold spaces."
        )


def _merged_row_notes(sheet: Sheet) -> Iterator[str]:
    """Two stray quotes, such as ditto marks, make one cell of the rows between them."""
    # The last row's length does not show in the lines, so it is always looked at.
    rows = np.append(np.flatnonzero(np.diff(sheet.lines) > 1), len(sheet) - 1)
    for cells in sheet.columns:
        texts = cells[-1:] if len(rows) == 1 else cells.take(rows)
        breaks, marks = (np.asarray(pc.count_substring(texts, each)) for each in ("\n", sheet.separator))
        if (is_rows := (breaks > 0) & (marks >= breaks * (len(sheet.names) - 1))).any():
            place = sheet.place(rows[is_rows.argmax()])
            yield f"{place}: quotes make one cell of lines that look like rows. If so, remove the quotes."
            return


def _too_wide(place: str, width: int) -> ValueError:
    return ValueError(
        f"{place}: more cells than the header's {width}. Quote cells that hold the separator, name every "
        "column, or pass --header-row."
    )

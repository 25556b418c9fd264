"""Excel workbooks. Rows are read one by one, so that a huge sheet is refused before it fills the memory."""

import io
import warnings
import zipfile
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime, time
from itertools import zip_longest
from typing import Any

import numpy as np
import openpyxl
import pyarrow as pa

from evojax_nn.data.coding import listed
from evojax_nn.data.readers.header import Header, Row, checked, find_header
from evojax_nn.data.readers.sheet import UNCOMPUTED, Format, Sheet, check_size, name_key
from evojax_nn.data.readers.worksheet_xml import Markup, read_markup

# Each cell's address is in the XML, so real workbooks shrink by a factor of 30 at most.
MAX_PACKING = 100
MAX_ROWS = 2**20  # Excel's own limit.


def read_workbook(data: bytes, source: str, known: Collection[str], given: Format) -> Sheet:
    """The visible sheet that best shows the `known` names. A formula gives its last computed value."""
    with warnings.catch_warnings(action="ignore"):  # Of styles and extensions, which do not matter here.
        worksheets = _worksheets(data, source, given.sheet)
        found = {
            worksheet: header
            for worksheet in worksheets
            if (header := find_header(_rows(worksheet, source, given), known, given.header_row))
        }
        worksheet = max(found, key=lambda each: found[each].rank, default=None)
        header = checked(found.get(worksheet), source, given.header_row)
        ties = [each.title for each in found if found[each].rank[:3] == header.rank[:3]]
        if len(ties) > 1 and (header.n_known or not known or given.header_row == 0):
            raise ValueError(f"{source} has the table's columns in {listed(ties)}. Choose with --sheet.")
        rows = {line: cells for line, cells in _rows(worksheet, source, given) if line > header.line}
    try:
        markup = read_markup(data, worksheet)
    except Exception as error:
        raise _damaged(source, error) from error
    return _sheet(rows, header, markup, source, given)


def _worksheets(data: bytes, source: str, title: str | None) -> list[Any]:
    try:
        unpacked = sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(data)).infolist())
    except Exception as error:
        raise _damaged(source, error) from error
    check_size(source, n_bytes=unpacked)
    if unpacked > MAX_PACKING * len(data):
        raise ValueError(
            f"{source} unpacks to more than {MAX_PACKING} times its size, which is the limit for a workbook. "
            "Save it as CSV."
        )
    try:
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)
    except Exception as error:  # Damage surfaces from zipfile, zlib, the XML parser and openpyxl.
        raise _damaged(source, error) from error
    if title is None:
        return [worksheet for worksheet in book.worksheets if worksheet.sheet_state == "visible"]
    if not (
        worksheets := [
            worksheet for worksheet in book.worksheets if name_key(worksheet.title) == name_key(title)
        ]
    ):
        raise ValueError(f"{source} has no sheet {title!r}. It has {listed(book.sheetnames)}.")
    return worksheets


def _rows(worksheet: Any, source: str, given: Format) -> Iterator[Row]:
    worksheet.reset_dimensions()  # Some programs write wrong ones, which would cut the table short.
    n_rows = width = n_characters = n_seen = 0
    for line, values in enumerate(_values(worksheet, source), 1):
        if line > MAX_ROWS:
            raise _damaged(source, f"it has more than {MAX_ROWS:,} rows")
        # Formatting alone can stretch a row to the sheet's edge, and such cells cost time too.
        check_size(source, n_seen := n_seen + len(values), 1)
        last = max((index + 1 for index, value in enumerate(values) if value is not None), default=0)
        if cells := [_text(value, given.decimal or ".") for value in values[:last]]:
            n_rows, width, n_characters = n_rows + 1, max(width, last), n_characters + sum(map(len, cells))
            check_size(source, n_rows, width, n_characters)
            yield line, cells


def _values(worksheet: Any, source: str) -> Iterator[tuple[Any, ...]]:
    try:
        yield from worksheet.values
    except Exception as error:
        raise _damaged(source, error) from error


def _text(value: Any, decimal: str) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", decimal)
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    return "" if value is None else str(value)


def _sheet(
    rows: dict[int, Sequence[str]], header: Header, markup: Markup, source: str, given: Format
) -> Sheet:
    width = max(
        [len(header.names), *map(len, rows.values()), *(1 + column for _, column in markup.uncomputed)]
    )
    check_size(source, len(rows.keys() | {line for line, _ in markup.uncomputed}), width)
    for line, column in markup.uncomputed:
        if line > header.line:
            cells = [*rows.get(line, ()), *[""] * (column - len(rows.get(line, ())))]
            rows[line] = [*cells[:column], UNCOMPUTED, *cells[column + 1 :]]
    lines = sorted(rows)
    columns = list(zip_longest(header.names, *map(rows.__getitem__, lines), fillvalue=""))
    names = tuple(column[0] for column in columns)
    texts = tuple(pa.chunked_array([column[1:]], pa.string()) for column in columns)
    sheet = Sheet(
        source, names, texts, np.array(lines, int), decimal=given.decimal, notes=header.notes(source)
    )
    return sheet.with_notes(*_hidden_notes(sheet, markup))


def _hidden_notes(sheet: Sheet, markup: Markup) -> Iterator[str]:
    """A filter hides rows without removing them, so the user may not expect them to count."""
    if (is_hidden := np.isin(sheet.lines, markup.hidden_rows)).any():
        yield (
            f"Rows that are hidden or filtered out are read too: {is_hidden.sum():,} of {len(sheet):,}. "
            f"The first is {sheet.place(int(is_hidden.argmax()))}. To leave them out, delete them."
        )
    spans = markup.hidden_columns
    if names := [name for at, name in enumerate(sheet.names) if name and any(at in span for span in spans)]:
        yield f"The hidden columns of {sheet.source} are read too: {listed(names)}."


def _damaged(source: str, cause: object) -> ValueError:
    return ValueError(f"{source} is not an xlsx workbook, or is damaged: {cause}.")

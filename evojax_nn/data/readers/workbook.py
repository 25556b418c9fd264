"""Excel workbooks. Rows are read one by one, so that a huge sheet is refused before it fills the memory."""

import io
import warnings
import zipfile
from collections.abc import Collection, Iterator
from datetime import datetime, time
from itertools import zip_longest
from typing import Any

import numpy as np
import openpyxl
import pyarrow as pa

from evojax_nn.data.readers.header import Header, Row, checked, find_header
from evojax_nn.data.readers.sheet import Format, Sheet, check_size, folded, listed

# Each cell's address is in the XML, so real workbooks shrink by a factor of 30 at most.
MAX_PACKING = 100
MAX_ROWS = 2**20  # Excel's own limit.


def read_workbook(data: bytes, source: str, known: Collection[str], given: Format) -> Sheet:
    """The visible sheet that best shows the `known` names. A formula gives its last computed value."""
    with warnings.catch_warnings(action="ignore"):  # Of styles and extensions, which do not matter here.
        pages = _pages(data, source, given.sheet)
        found = {
            page: header
            for page in pages
            if (header := find_header(_rows(page, source, given), known, given.header_row))
        }
        page = max(found, key=lambda each: found[each].rank, default=None)
        header = checked(found.get(page), source, given.header_row)
        rivals = [each.title for each in found if found[each].rank[:3] == header.rank[:3]]
        if len(rivals) > 1 and (header.n_known or not known or given.header_row == 0):
            raise ValueError(f"{source} has the table's columns in {listed(rivals)}. Choose with --sheet.")
        return _sheet(_rows(page, source, given), header, source, given)


def _pages(data: bytes, source: str, title: str | None) -> list[Any]:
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
        return [page for page in book.worksheets if page.sheet_state == "visible"]
    if not (pages := [page for page in book.worksheets if folded(page.title) == folded(title)]):
        raise ValueError(f"{source} has no sheet {title!r}. It has {listed(book.sheetnames)}.")
    return pages


def _rows(page: Any, source: str, given: Format) -> Iterator[Row]:
    page.reset_dimensions()  # Some programs write wrong ones, which would cut the table short.
    n_rows = width = n_characters = n_seen = 0
    for line, values in enumerate(_values(page, source), 1):
        if line > MAX_ROWS:
            raise _damaged(source, f"it has more than {MAX_ROWS:,} rows")
        # Formatting alone can stretch a row to the sheet's edge, and such cells cost time too.
        check_size(source, n_seen := n_seen + len(values), 1)
        last = max((index + 1 for index, value in enumerate(values) if value is not None), default=0)
        if cells := [_text(value, given.decimal or ".") for value in values[:last]]:
            n_rows, width, n_characters = n_rows + 1, max(width, last), n_characters + sum(map(len, cells))
            check_size(source, n_rows, width, n_characters)
            yield line, cells


def _values(page: Any, source: str) -> Iterator[tuple[Any, ...]]:
    try:
        yield from page.values
    except Exception as error:
        raise _damaged(source, error) from error


def _text(value: Any, decimal: str) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", decimal)
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    return "" if value is None else str(value)


def _sheet(rows: Iterator[Row], header: Header, source: str, given: Format) -> Sheet:
    body = {line: cells for line, cells in rows if line > header.line}
    columns = list(zip_longest(header.names, *body.values(), fillvalue=""))
    names = tuple(column[0] for column in columns)
    cells = tuple(pa.chunked_array([column[1:]], pa.string()) for column in columns)
    return Sheet(
        source, names, cells, np.array(list(body), int), decimal=given.decimal, notes=header.notes(source)
    )


def _damaged(source: str, cause: object) -> ValueError:
    return ValueError(f"{source} is not an xlsx workbook, or is damaged: {cause}.")

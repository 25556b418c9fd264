"""Any table file, by what it holds and not by its suffix."""

from collections.abc import Collection
from pathlib import Path

import numpy as np

from evojax_nn.data.numbers import are_numbers, as_text, is_blank, is_missing, is_number
from evojax_nn.data.readers.header import BODY_ROWS
from evojax_nn.data.readers.sheet import MAX_BYTES, Format, Sheet, check_size


def read_sheet(path: Path, known: Collection[str], given: Format) -> Sheet:
    """The table's cells, without empty rows or a row of units. `known` names help to find the header."""
    source = str(path)
    check_size(source, n_bytes=(size := path.stat().st_size))
    with path.open("rb") as file:
        data = file.read(size or MAX_BYTES + 1)  # A pipe has no size.
    check_size(source, n_bytes=len(data))
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise ValueError(f"{source} is an old xls workbook, or has a password. Save it as plain xlsx or CSV.")
    if data.startswith(b"PK\x03\x04"):
        from evojax_nn.data.readers.workbook import read_workbook as read
    elif data.startswith(b"PAR1\x15"):
        from evojax_nn.data.readers.parquet import read_parquet as read
    else:
        from evojax_nn.data.readers.delimited import read_delimited as read
    sheet = _without_units(_without_empty_rows(read(data, source, known, given)))
    if not len(sheet):
        raise ValueError(f"{source} has no rows below its header.")
    return sheet


def _without_empty_rows(sheet: Sheet) -> Sheet:
    is_empty = np.ones(len(sheet), bool)
    for cells in sheet.columns:
        if is_empty.any():
            is_empty &= is_blank(cells)
    return sheet.without(is_empty)


def _without_units(sheet: Sheet) -> Sheet:
    """Units are a first row with no number, above two or more columns of numbers. One would be a bad cell."""
    if len(sheet) < 2 or any(is_number(str(cells[0]).strip()) for cells in sheet.columns):
        return sheet
    heads = [as_text(cells[: 1 + BODY_ROWS]) for cells in sheet.columns]
    numeric = [head for head in heads if are_numbers(head[1:]).mean() > 0.5]
    are_dashes = all(str(head[0]) in ("-", "") for head in heads)  # As written for quantities without a unit.
    if len(numeric) < 2 or (all(is_missing(head[:1])[0] for head in numeric) and not are_dashes):
        return sheet
    first = np.arange(len(sheet)) == 0
    return sheet.without(first, f"Skipped {sheet.place(0)}, which holds units.")

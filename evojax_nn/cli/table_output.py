"""A table that was read, with new columns, as delimited text in the style that it came in."""

import csv
import io
import sys
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evojax_nn.core.outputs import replacing
from evojax_nn.data.coding import printable
from evojax_nn.data.numbers import ANY_NUMBER
from evojax_nn.data.readers.sheet import Sheet, name_key

_BLOCK_CELLS = 2**18
# What a spreadsheet would run. A lone sign or a row of dashes, which stand for a missing value, it would not.
_FORMULA = r"^\s*(=|[-+@]+[^-+@])"


def write_table(sheet: Sheet, added: Mapping[str, np.ndarray], rows: np.ndarray, path: Path | None) -> None:
    """Write UTF-8, to standard output if there is no path. The `added` values go in the given `rows`."""
    sheet, decimal = for_output(sheet), decimal_mark(sheet)
    names = list(sheet.names if any(sheet.names) else map(sheet.name, range(len(sheet.names))))
    for name in added:
        names.append(_unused(name, names))
    sources = np.full(len(sheet), -1)
    sources[rows] = np.arange(len(rows))
    indices = pa.array(sources, mask=sources < 0)
    columns = [
        *sheet.columns,
        *(_with_mark(pa.array(each).take(indices), decimal) for each in added.values()),
    ]
    blocks = _blocks(names, columns, _separator(sheet, decimal, path), path is None and sys.stdout.isatty())
    if path is None:
        sys.stdout.buffer.writelines(blocks)
        sys.stdout.buffer.flush()
        return
    with replacing(path) as file:
        if (
            not sheet.is_plain_utf8
        ):  # The input is from Windows, where Excel needs this mark to take it for UTF-8.
            file.write("\ufeff".encode())
        file.writelines(blocks)


def for_output(sheet: Sheet) -> Sheet:
    """The sheet without its unreadable columns, and with the output's decimal mark in its typed numbers."""
    kept = [column for column in range(len(sheet.names)) if column not in sheet.unreadable]
    columns = tuple(_with_mark(sheet.columns[column], decimal_mark(sheet)) for column in kept)
    names = tuple(sheet.names[column] for column in kept)
    return replace(sheet, names=names, columns=columns, values={}, unreadable={})


def decimal_mark(sheet: Sheet) -> str:
    return sheet.decimal or ("," if sheet.separator == ";" else ".")


def _separator(sheet: Sheet, decimal: str, path: Path | None) -> str:
    suffix = path.suffix.lower() if path else ""
    if suffix == ".tsv" or (sheet.separator == "\t" and suffix != ".csv"):
        return "\t"
    return ";" if sheet.separator == ";" or (decimal == "," and sheet.separator != ",") else ","


def _unused(name: str, names: list[str]) -> str:
    taken = set(map(name_key, names))
    candidates = (f"{name}_{number}" if number > 1 else name for number in count(1))
    return next(candidate for candidate in candidates if name_key(candidate) not in taken)


def _with_mark(cells: pa.Array, decimal: str) -> pa.Array:
    if decimal == "." or not (pa.types.is_floating(cells.type) or pa.types.is_decimal(cells.type)):
        return cells
    return pc.replace_substring(cells.cast(pa.string()), ".", decimal)


def _blocks(names: list[str], columns: list[pa.Array], separator: str, is_terminal: bool) -> Iterator[bytes]:
    def lines(block: list[pa.Array]) -> bytes:
        text, cells = io.StringIO(), [as_written(each) for each in block]
        if is_terminal:
            cells = [list(map(printable, each)) for each in cells]
        csv.writer(text, delimiter=separator, lineterminator="\n").writerows(zip(*cells, strict=True))
        return text.getvalue().encode()

    yield lines([pa.array([name]) for name in names])
    size = _BLOCK_CELLS // len(columns)
    for first in range(0, len(columns[0]), size):
        yield lines([cells[first : first + size] for cells in columns])


def as_written(cells: pa.Array) -> list[str]:
    return _escaped(cells.cast(pa.string()).fill_null(""))


def _escaped(cells: pa.Array) -> list[str]:
    """An apostrophe makes a spreadsheet show a cell as text. Signed numbers need none."""
    # Before Python 3.13, csv leaves a lone carriage return unquoted, and what follows it starts a new row.
    cells = pc.replace_substring(pc.replace_substring(cells, "\r\n", "\n"), "\r", "\n")
    is_formula = pc.match_substring_regex(cells, _FORMULA)
    if pc.any(is_formula).as_py():
        is_number = pc.match_substring_regex(pc.utf8_trim(cells, " %"), f"{ANY_NUMBER}|^[-+](?i:inf)$")
        cells = pc.if_else(
            pc.and_not(is_formula, is_number), pc.binary_join_element_wise("'", cells, ""), cells
        )
    return list(cells.to_pylist())

"""Which file new predictions or suggestions may replace.

Delimited text has no room for a mark of ours, and people go on working in a table of predictions: they add
columns and rows, fill in what they then measured, and train on the result. So the cells decide.
"""

import csv
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from evojax_nn.cli.table_output import as_written, for_output
from evojax_nn.core.outputs import Kind
from evojax_nn.data.readers.sheet import Sheet, name_key

_SEPARATORS = ",;\t"
_ADDED = re.compile(r"(.*?)_(?:predicted|lower|upper|probability_.*)(?:_\d+)?", re.DOTALL)


def predictions_like(sheet: Sheet) -> Kind:
    """Predictions for a table with the columns of `sheet`, in which no one's own work would be lost."""
    name = f"just earlier predictions: it holds other columns, added rows or values that {sheet.source} lacks"
    return _table_kind(name, lambda rows: _is_replaceable(rows, for_output(sheet)))


def suggestions_like(sheet: Sheet, inputs: list[str]) -> Kind:
    """Experiments for a table with the columns of `sheet`, in which no result has been filled in."""
    sheet = for_output(sheet)
    others = [column for column in range(len(sheet.names)) if sheet.name(column) not in inputs]

    def is_blank(rows: Iterator[list[str]]) -> bool:
        return _has_names(next(rows, []), sheet) and all(
            len(row) == len(sheet.names) and not any(row[column] for column in others) for row in rows
        )

    return _table_kind("just earlier suggestions: it has other columns, or results were filled in", is_blank)


def _table_kind(name: str, is_one: Callable[[Iterator[list[str]]], bool]) -> Kind:
    def recognises(path: Path) -> bool:
        for separator in _SEPARATORS:
            with suppress(UnicodeError, csv.Error), path.open(encoding="utf-8-sig", newline="") as file:
                if is_one(filter(None, csv.reader(file, delimiter=separator))):
                    return True
        return False

    return Kind(name, recognises)


def _has_names(header: list[str], sheet: Sheet) -> bool:
    return len(header) == len(sheet.names) and all(
        _plain(name) in (_plain(sheet.names[column]), _plain(sheet.name(column)))
        for column, name in enumerate(header)
    )


def _is_replaceable(rows: Iterator[list[str]], sheet: Sheet) -> bool:
    header = [_plain(name) for name in next(rows, [])]
    n_own = len(sheet.names)
    own, added = header[:n_own], [found[1] for name in header[n_own:] if (found := _ADDED.fullmatch(name))]
    if not (added and n_own + len(added) == len(header) and _has_names(own, sheet)):
        return False
    columns = [as_written(cells) for cells in sheet.columns]
    # Measurements go in a target's column, and remarks in one that has room for them.
    filled_in = [column for column, name in enumerate(own) if name in added or "" in columns[column]]
    kept = set(zip(*columns, strict=True))

    def holds_work(row: list[str]) -> bool:
        if len(row) != len(header):
            return True
        was_added = not row[n_own]
        return (was_added or any(row[column] for column in filled_in)) and tuple(row[:n_own]) not in kept

    return not any(map(holds_work, rows))


def _plain(name: str) -> str:
    """Without the apostrophe that keeps a name from being run as a formula."""
    return name_key(name.lstrip("'"))

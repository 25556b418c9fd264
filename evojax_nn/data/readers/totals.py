"""Rows that sum up other rows. They would pass for data if their label is absent, or in an ignored column."""

import numpy as np
import pyarrow.compute as pc

from evojax_nn.data.numbers import as_text
from evojax_nn.data.readers.sheet import Sheet, name_key

_SUMMARIES = {"total", "totals", "grand total", "sum", "mean", "average", "summe", "gesamt", "mittelwert"}
# These count only beside one of the above, since Max is also a name.
_STATISTICS = {"min", "max", "minimum", "maximum", "median", "count", "n", "sd", "std", "stdev", "std dev"}
_SUBTOTAL = r"(?i)(sub-?total| total|zwischensumme):?$"
_MIN_SUMMED_ROWS = 4


def without_labelled_totals(sheet: Sheet) -> Sheet:
    """The last rows, if each has a label such as Total that no other row has, and their subtotals."""
    for cells in sheet.columns:
        first, labels = len(sheet), set[str]()
        while first > 1:
            label = name_key(text := str(cells[first - 1])).rstrip(":.")
            if label not in _SUMMARIES | _STATISTICS or cells.index(text).as_py() < first - 1:
                break
            first, labels = first - 1, labels | {label}
        if labels & _SUMMARIES:
            is_total = np.array(pc.match_substring_regex(as_text(cells), _SUBTOTAL), bool)
            is_total[first:] = True
            row, n_others = int(is_total.argmax()), is_total.sum() - 1
            note = f"Skipped {sheet.place(row)}, which is labelled {str(cells[row])!r}"
            return sheet.without(is_total, note + (f", and {n_others:,} more like it." if n_others else "."))
    return sheet


def without_sum(sheet: Sheet) -> Sheet:
    """A last row that is the sum of the others, to rounding, in two or more columns and in all of them."""
    last = len(sheet) - 1
    numbers = [each for each in sheet.values.values() if isinstance(each, np.ndarray)]
    if last < _MIN_SUMMED_ROWS or sum(each[last] != 0 for each in numbers) < 2:
        return sheet
    with np.errstate(over="ignore", invalid="ignore"):
        if not all(np.isclose(each[:last].sum(), each[last], rtol=1e-3, atol=0) for each in numbers):
            return sheet
    note = f"Skipped {sheet.place(last)}, which is the sum of the rows above."
    return sheet.without(np.arange(len(sheet)) == last, note)

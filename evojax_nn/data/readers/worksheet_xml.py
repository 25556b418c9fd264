"""What openpyxl's streaming reader does not report: hidden cells, and formulas that have no result."""

import io
import re
import zipfile
from collections import defaultdict
from typing import Any, NamedTuple

from openpyxl.utils import coordinate_to_tuple
from openpyxl.xml.constants import ARC_WORKBOOK, SHEET_MAIN_NS
from openpyxl.xml.functions import iterparse

_ROW, _COLUMN, _FORMULA, _VALUE = (f"{{{SHEET_MAIN_NS}}}{tag}" for tag in ("row", "col", "f", "v"))
_TRUE = ("1", "true")


class Markup(NamedTuple):
    """Rows count from 1, as in the workbook, and columns from 0."""

    hidden_rows: list[int]
    hidden_columns: list[range]
    uncomputed: list[tuple[int, int]]  # The row and the column of each such formula.


def read_markup(data: bytes, worksheet: Any) -> Markup:
    """A library that writes formulas cannot compute them. openpyxl saves no result, and XlsxWriter saves 0.

    A zero may be a true result. So it counts only if the workbook asks to be recalculated when it is opened,
    and no formula in that column has another result.
    """
    markup = Markup([], [], [])
    with worksheet._get_source() as file:  # openpyxl has no public way to a sheet's XML.
        xml = file.read()
    if not re.search(rb"""f>|f [^>]*/>|hidden=["'][1t]""", xml):  # Most sheets need no second pass.
        return markup
    zeros, computed, row = defaultdict(list), set(), 0
    for _, element in iterparse(io.BytesIO(xml)):
        if element.tag == _COLUMN and element.get("hidden") in _TRUE:
            markup.hidden_columns.append(range(int(element.get("min")) - 1, int(element.get("max"))))
        if element.tag != _ROW:
            continue
        row, column = int(float(element.get("r", row + 1))), -1
        if element.get("hidden") in _TRUE:
            markup.hidden_rows.append(row)
        for cell in element:
            column = coordinate_to_tuple(address)[1] - 1 if (address := cell.get("r")) else column + 1
            if cell.find(_FORMULA) is None:
                continue
            if (value := cell.findtext(_VALUE)) == "0":
                zeros[column].append((row, column))
            elif value or cell.get("t") in ("str", "inlineStr"):  # Empty text is a result too.
                computed.add(column)
            else:
                markup.uncomputed.append((row, column))
        element.clear()
    if _asks_for_recalculation(data):
        markup.uncomputed.extend(cell for column in zeros.keys() - computed for cell in zeros[column])
    return markup


def _asks_for_recalculation(data: bytes) -> bool:
    """openpyxl's own `fullCalcOnLoad` is true whenever the file does not mention it."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        xml = archive.read(ARC_WORKBOOK) if ARC_WORKBOOK in archive.namelist() else b""
    return re.search(rb"""fullCalcOnLoad=["'][1t]""", xml) is not None

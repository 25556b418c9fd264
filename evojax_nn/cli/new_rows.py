"""Rows that a user can append to a table, spelled so that the table is then still read as it was."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from evojax_nn.cli.table_output import decimal_mark
from evojax_nn.data.numbers import as_text
from evojax_nn.data.readers.sheet import Sheet


def with_new_rows(sheet: Sheet, rows: pd.DataFrame) -> Sheet:
    """The sheet's columns with only these rows. The cells of the columns that they lack are empty."""
    columns = tuple(pa.chunked_array([_cells(sheet, column, rows)]) for column in range(len(sheet.names)))
    return replace(sheet, columns=columns, lines=np.arange(len(rows)))


def _cells(sheet: Sheet, column: int, rows: pd.DataFrame) -> list[str]:
    if (values := rows.get(sheet.name(column))) is None:
        return [""] * len(rows)
    if isinstance(values.dtype, pd.CategoricalDtype):
        return list(map(str, values))
    # A column is read as percentages only if all of its cells have the sign.
    factor, sign = (100, "%") if str(as_text(sheet.columns[column][:1])[0]).endswith("%") else (1, "")
    # The mark in 1.234 could be taken for a thousands mark, and that in 1.2340 cannot.
    texts = (re.sub(r"^-?[1-9]\d{0,2}\.\d{3}$", r"\g<0>0", f"{factor * value:.15g}") for value in values)
    return [text.replace(".", decimal_mark(sheet)) + sign for text in texts]

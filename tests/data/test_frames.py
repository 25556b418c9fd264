"""Frames of every library, and rows that carry their labels, give the table that pandas gives."""

from datetime import date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from evojax_nn.data.coding import Coding
from evojax_nn.data.dataset import Dataset
from evojax_nn.data.table import as_groups, as_matching_table, as_table, as_targets

NUMBERS = {"a": [1.5, 2.5, 4.0], "b": [7, 8, 9]}
MIXED = NUMBERS | {"k": ["oak", "ash", "oak"], "d": [Decimal("2.037")] * 3}
LIBRARIES = [pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch]
ROWS = {
    "Series": lambda columns: [row for _, row in pd.DataFrame(columns).iterrows()],
    "dicts": lambda columns: pd.DataFrame(columns).to_dict("records"),
    "structured": lambda columns: pd.DataFrame(columns).to_records(index=False),
}


@pytest.mark.parametrize("form", [*LIBRARIES, *ROWS.values()])
@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        (NUMBERS, [[1.5, 7], [2.5, 8], [4, 9]]),
        (NUMBERS | {"k": ["oak", "ash", "oak"]}, [[1.5, 7, 1], [2.5, 8, 0], [4, 9, 1]]),
        (MIXED, [[1.5, 7, 1, 2.037], [2.5, 8, 0, 2.037], [4, 9, 1, 2.037]]),
    ],
)
def test_columns_are_named_and_matched_by_their_labels(form, columns, expected):
    table = as_table(form(columns), "X")
    assert (table.coding.names, table.values.tolist()) == (tuple(columns), expected)
    shuffled = {"until": [datetime(9999, 12, 31)] * 3} | dict(reversed(columns.items()))
    assert as_matching_table(form(shuffled), "X", table.coding).values.tolist() == expected
    with pytest.raises(ValueError, match=r"lacks the columns \['a'\]"):
        as_matching_table(form({name: columns[name] for name in list(columns)[1:]}), "X", table.coding)


def test_a_series_is_a_row_if_it_is_labelled_with_the_columns_names():
    coding = Coding(("a",), (None,))
    assert as_matching_table(pd.Series({"y": 1, "a": 2}), "X", coding).values.tolist() == [[2]]
    assert as_matching_table(pd.Series([1, 2]), "X", coding).values.tolist() == [[1], [2]]


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([date(2024, 1, 1), date(2024, 1, 2), date(2024, 1, 1)], "dates or times.* column 'c'"),
        ([timedelta(seconds=1), timedelta(days=2), timedelta(seconds=1)], "dates or times.* column 'c'"),
        ([1, None, 3], "missing value .* row 1, column 'c'"),
        (["p", None, "q"], "missing value .* row 1, column 'c'"),
        ([[1], [2], [3]], "collections in column 'c'"),
    ],
)
def test_a_column_that_cannot_be_used_is_named(library, cells, message):
    for others in ({}, NUMBERS):
        with pytest.raises(ValueError, match=message):
            as_table(library(others | {"c": cells}), "X")


def test_categorical_digits_stay_categories_and_only_inputs_keep_unseen_ones():
    cells = ["10", "2", "10"]
    pl.Series(["from another column"], dtype=pl.Categorical)
    for column in (pl.Series(cells, dtype=pl.Categorical), pa.array(cells).dictionary_encode()):
        assert as_table(column, "X").coding.levels == (("10", "2"),)
    for column in (
        pl.Series(cells, dtype=pl.Enum(["2", "3", "10"])),
        pd.Categorical(cells, ["2", "3", "10"]),
    ):
        assert as_table(column, "X").values.tolist() == [[1, 0, 0], [0, 1, 0], [1, 0, 0]]
        assert as_targets(column, None).coding.levels == (("10", "2"),)


def test_a_null_in_an_arrow_dictionary_is_missing():
    column = pa.chunked_array([pa.array(["p", None, "q"]).dictionary_encode()])
    with pytest.raises(ValueError, match=r"missing value .* row 1"):
        as_table(pa.table({"k": column}), "X")
    with pytest.raises(ValueError, match="missing label in row 1"):
        as_groups(column, 3)


def test_the_index_that_arrow_keeps_from_pandas_is_no_input():
    table = pa.table(pd.DataFrame(MIXED, index=[7, 2, 5]))
    assert as_table(table, "X").coding.names == tuple(MIXED)


def test_rows_of_a_library_without_an_index_are_paired_by_position():
    y = pd.Series([1.0, 2.0, 3.0], index=[2, 0, 1])
    data = Dataset.checked(as_table(pl.DataFrame(MIXED), "X"), as_targets(y, None))
    np.testing.assert_array_equal(data.targets.values[:, 0], [1, 2, 3])


@pytest.mark.parametrize(("name", "names"), [("wear", ("wear",)), ("", None)])
def test_a_polars_series_names_the_target_if_it_has_a_name(name, names):
    assert as_targets(pl.Series(name, [1.0, 2.0]), None).coding.names == names

"""Text in Python calls: what is a number, what is a category, and what is refused."""

import csv

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evojax_nn.data.coding import Coding
from evojax_nn.data.readers.roles import read_inputs
from evojax_nn.data.readers.sheet import Format
from evojax_nn.data.table import as_groups, as_matching_table, as_table, as_targets

FORMS = [list, np.array, pd.Series, lambda cells: pd.DataFrame({"c": cells})]
NUMERIC = Coding(("c",), (None,))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.5", "-2e3", "7"], [1.5, -2000, 7]),
        (["1.234", " 5.678"], [1.234, 5.678]),
        (["1,5", "1.200,25"], [1.5, 1200.25]),
        (["25%", "5 %"], [0.25, 0.05]),
        (["$20", "-$1,200.50", "$ .5"], [20, -1200.5, 0.5]),
        ([b"1.5", b"2"], [1.5, 2]),
    ],
)
def test_numbers_in_text_are_numbers(form, cells, expected):
    assert as_targets(form(cells), None).values[:, 0].tolist() == expected


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "cells",
    [
        ["1_11", "11_1"],
        ["2WD", "4WD"],
        ["1st", "2nd", "3rd"],
        ["2A", "2B", "3A"],
        ["1 low", "2 medium", "3 high"],
        ["<18", "18-65", ">65"],
        ["<=50K", ">50K"],
        ["$", "$$", "$$$"],
    ],
)
def test_codes_and_bands_are_categories(form, cells):
    assert as_table(form(cells * 2), "X").coding.levels == (tuple(sorted(cells)),)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["20 mm", "3cm", "1.5 m/s"], "'20 mm', a number with a unit or a limit, in row 0"),
        (["none", "36 months", "60 months"], "'36 months', a number with a unit or a limit, in row 1"),
        (["0.4", "<0.02", "<0.03"], "'<0.02', a number with a unit or a limit, in row 1"),
        (["<0.02", "< 0.03"], "'<0.02', a number with a unit or a limit"),
        (["USD 20", "R$ 30"], "'USD 20', a number with a unit"),
        (["950", "1.200"], "'1.200', which could have a decimal mark or a thousands mark, in row 1"),
        ([950, "1.200"], "'1.200', which could have a decimal mark"),
        (["1,200", "1,450"], "'1,200', which could have a decimal mark"),
        (["1", "2", "1_000"], "'1_000', not a number, in row 2"),
        (["unknown", "2024-01-31", "2024-02-29"], "dates or times, such as '2024-01-31'"),
        (["PT5M", "PT1H"], "dates or times"),
        (np.array([np.timedelta64(1, "ns"), np.timedelta64(2, "ns")], object), "nanoseconds"),
    ],
)
def test_quantities_are_never_taken_for_categories_or_classes(cells, message):
    with pytest.raises(ValueError, match=message):
        as_table([[0.5, cell] for cell in [*cells, *cells]], "X")
    with pytest.raises(ValueError, match=message):
        as_targets([*cells, *cells] if isinstance(cells, list) else cells, None)


def test_quantities_are_categories_if_the_user_says_so():
    cells = ["20 mm", "30 mm"]
    assert as_table(pd.Categorical(cells), "X").coding.levels == (("20 mm", "30 mm"),)
    assert as_targets(cells, "classification").coding.levels == (("20 mm", "30 mm"),)


@settings(deadline=None, max_examples=150, derandomize=True)
@given(
    st.lists(
        st.from_regex(r"[-$]?[0-9]{1,4}([.,_ ][0-9]{1,3})?(e1|%)?", fullmatch=True), min_size=1, max_size=3
    )
)
def test_a_call_and_a_file_read_the_same_numbers_or_both_refuse(tmp_path_factory, cells):
    path = tmp_path_factory.getbasetemp() / "cells.csv"
    with path.open("w", newline="") as file:
        csv.writer(file, quoting=csv.QUOTE_ALL).writerows([("c", "k"), *((cell, "7") for cell in cells)])

    def read(source):
        try:
            return as_matching_table(source(), "X", NUMERIC).values.tolist()
        except ValueError:
            return None

    assert read(lambda: cells) == read(lambda: read_inputs(path, NUMERIC, Format())[1])


@pytest.mark.parametrize("form", [*FORMS, pd.Categorical])
@pytest.mark.parametrize(
    ("cells", "levels"),
    [
        (["yes", "no", "yes", "yes "], ("no", "yes")),
        (["yes\xa0", "no", "yes", "yes\xa0"], ("no", "yes\xa0")),
        (["a  b", "A", "a b", "a\xa0b"], ("A", "a b")),
    ],
)
def test_spellings_that_differ_in_spaces_are_one_class_under_the_commonest(form, cells, levels):
    targets = as_targets(form(cells), None)
    assert (targets.coding.levels, targets.values[:, 0].tolist()) == ((levels,), [1, 0, 1, 1])


def test_groups_that_differ_in_spaces_are_one():
    assert as_groups(["rig 1", "rig 2", "rig\xa01 ", 7], 4).tolist() == [0, 1, 0, 2]


def test_an_unknown_category_is_named_beside_the_known_ones():
    with pytest.raises(ValueError, match=r"'€20', a category .* row 1.* are '\$20', 'free'\.$"):
        as_matching_table(["free", "€20"], "X", Coding(None, (("$20", "free"),)))

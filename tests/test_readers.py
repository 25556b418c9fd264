import numpy as np
import pytest

from evojax_nn.readers.delimited import as_numbers, find_column, read_cells

CLEAN = "x,speed,y\n1.5,-2,3e-2\n0.25,1000,7\n"


def read(tmp_path, text, encoding="utf-8", decimal=None):
    (tmp_path / "t.csv").write_bytes(text.encode(encoding))
    cells = read_cells(tmp_path / "t.csv", "y")
    return as_numbers(cells, decimal), find_column(cells, "y")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8"),
        (CLEAN.replace("\n", "\r\n"), "utf-8-sig"),
        (CLEAN.replace(",", "\t"), "utf-16"),
        (CLEAN.replace(",", ";").replace(".", ","), "cp1252"),
        (CLEAN.replace(",", "   "), "utf-8"),
        (CLEAN.replace(",", " , ").upper(), "utf-8"),
        ("Values of y against x\n\n" + CLEAN.replace("\n", ",\n,,,\n"), "utf-8"),
    ],
)
def test_files_as_people_save_them_give_the_clean_result(text, encoding, tmp_path):
    numbers, target = read(tmp_path, text, encoding)
    np.testing.assert_array_equal(numbers, [[1.5, -2, 0.03], [0.25, 1000, 7]])
    assert target == numbers.columns[2]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,z\n1,2\n", "no header with a column 'y'"),
        ("x,y\n", "no rows"),
        ("x,y\nmm,kg\n1,2\n", "Line 2, column 'x': 'mm'"),
        ("x,y\n1,2\n\n3,\n", "Line 4, column 'y': ''"),
        ("x,y\n1,2\n1,5,2\n", "line 3: 3 cells"),
        (",x,y\n0,1,2\n", "column 1 has values but no name"),
        ("x;y\n1,234;2\n", "decimal mark or a thousands mark"),
        ("x;y\n1.200;2\n", "decimal mark or a thousands mark"),
        ("x;y\n1,5;2,5\n1.234;2\n", "'1.234' is not a number"),
        ("y,y\n1,2\n", "2 columns are named 'y'"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(text, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, text)


def test_the_decimal_mark_can_be_given(tmp_path):
    assert read(tmp_path, "x;y\n1,234;2\n", decimal=",")[0].x.tolist() == [1.234]

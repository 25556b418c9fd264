import csv
import io
import re
import zipfile
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from evojax_nn.data.cells import BadCell
from evojax_nn.data.coding import Coding
from evojax_nn.data.readers import parquet, sheet
from evojax_nn.data.readers.files import read_sheet
from evojax_nn.data.readers.roles import Roles, read_inputs, read_training
from evojax_nn.data.readers.sheet import Format
from evojax_nn.data.table import as_matching_table, as_table

CLEAN = "x,Länge,kind,y\n1.5,-2,grün,3e-2\n0.25,1000,oak,7\n4,1250.5,oak,8\n"
ROWS = [[1.5, -2, "grün", 0.03], [0.25, 1000, "oak", 7], [4, 1250.5, "oak", 8]]
NAMES = ["x", "Länge", "kind", "y"]
FAR_OFF = pa.array([datetime(9999, 12, 31, 23, 59)], pa.timestamp("us", "Asia/Seoul"))
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "table"


def read(path, content=None, target="y", task=None, drop_missing=False, **options):
    if content is not None:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    roles = {
        name: options.pop(name) for name in ("ignore", "categorical", "group", "weight") if name in options
    }
    return read_training(path, Roles([target], **roles), task, Format(**options), drop_missing)


def rows_of(data):
    return data.X.assign(target=data.y).to_numpy().tolist()


def workbook(**pages):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, rows in pages.items():
        page = book.create_sheet(title)
        for row in rows:
            page.append(row)
    book.save(file)
    return file.getvalue()


def repacked(data, change):
    """The workbook, with its first sheet's XML changed."""
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if name.endswith("sheet1.xml") else old.read(name))
    return file.getvalue()


def with_formulas(results, is_saved_by_excel=False):
    """As XlsxWriter writes them. Unless it is told a formula's result, it stores 0."""
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        book.calc_on_load = not is_saved_by_excel
        page = book.add_worksheet()
        page.write_row(0, 0, ["x", "y"])
        for row, result in enumerate(results, 1):
            page.write(row, 0, row)
            page.write_formula(row, 1, f"=2*A{row + 1}-2", value=result)
    return file.getvalue()


def with_hidden(rows=(), columns=()):
    book, file = openpyxl.load_workbook(io.BytesIO(workbook(a=[NAMES, *ROWS]))), io.BytesIO()
    for row in rows:
        book.active.row_dimensions[row].hidden = True
    for column in columns:
        book.active.column_dimensions[column].hidden = True
    book.save(file)
    return file.getvalue()


def parquet_of(table, **options):
    file = io.BytesIO()
    pq.write_table(pa.table(table), file, **options)
    return file.getvalue()


SAME_TABLE = {
    "clean": CLEAN,
    "BOM and CRLF": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "CR": CLEAN.replace("\n", "\r"),
    "CR CR LF": CLEAN.replace("\n", "\r\r\n"),
    "UTF-32": CLEAN.encode("utf-32"),
    "UTF-16 tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "German Excel": GERMAN.encode("cp1252"),
    "thousands points": GERMAN.replace("1000", "1.000").replace("1250", "1.250"),
    "thousands spaces": GERMAN.replace("1000", "1\xa0000").replace("1250", "1 250"),
    "thousands commas": CLEAN.replace("1000", '"1,000"').replace("1250.5", '"1,250.5"'),
    "aligned": "  " + CLEAN.replace(",", " \t  ").replace("\n", "  \n  "),
    "numpy.savetxt": "# " + CLEAN.replace(",", " "),
    "spaces and capitals": CLEAN.replace(",", " , ").replace("y", "Y"),
    "quotes after spaces": '"' + CLEAN.strip().replace(",", '", "').replace("\n", '"\n"') + '"',
    "title and empty rows": "Values of y against x\n\n" + CLEAN.replace("\n", ",\n,,,\n \n"),
    "details above": "sep=;\nTarget;y;;\nSaved;31.01.2024;;\n" + GERMAN,
    "groups above": "In,,,Out\n" + CLEAN,
    "units": CLEAN.replace("y\n", "y\nm/s,-,,N\n"),
    "no units": CLEAN.replace("y\n", "y\n-,-,,-\n"),
    "totals": CLEAN + "5.75,2248.5,Total,15.03\n",
    "subtotals": CLEAN.replace("\n0.25", "\n1.5,-2,grün Total,0.03\n0.25")
    + "5.75,2248.5,Grand Total,15.03\n",
    "statistics": CLEAN + "0.25,-2,Min,0.03\n1.9,749.5,Mean:,5\n1.9,662.7,SD,4.3\n",
    "percent": CLEAN.replace("1.5,", "150%,").replace("0.25", "25 %").replace("\n4", "\n400%"),
    "other spellings": CLEAN.replace(",-2", ",\N{MINUS SIGN}2.").replace("1000", "1.0D+03"),
    "pandas's index": pd.DataFrame(ROWS, columns=NAMES).to_csv(),
    "xlsx": workbook(notes=[["About y"], ["None"]], data=[[], *([None, *row] for row in [NAMES, *ROWS])]),
    "xlsx, text and units": workbook(a=[NAMES, ["m", "mm", None, "N"], *([*map(str, row)] for row in ROWS)]),
    "xlsx, wrong size": repacked(workbook(a=[NAMES, *ROWS]), lambda xml: xml.replace(b"A1:D4", b"A1:B2")),
    "Parquet": pd.DataFrame(ROWS, [7, 2, 5], NAMES).astype({"x": "float32", "kind": "category"}).to_parquet(),
}


@pytest.mark.parametrize("form", SAME_TABLE)
def test_files_as_people_save_them_give_the_clean_result(form, path):
    data = read(path, SAME_TABLE[form])
    assert rows_of(data) == ROWS
    assert list(data.X)[1:] == ["Länge", "kind"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("x,y\n", "no rows"),
        ("y\n1\n", "no column left"),
        ("Title with y\nx,z\n1,2\n", "no column 'y'. It has 'x', 'z'"),
        ("max y,z\n1,2\n", "It has 'max y', 'z'"),
        ("1,2\n3,4\n", "--header-row 0"),
        ("x,k\n1,y\n2,n\n3,y\n", "no column 'y'. It has 'x', 'k'"),
        ("x y\r\n1 2\r\n\r\n3 4 \r\n5 x\r\n", "line 5, column 'y'"),
        ("x,y\n1,2\n\n3,\n", "line 4, column 'y': the cell is empty.*--drop-missing"),
        ('x,k,y\n1,"a\n\nb",2\n3,c,inf\n', "line 5, column 'y': 'inf'"),
        ("x,y\n1,2\n#DIV/0!,3\n", "line 3, column 'x': '#DIV/0!' is a missing"),
        ("x,y\n0,2\nl,3\n0,4\n", "line 3, column 'x': 'l' is not a number"),
        ("x,y\n" + "0,1\n" * 30 + "O,1\no,2\n", "line 32, column 'x': 'O' is not a number"),
        ("k,y\na,oops\nb,2\na,3\n", "line 2, column 'y': 'oops'"),
        ("k,x,y\na,-,-\nb,2,3\na,3,4\n", "line 2, column 'x': '-' is a missing"),
        ("x,y\n1,yes\n2,no\n3,Yes\n4,no\n", "line 4, column 'y': 'Yes' and 'yes' differ only in case"),
        ("k,y\ntin,1\ntin.,2\n", "line 3, column 'k': 'tin' and 'tin.' look like one category"),
        ("k,y\nt,1\n\N{FULLWIDTH LATIN SMALL LETTER T},2\n", "line 3, column 'k': .* look like one category"),
        ("x,y\n5%,2\n7,3\n", "line 2, column 'x': '5%'"),
        ("x,y\n1,2\n1,5,2\n", "line 3: more cells"),
        ("t\nx,y\n" + "1,2\n" * 50 + "1,5,2,5,7\n", "line 53: more cells"),
        ("x,y\n" + "1,2\n" * 2**18 + "1,5,2,5,7\n", "line 262146: more cells"),
        ('x,y\n1,2\n"3,4\n5,6\n', "line 3: a quote"),
        ("x z y\n1 2 3\n4 5\n6 7 8\n", "line 3: fewer cells"),
        ("x,,y\n0,1,2\n", "column 2 has values but no name"),
        (",x,y\n0.5,1,2\n", "column 1 has values but no name"),
        ("x,z,y\n1,,2\n2,,3\n", "no values in column 'z'"),
        ("x;y\n1,234;2\n", "line 2, column 'x': '1,234' could have a decimal mark or a thousands"),
        ("x;y\n1.200;2\n", "decimal mark or a thousands mark"),
        ("x;y\n1,5;2,5\n1.234;2\n", "'1.234' is not a number.*--decimal"),
        *(
            (f"x{gap}y\n950{gap}1\n1.200{gap}2\n", "line 3, column 'x': '1.200' could have.*--decimal")
            for gap in ",\t;| "
        ),
        (workbook(a=[["x", "y"], [950, 1], ["1.200", 2]]), "row 3, column 'x': '1.200' could have"),
        ("x,y\n$950,1\n$1.200,2\n", r"line 3, column 'x': '\$1.200' could have"),
        ("x,y\n1,$20\n2,€30\n3,€40\n", "line 2, column 'y': '\\$20', a number with a unit"),
        ("x,y\n$20,1\n$30,2\nfree,3\n", "line 4, column 'x': 'free' is not a number"),
        ("x,y\n20 mm,1\n30 mm,2\n", "line 2, column 'x': '20 mm', a number with a unit.*--categorical 'x'"),
        ("x,y\n0.4,1\n<0.02,2\n<0.03,3\n", "line 3, column 'x': '<0.02', a number with a unit or a limit"),
        ("x,y\n1h 30min,1\n2h 5min,2\n", "dates or times, such as '1h 30min'"),
        (with_formulas([0, 0]), "row 2, column 'y': the formula was never computed.*recalculate"),
        (workbook(a=[["x", "y"], [1, 2], ["=A2+1", "=B2"]]), "row 3, column 'x': the formula was never"),
        (parquet_of({"x": [1], "y": [b"\xff"]}), "binary data in column 'y'"),
        (parquet_of({"t": FAR_OFF, "y": [2]}), "column 't'.*--ignore 't'"),
        ("y,y\n1,2\n", "2 columns named 'y'"),
        ("x,x,y\n1,2,3\n", "2 columns named 'x'"),
        ("d,n,y\n" + "".join(f"2024-01-1{i},N{i},{i}\n" for i in range(9)), "--ignore 'd' --ignore 'n'"),
        ("x,y\n" + "".join(f"{i},N{i}\n" for i in range(9)), "cannot be the target"),
        (np.random.default_rng(0).bytes(999), "not text"),
        (b"\xd0\xcf\x11\xe0", "old xls"),
        (workbook(a=[NAMES, *ROWS])[:-99], "damaged"),
        (repacked(workbook(a=[NAMES, *ROWS]), lambda xml: xml[:-300]), "damaged"),
        (workbook(a=[NAMES, *ROWS], b=[NAMES, *ROWS]), "'a', 'b'. Choose with --sheet"),
        (workbook(a=[["x", "y"], [1, 2], [], ["#N/A", 3]]), "row 4, column 'x': '#N/A'"),
        (workbook(a=[["x", "y"], [1.234, "2,5"]]), "'1.234' could have"),
        (workbook(a=[["d", "y"], [date(2024, 1, 31), 2]]), "dates or times, such as '2024-01-31'"),
        (parquet_of({"x": [1, None], "y": [1, 2]}), "row 2, column 'x': the cell is empty"),
        (parquet_of({"x": [1, 2], "y": [1, 2]})[:-9], "damaged"),
        (parquet_of(pa.table({"x": [1], "y": [1]})[:0]), "no rows"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "binary",
)
def test_what_is_wrong_or_ambiguous_is_named(content, message, path):
    with pytest.raises(ValueError, match=message):
        read(path, content)


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("x;y\n1,234;2\n", {"decimal": ","}, [[1.234, 2]]),
        ("x;y\n1,234;2\n", {"decimal": "."}, [[1234, 2]]),
        ("x;y\n1,234;2,5\n", {}, [[1.234, 2.5]]),
        ("x;y\n1.234;2,5\n", {}, [[1234, 2.5]]),
        ("x,y\n1.234,2\n", {}, [[1.234, 2]]),
        (workbook(a=[["x", "y"], [1.234, "2,5"]]), {"decimal": ","}, [[1.234, 2.5]]),
        (workbook(a=[["x", "y"], [1, 2]], b=[["x", "y"], [3, 4]]), {"sheet": "B"}, [[3, 4]]),
        ("x,y\n1,2\n\nx,y\n3,4\n", {"header_row": 4}, [[3, 4]]),
        (" 1 2\n 3 4\n", {"header_row": 0, "target": "1"}, [[2, 1], [4, 3]]),
        ("k,y\nΩ,2\n".encode("cp1253"), {"encoding": "cp1253"}, [["Ω", 2]]),
        ("k,두께\n강철,2\n".encode("cp949"), {"target": "두께"}, [["강철", 2]]),
        ("k,y\n5 °C año,2\n".encode("cp1252"), {}, [["5 °C año", 2]]),
        ("k,y\n°C,2\n".encode("cp1252"), {}, [["°C", 2]]),  # These bytes are valid cp949 too.
        ("k,Длина\n1 лёд,2\n".encode("cp1251"), {"target": "Длина"}, [["1 лёд", 2]]),
        ("a,b,c\n5,6,7\n1,2,3\n7,8,9\n", {"target": "3"}, [[5, 6, 7], [1, 2, 3], [7, 8, 9]]),
        ("2,0,1\n5,6,7\n", {"target": "2"}, [[6, 7, 5]]),
        ("Sales\nx,2019,2020\n5,6,7\n", {"target": "2020"}, [[5, 6, 7]]),
        ("n,x,y\nAda,1,2\nMax,3,4\n", {"ignore": ["n"]}, [[1, 2], [3, 4]]),
        ("x,y\n" + "1,2\n" * 4 + "4,8\n", {}, [[1, 2]] * 4),
        ("x,y\n" + "1,2\n" * 4 + "4,9\n", {}, [[1, 2]] * 4 + [[4, 9]]),
        ("k,y\nNA,1\nnone,2\nEU,3\n", {}, [["NA", 1], ["none", 2], ["EU", 3]]),
        ("k,y\n007,1\n7,2\nA,3\n", {"categorical": ["K"]}, [["007", 1], ["7", 2], ["A", 3]]),
        ("k,y\nAa,1\nAA,2\n", {"categorical": ["1"]}, [["Aa", 1], ["AA", 2]]),
        ('x,a,b,"c,d",y\n1,0,0,0,2\n', {"ignore": ["a,b", "c,d"]}, [[1, 2]]),
        ("x,n,n,y\n1,a,b,2\n", {"ignore": ["n"]}, [[1, 2]]),
        ("x,k,y\nn/a,a,3\n4,,5\n6,b,inf\n" + "1,a,2\n" * 3, {"drop_missing": True}, [[1, "a", 2]] * 3),
        ('x,y\n1,$30\n2,"-$1,200.50"\n3,40\n', {}, [[1, 30], [2, -1200.5], [3, 40]]),
        ("x;y\n1;2,50\xa0€\n2;1.200,00 €\n", {}, [[1, 2.5], [2, 1200]]),
        ("x\ty\n950\t1\n1.200\t2\n", {"decimal": ","}, [[950, 1], [1200, 2]]),
        ("x\ty\n950\t1,5\n1.200\t2\n", {}, [[950, 1.5], [1200, 2]]),
        ("x\ty\n950\t1.5\n1.200\t2\n", {}, [[950, 1.5], [1.2, 2]]),
        (workbook(a=[["x", "y"], [950, 1], [1.234, 2]]), {}, [[950, 1], [1.234, 2]]),
        ("k,y\n20 mm,1\n30 mm,2\n", {"categorical": ["k"]}, [["20 mm", 1], ["30 mm", 2]]),
        ("k,y\n1_11,1\n11_1,2\n", {}, [["1_11", 1], ["11_1", 2]]),
        (parquet_of({"x": [Decimal("2.037")], "y": [1]}), {"decimal": ","}, [[2.037, 1]]),
        (parquet_of({"b": [b"\xff"], "l": [[1]], "x": [1], "y": [2]}), {"ignore": ["b", "2"]}, [[1, 2]]),
        (parquet_of({"t": FAR_OFF, "x": [1], "y": [2]}), {"ignore": ["t"]}, [[1, 2]]),
        (with_formulas([0, 2]), {}, [[1, 0], [2, 2]]),
        (with_formulas([0, 0], is_saved_by_excel=True), {}, [[1, 0], [2, 0]]),
        (workbook(a=[["x", "f", "y"], [1, "=A2", 2]]), {"ignore": ["f"]}, [[1, 2]]),
        (workbook(a=[["k", "y"], ["a", 1], ["b", 2], ["Total", "=SUM(B2:B3)"]]), {}, [["a", 1], ["b", 2]]),
        (parquet_of({"x": [Decimal("1.125")], "list": [[1]], "y": [2**60]}), {}, [[1.125, 2**60]]),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_options_and_neighbours_settle_what_a_cell_means(content, options, expected, path):
    assert rows_of(read(path, content, **options)) == expected


def test_groups_weights_and_classes_follow_the_rows_that_are_kept(path):
    text = "x,g,w,y\n1,A,2,10\n2,,1,9\n3,a,0,9\n4,b,1,10.0\n"
    data = read(path, text, task="classification", drop_missing=True, group="g", weight="w")
    assert (list(data.X), data.y.tolist(), data.sample_weight.tolist()) == (["x"], [10, 9, 10], [2, 0, 1])
    assert pd.factorize(data.groups)[0].tolist() == [0, 0, 1]
    assert data.sheet.lines.tolist() == [2, 4, 5]
    assert "Dropped 1 of 4 rows" in data.sheet.notes[0]


def test_dropping_rows_names_the_columns_and_stops_at_half(path):
    text = "a,b,k,y\n1,,gone,1\n,,p,2\n3,3,p,3\n4,4,q,4\n"
    data = read(path, text, drop_missing=True)
    assert data.sheet.notes == ("Dropped 2 of 4 rows, for missing values. Column 'b' lacks 2, 'a' lacks 1.",)
    assert as_table(data.X, "X").coding.levels == (None, None, ("p", "q"))
    with pytest.raises(ValueError, match=r"3 of 5 rows.*no more than half. Column 'b' lacks 3.*--ignore"):
        read(path, text + "5,,q,5\n", drop_missing=True)


def test_one_run_reports_every_problem(path):
    rows = [f"{i},{i},{i},,2024-01-1{i},{i % 2} kg,yes,1,{i}" for i in range(8)]
    rows[1:3] = ["oops,1,1,,2024-01-11,1 kg,Yes,1,1", "2?,,2,,2024-01-12,0 kg,no,-1,2"]
    with pytest.raises(ValueError) as raised:
        read(path, "\n".join(["a,b,,e,d,m,k,w,y", *rows]), weight="w")
    heading, *problems = str(raised.value).splitlines()
    expected = [
        "column 3 has values but no name",
        r"line 3, column 'a': 'oops' is not a number.*1 more like it \(line 4\)",
        "no values in column 'e'",
        "line 4, column 'b': the cell is empty",
        "line 2, column 'm': '0 kg'",
        "line 3, column 'k': 'Yes' and 'yes'",
        "--ignore 'd'",
        "line 4, column 'w': a weight is negative",
    ]
    assert heading.endswith("has 8 problems.")
    assert all(re.search(*pair) for pair in zip(expected, problems, strict=True))


def test_a_row_of_data_is_no_header_for_holding_a_columns_number(path):
    with pytest.raises(ValueError, match="--header-row 0"):
        read(path, "5.1,6,3\n1,2,3\n7,8,9\n", target="3")


@pytest.mark.parametrize(
    ("content", "note"),
    [
        (CLEAN, None),
        ("x,y\n" + "".join(f"{i},{i * i}\n" for i in range(12)), None),
        ('n,x,z,y\n"a,\nb",1,2,3\n', None),
        ("Trial 4\n\n" + CLEAN, "Skipped 1 row of .*, above the names in row 3"),
        ("x,z,y\n" + "".join(f"{i},0.5,{i * i}\n" for i in range(12)), "identifier.*--ignore 'x'"),
        ("x,PartID,y\n1,73,2\n5,19,4\n", "identifier.*--ignore 'PartID'"),
        ("zip,y\n10115,1\n01067,2\n", "'01067' looks like a code.*--categorical 'zip'"),
        ('n,x,y\nbolt,1,2\n",3,4\n",5,6\nnut,7,8\n', "line 3: quotes make one cell"),
        ('n,x,y\nbolt,1,2\n",3,4\n",5,6\n', "line 3: quotes make one cell"),
        ("x,y\n" + "1,2\n" * 4 + "4,8\n", "line 6, which is the sum"),
        (with_hidden(), None),
        (with_hidden(rows=[3, 4, 9]), "hidden or filtered out are read too: 2 of 3. The first is .*row 3"),
        (with_hidden(columns="B"), "hidden columns .* are read too: 'Länge'"),
        (parquet_of({"b": [b"\xff"], "x": [1], "y": [2]}), "Left out 'b', which holds binary data"),
        (pd.DataFrame(ROWS, columns=NAMES).set_index("x").to_parquet(), "'x' .* index.*--ignore 'x'"),
    ],
    ids=range(15),
)
def test_what_is_left_out_or_doubtful_gets_a_note(content, note, path):
    notes = read(path, content).sheet.notes
    assert len(notes) == bool(note)
    assert not note or re.search(note, notes[0])


WORDS = {"cp1252": "°Cµé€", "cp1251": "Длина", "cp949": "두께", "cp932": "温度ソ"}
WORDS |= dict.fromkeys(["utf-8", "utf-8-sig", "utf-16"], "°℃№é두✅")


@settings(deadline=None, max_examples=60, derandomize=True)
@given(st.sampled_from(",;\t|"), st.sampled_from(".,"), st.sampled_from(list(WORDS)), st.data())
def test_what_pythons_csv_module_writes_comes_back_exactly(tmp_path_factory, separator, mark, encoding, data):
    path, name = tmp_path_factory.getbasetemp() / "any.csv", WORDS[encoding]
    notes = st.text('ab ,;"\n=' + name, max_size=5)
    rows = data.draw(st.lists(st.tuples(notes, st.floats(allow_nan=False, allow_infinity=False)), min_size=1))
    with path.open("w", newline="", encoding=encoding) as file:
        cells = [(note, repr(number).replace(".", mark)) for note, number in rows]
        csv.writer(file, delimiter=separator, quoting=csv.QUOTE_ALL).writerows([("note", name), *cells])
    table, X = read_inputs(path, Coding((name,), (None,)), Format(decimal=mark))
    assert list(zip(table.columns[0].to_pylist(), X[name], strict=True)) == rows
    assert np.diff(table.lines).tolist() == [1 + note.count("\n") for note, _ in rows[:-1]]


@pytest.mark.parametrize(
    ("levels", "cells"),
    [
        (("01", "02", "A"), ["02", "1"]),
        (("1", "1.0", "A"), ["1.0", "1"]),
        ((1, 2, 3), ["2.0", "1"]),
        ((0.5, 1.5, 2.5), ["1,5", "0,5"]),
        ((False, True), ["TRUE", "false"]),
        (("FALSE", "TRUE"), ["True", "False"]),
        (("a b", "é", "z"), ["e\u0301", "a\xa0b"]),
    ],
)
def test_categories_match_however_a_spreadsheet_rewrote_them(levels, cells, path):
    path.write_text("other;K\n" + "".join(f"0;{cell}\n" for cell in cells), encoding="utf-8-sig")
    coding = Coding(("k",), (levels,))
    values = as_matching_table(read_inputs(path, coding, Format())[1], "X", coding).values
    assert values.tolist() == ([[1], [0]] if len(levels) == 2 else [[0, 1, 0], [1, 0, 0]])


def test_bad_cells_that_outnumber_a_flags_values_do_not_make_it_categories():
    with pytest.raises(BadCell, match="'x', not a number, in row 40"):
        as_table([0, 1] * 20 + ["x", "?", "n/a"], "X")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: repacked(workbook(a=[NAMES]), lambda xml: xml + b" " * 10**7), "100 times its size"),
        (
            lambda: repacked(
                workbook(a=[NAMES, *ROWS]), lambda xml: xml.replace(b'r="4"', b'r="9999999999"')
            ),
            "more than 1,048,576 rows",
        ),
        (lambda: workbook(a=[NAMES, [None] * 16_000 + [1]]), "10,000 columns"),
        (lambda: "y" + ",x" * 9_000 + "\n1,2" * 9_000, "50,000,000 cells"),
        (lambda: parquet_of({"y": pa.chunked_array([pa.nulls(10**6)] * 51)}), "50,000,000 cells"),
    ],
)
def test_a_small_file_that_stands_for_a_huge_table_is_refused(content, message, path):
    with pytest.raises(ValueError, match=message):
        read(path, content())
    assert path.stat().st_size < 10**6


@pytest.mark.parametrize("store_schema", [True, False])
def test_one_long_text_in_every_row_is_refused_as_it_unpacks(store_schema, path, monkeypatch):
    for module in (sheet, parquet):
        monkeypatch.setattr(module, "MAX_BYTES", 10**6)
    texts = pa.DictionaryArray.from_arrays(np.zeros(50_000, "int32"), ["a" * 10**5])
    path.write_bytes(parquet_of({"y": texts}, store_schema=store_schema))
    with pytest.raises(ValueError, match="1,000,000 bytes"):
        read_sheet(path, ["y"], Format())
    assert pa.default_memory_pool().max_memory() < 2**30

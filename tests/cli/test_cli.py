import csv
import io
import json
import os
import runpy
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import evojax_nn as enn
from evojax_nn.cli.app import run
from evojax_nn.cli.demo import NOISE

LOAD, KIND, TARGET = "[red]50% load:smile:", "=두께\x1b[2J", "drag"
QUICK = ["--effort", "quick", "--max-hidden", "0"]


def measurements(n_rows=40):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({LOAD: rng.uniform(-1, 1, n_rows).round(4), KIND: rng.choice(["01", "02"], n_rows)})
    return frame.assign(
        drag=(3 * frame[LOAD] + 2 * (frame[KIND] == "02") + rng.normal(0, 0.01, n_rows)).round(4)
    )


@pytest.fixture(scope="module")
def model():
    frame = measurements()
    X = frame[[LOAD, KIND]].astype({KIND: "category"})
    return enn.fit(X, frame[TARGET], effort="quick", max_hidden=0).model


@pytest.fixture
def command(model, tmp_path, monkeypatch, capsys):
    """Runs a command in a folder that holds t.csv and m.npz, checks its exit code, and gives its output."""
    monkeypatch.chdir(tmp_path)
    measurements().to_csv("t.csv", index=False)
    model.save("m.npz")

    def command(*arguments, code=0):
        found, output = run(list(map(str, arguments))), capsys.readouterr()
        assert found == code, output.err
        return output

    return command


def python(*arguments):
    root = str(Path(enn.__file__).parents[1])
    done = subprocess.run(
        [sys.executable, *arguments], capture_output=True, text=True, env=os.environ | {"PYTHONPATH": root}
    )
    assert done.returncode == 0, done.stderr
    return done


def test_help_imports_nothing_heavy():
    done = python("-X", "importtime", "-m", "evojax_nn", "fit", "--help")
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "--target" in done.stdout
    assert imported & {"typer", "jax", "numpy", "pandas"} == {"typer"}


def test_fit_saves_what_the_call_gives_and_keeps_names_as_text(command, model):
    output = command("fit", "t.csv", "-t", "DRAG", "--categorical", KIND, "-o", "new.npz", *QUICK)
    np.testing.assert_array_equal(enn.load("new.npz").predict(measurements()), model.predict(measurements()))
    assert LOAD in output.out
    assert "=두께\\x1b[2J" in output.out
    assert "\x1b" not in output.out + output.err
    error = float(next(line for line in output.out.splitlines() if line.startswith("drag")).split()[1])
    assert 0.005 < error < 0.02


def test_fit_passes_its_options_on(command, monkeypatch):
    frame = measurements().assign(lift=lambda f: -f.drag, rig=np.arange(40) // 4, w=[1, 2] * 20, note="x")
    frame.loc[7, "lift"] = None
    frame.to_excel("t.xlsx", index=False, header=["a", "b", *frame.columns[2:]])
    calls, real = [], enn.fit
    monkeypatch.setattr(enn, "fit", lambda *a, **k: calls.append((k, real(*a, **k))) or calls[0][1])
    output = command(
        *("fit", "t.xlsx", "-t", "drag,lift", "--ignore", "note", "--group", "rig", "--weight", "w", *QUICK),
        *("--seed", 3, "--tolerance", 0.1, "--drop-missing", "--checkpoint", "c.npz", "--ensemble", "--json"),
        *("-o", "new.npz"),
    )
    (given, result), summary, kept = calls[0], json.loads(output.out), frame.dropna()
    assert (given["seed"], given["tolerance"], given["checkpoint"]) == (3, [0.1], Path("c.npz"))
    assert given["sample_weight"].tolist() == kept.w.tolist()
    assert pd.factorize(given["groups"])[0].tolist() == kept.rig.tolist()
    assert (summary["rows"], summary["targets"], summary["saved"]) == (39, ["drag", "lift"], "ensemble")
    assert "Dropped 1 of 40 rows" in output.err
    assert enn.load("new.npz").n_weights == result.ensemble.n_weights
    predicted = pd.read_csv(io.StringIO(command("predict", "new.npz", "t.xlsx").out))
    np.testing.assert_allclose(
        predicted[["drag_predicted", "lift_predicted"]], np.outer(frame.drag, [1, -1]), atol=0.1
    )


def test_classes_come_back_as_they_were_written(command):
    frame = measurements().assign(drag=lambda f: np.where(f[LOAD] > 0, "@high", "low"))
    frame.to_csv("t.csv", index=False)
    assert "log loss" in command("fit", "t.csv", "-t", "drag", "-o", "c.npz", *QUICK).out
    table = pd.read_csv(io.StringIO(command("predict", "c.npz", "t.csv", "--probabilities").out))
    assert (table.drag_predicted == frame.drag.replace("@high", "'@high")).mean() > 0.9
    assert ((table["drag_probability_low"] > 0.5) == (table.drag_predicted == "low")).all()
    assert "--probabilities" in command("predict", "c.npz", "t.csv", "--interval", 0.9, code=2).err


def test_predict_keeps_the_cells_and_their_style(command, model):
    rows = [["007", "2", "-0,50", "1e3"], ["=1+1", "01", "5,0", "-"], ["a;\nb", "02", "+0,25", "-2+3"]]
    with Path("new.csv").open("w", newline="", encoding="utf-8-sig") as file:
        csv.writer(file, delimiter=";").writerows([["id", KIND, LOAD.upper(), "Drag_predicted"], *rows])
    output = command("predict", "m.npz", "new.csv", "--interval", 0.8, "-o", "out.csv")
    text = Path("out.csv").read_text(encoding="utf-8")
    header, *written = csv.reader(io.StringIO(text), delimiter=";")
    assert header[:2] + header[4:] == ["\ufeffid", f"'{KIND}", "drag_predicted_2", "drag_lower", "drag_upper"]
    rows[1][0], rows[2][3] = "'=1+1", "'-2+3"
    assert [row[:4] for row in written] == rows
    X = pd.DataFrame({LOAD: [-0.5, 5, 0.25], KIND: ["02", "01", "02"]})
    added = np.array([[float(cell.replace(",", ".")) for cell in row[4:]] for row in written])
    np.testing.assert_array_equal(added.T, [model.predict(X), *model.predict_interval(X, 0.8)])
    np.testing.assert_allclose(added[:, 0], [0.5, 15, 2.75], atol=0.1)
    assert output.out == ""
    assert "range: 1 of 3. Trust those less. The first is new.csv, line 3." in output.err


def test_predict_keeps_rows_that_lack_an_input_and_leaves_their_prediction_empty(command, model):
    Path("new.csv").write_text(f"id,{LOAD},{KIND}\na,,03\nb,5,02\nc,0.5,\nd,0.25,01\n", encoding="utf-8")
    assert "leave the prediction empty in 2 of 4" in command("predict", "m.npz", "new.csv", code=2).err
    output = command("predict", "m.npz", "new.csv", "--drop-missing", "--interval", 0.8)
    table = pd.read_csv(io.StringIO(output.out), index_col="id")
    assert table.filter(like="drag").isna().sum(axis=1).to_dict() == {"a": 3, "b": 0, "c": 3, "d": 0}
    np.testing.assert_allclose(table.drag_predicted.dropna(), model.predict([[5, "02"], [0.25, "01"]]))
    assert "range: 1 of 2. Trust those less. The first is new.csv, line 3." in output.err


def test_predict_gives_each_problem_a_line(command):
    Path("new.csv").write_text(f"{LOAD},{KIND}\n1,01\n1 kg,01\n2,07\n", encoding="utf-8")
    heading, number, category = command("predict", "m.npz", "new.csv", code=2).err.splitlines()
    assert heading == "error: new.csv has 2 problems."
    assert "line 3" in number and "'1 kg' is not a number" in number
    assert "line 4" in category and category.endswith("The known categories are '01', '02'.")


def test_predict_passes_over_parquet_columns_that_it_does_not_need(command):
    extra = {"blob": [b"\xff"], "until": np.array(["9999-12-31"], "M8[us]"), "price": [Decimal("2.037")]}
    measurements(1).assign(**extra).to_parquet("t.parquet")
    output = command("predict", "m.npz", "t.parquet", "--decimal", ",")
    (row,) = csv.DictReader(io.StringIO(output.out), delimiter=";")
    assert (row["until"], row["price"], "blob" in row) == ("9999-12-31", "2,037", False)
    assert "Left out 'blob'" in output.err
    for _ in range(2):  # The second run must recognise the first one's output.
        command("predict", "m.npz", "t.parquet", "--decimal", ",", "-o", "out.csv")


def test_typed_cells_become_text_that_stays_in_its_row(command):
    extra = {"note": ["a\r=1+1", None], "day": pd.to_datetime(["2024-01-31", None]), "id": [2**60 + 1, 0]}
    measurements(2).assign(**extra, took=pd.to_timedelta([1, 2], "s")).to_parquet("t.parquet")
    _, *rows = csv.reader(io.StringIO(command("predict", "m.npz", "t.parquet").out, newline=""))
    assert [row[3:7] for row in rows] == [
        ["a\n=1+1", "2024-01-31", str(2**60 + 1), "0 days 00:00:01"],
        ["", "", "0", "0 days 00:00:02"],
    ]


def test_predictions_on_a_terminal_hold_no_escape_codes(command, monkeypatch):
    assert "\x1b" in command("predict", "m.npz", "t.csv").out
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert "\x1b" not in command("predict", "m.npz", "t.csv").out


def test_a_model_without_names_takes_columns_in_order(command):
    X = np.random.default_rng(0).normal(size=(40, 2))
    plain = enn.fit(X, X @ [1, 2], effort="quick", max_hidden=0).model
    plain.save("plain.npz")
    np.savetxt("X.txt", X)
    table = pd.read_csv(io.StringIO(command("predict", "plain.npz", "X.txt", "--header-row", 0).out))
    np.testing.assert_allclose(table.y_predicted, X @ [1, 2], atol=1e-3)
    assert "2 inputs and no more" in command("predict", "plain.npz", "t.csv", code=2).err


def test_export_writes_a_module_that_predicts(command, model):
    command("export", "m.npz", "drag.py")
    X = measurements()[[LOAD, KIND]]
    np.testing.assert_allclose(runpy.run_path("drag.py")["predict"](X), model.predict(X))


FIT = ["fit", "t.csv", "-t", "drag"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (FIT, "Missing option '--output'"),
        ([*FIT, "-o", "o.npz", "--effort", "fast"], "--effort"),
        (["fit", "no.csv", "-t", "y", "-o", "o.npz"], "no.csv: No such file"),
        (["fit", "t.csv", "-t", "\x1b[0m", "-o", "o.npz"], "has no column '\\x1b[0m'"),
        ([*FIT, "--ignore", "Drag", "-o", "o.npz"], "'drag' is given twice"),
        ([*FIT, "-o", "t.csv"], "would replace the table"),
        ([*FIT, "-o", "soft"], "would replace the table"),
        ([*FIT, "-o", "o.npz", "--report", "hard"], "would replace the table"),
        ([*FIT, "-o", "o.npz", "--checkpoint", "here/o.npz"], "would replace the model"),
        ([*FIT, "-o", "o.npz", "--report", "no/r.html"], "there is no folder"),
        ([*FIT, "-o", "short.csv"], "short.csv would be lost"),
        ([*FIT, "-o", "here"], "it is a folder"),
        ([*FIT, "-o", "pipe"], "not an ordinary file"),
        (["predict", "m.npz", "soft", "-o", "t.csv"], "would replace the table"),
        (["predict", "m.npz", "t.csv", "-o", "here/m.npz"], "would replace the model"),
        (["predict", "m.npz", "t.csv", "-o", "p.xlsx"], "written as text"),
        (["predict", "m.npz", "t.csv", "--interval", "90"], "such as 0.9"),
        (["predict", "t.csv", "m.npz"], "not an evojax_nn model"),
        (["predict", "m.npz", "unseen.csv"], "unseen.csv, line 4, column '=두께\\x1b[2J': '03', a category"),
        (["predict", "m.npz", "short.csv"], "has no column '=두께"),
        (["export", "m.npz", "m.npz"], "would replace the model"),
        (["export", "m.npz", "m.java"], ".onnx"),
        (["demo", "--keep", "here"], "already holds files"),
    ],
)
def test_a_mistake_is_one_line_and_changes_no_file(arguments, message, command, monkeypatch):
    monkeypatch.setattr(enn, "fit", lambda *a, **k: pytest.fail("Training began."))
    Path("soft").symlink_to("t.csv")
    Path("hard").hardlink_to("t.csv")
    Path("here").symlink_to(".")
    os.mkfifo("pipe")
    Path("unseen.csv").write_text(f"{LOAD},{KIND}\n0,01\n\n0,03\n", encoding="utf-8")
    Path("short.csv").write_text(f"{LOAD},other\n0,1\n", encoding="utf-8")

    def files():
        return {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}

    before, output = files(), command(*arguments, code=2)
    assert message in output.err
    assert (output.out, output.err.count("\n"), files()) == ("", 1, before)


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ("1,1,2", [], "t.csv has 1 sample"),
        ("1,1,a y b\n2,1,a y b", [], "--target 'drag' has 1 class, ['a y b']."),
        ("1,0,2\n2,0,3", ["--weight", "w"], "--weight is zero"),
        ("1,0,2\n2,0,3", ["--max-hidden", -1], "--max-hidden must be"),
    ],
)
def test_fits_errors_name_the_file_the_column_or_the_option(rows, options, message, command):
    Path("t.csv").write_text(f"x,w,drag\n{rows}\n", encoding="utf-8")
    assert message in command(*FIT, "-o", "o.npz", *options, code=2).err


def test_the_demo_fits_close_to_its_noise_and_keeps_files_that_work(command):
    summary = json.loads(command("demo", "--keep", "kept", "--json").out)
    assert 0.8 * NOISE < summary["model"]["errors"][0] < 2 * NOISE
    assert summary["importance"]["humidity_%"] < 0.001
    assert "deflection_mm" in Path("kept/beams.html").read_text(encoding="utf-8")
    assert command("predict", "kept/beams.npz", "kept/beams.csv").out.count("\n") == 301


def test_fit_says_if_it_cannot_keep_its_programs(command, tmp_path, monkeypatch):
    (folder := tmp_path / "shared").mkdir(0o755)
    monkeypatch.setenv("EVOJAX_NN_CACHE", str(folder))
    assert "not private" in command(*FIT, "-o", "new.npz", *QUICK).err


def test_fit_names_a_wrong_cell_by_its_line_and_takes_the_options_of_a_specification(command):
    frame = measurements().assign(drag=lambda table: table.drag + 10)
    frame.loc[7, TARGET] *= 100
    Path("slip.csv").write_text("A title\n" + frame.to_csv(index=False), encoding="utf-8")
    common = ["fit", "slip.csv", "-t", TARGET, "--categorical", KIND, "-o", "new.npz", *QUICK]
    assert "in line 10." in " ".join(command(*common, "--report", "r.html").out.split())
    assert "in line 10." in Path("r.html").read_text(encoding="utf-8")
    summary = json.loads(command(*common, "--json", "--max-error", 0.1, "--start", "new.npz").out)
    assert (summary["suspect_lines"], summary["status"]) == ([10], "tolerance")
    command(*common, "--log", "DRAG", "--max-weights", 2, "--split", "blocks")
    assert (enn.load("new.npz").logged, enn.load("new.npz").n_weights) == ((TARGET,), 2)

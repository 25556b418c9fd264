"""What each command may replace, and what `fit` says when it cannot write."""

import errno
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from models import as_fit, built, calibrated

import evojax_nn as enn
from evojax_nn.cli.app import run

TABLE = pd.DataFrame(
    {"load": np.arange(12) / 2, "=id": [f"={n}" for n in range(12)], "drag": np.arange(12) ** 2}
)
CASE = calibrated(built(TABLE[["load"]], TABLE.drag, ()))
FIT = ["fit", "t.csv", "-t", "drag", "--ignore", "=id"]


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs a command in a folder that holds t.csv and m.npz. A fit gives that model at once."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(enn, "fit", lambda *_, **__: as_fit(CASE))
    TABLE.to_csv("t.csv", index=False)
    CASE.model.save("m.npz")

    def command(*arguments, code=0):
        found, output = run(arguments), capsys.readouterr()
        assert found == code, output.err
        return output

    return command


@pytest.mark.parametrize(
    ("arguments", "path"),
    [
        (["export", "m.npz"], "main.c"),
        (["predict", "m.npz", "t.csv", "-o"], "train.csv"),
        ([*FIT, "-o"], "data.npz"),
        ([*FIT, "-o", "new.npz", "--report"], "best.npz"),
    ],
)
def test_a_users_file_needs_force_and_a_read_only_one_is_safe_from_it(arguments, path, command):
    Path(path).write_bytes(mine := Path("m.npz" if path == "best.npz" else "t.csv").read_bytes())
    assert "replace it with --force." in command(*arguments, path, code=2).err
    Path(path).chmod(0o444)
    assert f"{path}: it is read-only" in command(*arguments, path, "--force", code=2).err
    assert Path(path).read_bytes() == mine and not Path("new.npz").exists()
    Path(path).chmod(0o644)
    command(*arguments, path, "--force")
    command(*arguments, path)
    assert Path(path).read_bytes() != mine


def test_force_never_replaces_an_input(command):
    assert "replace the table" in command("predict", "m.npz", "t.csv", "-o", "t.csv", "--force", code=2).err


def test_a_name_may_begin_with_a_tilde(command):
    command("export", "m.npz", "~model.c", "--dtype", "float32")
    assert "model_predict(const float *x" in Path("~model.c").read_text()


@pytest.mark.parametrize("separator", [",", ";", "\t"])
@pytest.mark.parametrize(
    ("first", "second"),
    [
        (TABLE, TABLE),
        (TABLE[:5], TABLE[::-1]),
        (TABLE.drop(columns="drag")[:5], TABLE.drop(columns="drag")[5:]),
        (TABLE.assign(drag="")[:5], TABLE.assign(drag="")[5:]),
        (TABLE.assign(drag_predicted=1), TABLE.assign(drag_predicted=1)),
    ],
    ids=["again", "more rows", "the next batch", "unmeasured", "a taken name"],
)
def test_predictions_replace_earlier_ones(first, second, separator, command):
    for table, options in ((first, ["--interval", "0.9"]), (second, [])):
        table.to_csv("new.csv", index=False, sep=separator, encoding="utf-8-sig")
        command("predict", "m.npz", "new.csv", "-o", "p.txt", "--decimal", ".", *options)
    written = pd.read_csv("p.txt", sep=separator)
    np.testing.assert_allclose(written.iloc[:, -1], CASE.model.predict(second))


@pytest.mark.parametrize(
    "edit",
    [
        lambda table: table.assign(measured=1.5),
        lambda table: table.assign(drag_predicted_error=1.5),
        lambda table: pd.concat([table.load.rename("rig"), table], axis=1),
        lambda table: pd.concat([table, pd.DataFrame({"load": [99]})]),
        lambda table: table.assign(drag=TABLE.drag),
        lambda table: table.assign(remark=["cracked"] + [None] * 11),
        lambda table: table.drop(columns="drag_predicted"),
    ],
    ids=["a column", "an error", "a first column", "a row", "measurements", "a remark", "no predictions"],
)
def test_predictions_that_someone_worked_on_are_kept(edit, command):
    TABLE.assign(drag="", remark="").to_csv("new.csv", index=False)
    command("predict", "m.npz", "new.csv", "-o", "p.csv")
    edit(pd.read_csv("p.csv")).to_csv("p.csv", index=False)
    before = Path("p.csv").read_bytes()
    assert "p.csv would be lost" in command("predict", "m.npz", "new.csv", "-o", "p.csv", code=2).err
    assert Path("p.csv").read_bytes() == before


def test_predictions_that_hold_the_only_copy_of_measurements_are_kept(command):
    command("predict", "m.npz", "t.csv", "-o", "train.csv")
    TABLE[:5].to_csv("t.csv", index=False)
    assert "would be lost" in command("predict", "m.npz", "t.csv", "-o", "train.csv", code=2).err


@pytest.mark.parametrize(
    ("failing", "said"),
    [
        (["new.npz"], "Saved the report to r.html."),
        (["r.html"], "Saved the model to new.npz."),
        (["new.npz", "r.html"], "Nothing was saved."),
    ],
)
def test_a_full_disk_after_a_fit_costs_neither_the_summary_nor_the_other_file(
    failing, said, command, monkeypatch
):
    def replace(draft, target):
        if target.name in failing:
            raise OSError(errno.ENOSPC, "No space left on device")
        draft.rename(target)

    monkeypatch.setattr(Path, "replace", replace)
    output = command(*FIT, "-o", "new.npz", "--report", "r.html", code=2)
    assert "Expected RMSE" in output.out and said in output.err
    for name in ("new.npz", "r.html"):
        assert (f"{name}: No space left" in output.err) == (name in failing) != Path(name).exists()
    summary = json.loads(command(*FIT, "-o", "new.npz", "--json", code=2 * ("new.npz" in failing)).out)
    assert summary["saved"] == (None if "new.npz" in failing else "model")

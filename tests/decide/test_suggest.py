"""`suggest` and its command. Nothing here compiles."""

from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import curve
from scipy.spatial.distance import cdist, pdist

import evojax_nn as enn
from evojax_nn.cli.app import run
from evojax_nn.data.readers.roles import Roles, read_training
from evojax_nn.data.readers.sheet import Format
from evojax_nn.decide import acquisition
from evojax_nn.decide.goal import Goal
from evojax_nn.fitting.gaussian_process import GaussianProcess
from evojax_nn.fitting.kernel import Kernel


def bowl(X):
    return np.square(X - [0.3, -0.5, 0.1]).sum(axis=1)


@pytest.fixture
def process():
    X, y = curve(rows=8)
    return GaussianProcess(Kernel(np.ones(3), 1e-3), X, y[:, None], np.ones(8))


@pytest.mark.parametrize(
    ("goal", "loss"), [("min", np.positive), ("max", np.negative), (2, lambda y: abs(y - 2))]
)
def test_the_expected_improvement_is_the_mean_gain_of_random_outcomes(process, goal, loss):
    candidates, draws = 2 * curve(1, rows=6)[0], np.random.default_rng(0).normal(size=200_000)
    outcomes = process.predict(candidates) + np.sqrt(process.variances(candidates)) * draws
    expected = np.maximum(loss(process.predict(process.inputs)).min() - loss(outcomes), 0).mean(axis=1)
    worth = acquisition.expected_improvement(process, Goal.checked(goal, None, ["y"]), process.inputs)
    np.testing.assert_allclose(np.exp(worth(candidates)), expected, rtol=0.03, atol=5e-4)


def test_the_variance_reduction_is_what_adding_the_row_gives(process):
    references, candidate, weights = curve(1, rows=20)[0], np.full((1, 3), 0.2), np.arange(20.0)
    after = GaussianProcess(
        process.kernel, np.vstack([process.inputs, candidate]), np.ones((9, 1)), np.ones(9)
    )
    shares = [each.variances(references)[:, 0] / each.amplitudes for each in (process, after)]
    worth = acquisition.variance_reduction(process, references, weights)
    assert worth(candidate) == pytest.approx([weights @ (shares[0] - shares[1])])


@pytest.mark.parametrize("goal", [None, "min", "max", 0.7])
@pytest.mark.parametrize(("n_rows", "noise"), [(2, 0), (30, 0), (30, 0.3)])
def test_experiments_are_new_spread_out_and_within_the_tables_range(goal, n_rows, noise):
    X, y = curve(n_rows, n_rows, noise)
    rows, spans = enn.suggest(X, y, 6, goal), np.ptp(X, axis=0)
    assert rows.shape == (6, 3)
    assert np.all((X.min(axis=0) <= rows) & (rows <= X.max(axis=0)))
    assert cdist(rows / spans, X / spans, "chebyshev").min() > 1e-4
    assert pdist(rows / spans, "chebyshev").min() > 0.019


@pytest.mark.parametrize(("goal", "sign", "best"), [("min", 1, 0), ("max", -1, 0), (0.5, 1, 0.5)])
def test_a_few_rounds_reach_the_goal(goal, sign, best):
    X = curve(rows=12)[0]
    for _ in range(4):
        X = np.vstack([X, enn.suggest(X, sign * bowl(X), 3, goal, (-1, 1))])
    assert np.abs(bowl(X) - best).min() < 2e-3 < np.abs(bowl(X[:12]) - best).min()


def test_without_a_goal_experiments_go_into_a_gap_and_to_where_the_function_is_rough():
    x = np.r_[np.linspace(0, 0.4, 10), np.linspace(0.7, 1, 10)]
    assert 0.45 < enn.suggest(x, np.sin(20 * x), 1)[0] < 0.65
    x = np.linspace(0, 1, 18)
    assert np.all(np.abs(enn.suggest(x, np.tanh(30 * (x - 0.75)), 3) - 0.75) < 0.2)


def test_an_input_that_was_constant_is_explored_once_its_bounds_allow_it():
    X = curve(rows=20)[0] * [1, 1, 0]
    assert np.all(enn.suggest(X, bowl(X))[:, 2] == 0)
    assert np.ptp(enn.suggest(X, bowl(X), bounds={2: (-50, 50)})[:, 2]) > 40


def test_a_slip_steers_the_search_only_until_a_row_beside_it_shows_it_up():
    X = curve()[0]
    y = np.where(np.arange(60) == 7, -50, bowl(X))
    assert np.abs(enn.suggest(X, y, 1, "min") - X[7]).max() < 0.5 < bowl(X[[7]])
    X = np.vstack([X, X[7] + 0.02])
    assert bowl(enn.suggest(X, np.append(y, bowl(X[-1:])), 1, "min")) < 0.01


def test_a_wild_input_does_not_set_the_range():
    X, y = curve()
    X[3, 0] = -9999
    assert enn.suggest(X, y).min() >= -1


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table])
def test_the_rows_have_the_form_of_the_table(library):
    X, y = curve(rows=30)
    table = library({"a": X[:, 0], "kind": ["p", "q", "r"] * 10, "on": X[:, 1] > 0, "count": np.arange(30)})
    targets = pd.DataFrame({"first": y, "second": -y})
    rows = enn.suggest(table, targets, 3, {"second": "max"}, {"kind": ["q", "r"]}, fixed={"count": 2.5})
    assert type(rows) is type(table)
    frame = rows if library is pd.DataFrame else rows.to_pandas()
    assert (list(frame), frame.on.dtype, set(frame["count"])) == (["a", "kind", "on", "count"], bool, {2.5})
    assert set(frame.kind) <= {"q", "r"}
    assert rows.equals(enn.suggest(table, -y, 3, "max", {"kind": ["q", "r"]}, fixed={"count": 2.5}))


def test_a_table_of_categories_gets_just_the_combinations_that_it_lacks():
    X = pd.DataFrame({"a": list("ppqqrrp"), "b": list("xyxyxzz")}, dtype="category")
    rows = enn.suggest(X, np.arange(7.0), 2)
    assert (set(rows.a.astype(str) + rows.b.astype(str)), list(rows.dtypes)) == ({"qz", "ry"}, list(X.dtypes))
    with pytest.raises(ValueError, match="Only 2 new experiments"):
        enn.suggest(X, np.arange(7.0), 3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"goal": "best"}, "'min', 'max' or a number"),
        ({"goal": [1, 2]}, "one value, for one output"),
        ({"bounds": {"speed": (0, 1)}}, "none of the inputs"),
        ({"bounds": (1, 0)}, "is above"),
        ({"n": 2.5}, "n must be"),
        ({"y": ["a", "b"] * 30}, "holds classes"),
        ({"X": [[1]], "y": [1]}, "At least 2"),
    ],
)
def test_bad_arguments_are_refused_before_any_work(arguments, message, monkeypatch):
    monkeypatch.setattr("evojax_nn.decide.suggest.prepare", None)
    with pytest.raises(ValueError, match=message):
        enn.suggest(**dict(zip("Xy", curve(), strict=True)) | arguments)


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs in a folder whose t.csv has semicolons, decimal commas, percentages and a name like a formula."""
    monkeypatch.chdir(tmp_path)
    lines = [f"run {i};{i % 5 * 4},5;{i % 7},25;{10 + 5 * (i % 4)}%;0{1 + i % 2}" for i in range(20)]
    Path("t.csv").write_text("\n".join(["note;=speed;drag;share;kind", *lines, ""]))

    def command(*arguments):
        columns = "-t", "drag", "--ignore", "note", "--categorical", "kind"
        return run(["suggest", "t.csv", *columns, *arguments]), capsys.readouterr()

    return command


def test_the_commands_rows_can_be_filled_in_and_appended(command):
    assert command("-n", "4", "--goal", "min", "--bound", "=speed=2:15", "-o", "next.csv")[0] == 0
    header, *lines = Path("next.csv").read_text().splitlines()
    assert (header, len(lines)) == ("note;'=speed;drag;share;kind", 4)
    for note, speed, drag, share, kind in (line.split(";") for line in lines):
        assert (note, drag, share[-1], "." in speed + share) == ("", "", "%", False)
        assert 2 <= float(speed.replace(",", ".")) <= 15
        assert 10 <= float(share[:-1].replace(",", ".")) <= 25
        assert kind in ("01", "02")
    with Path("t.csv").open("a") as table:
        table.writelines(line.replace(";;", ";1,5;") + "\n" for line in lines)
    code, output = command()
    assert (code, len(output.out.splitlines())) == (0, 6)


def test_the_command_replaces_earlier_suggestions_but_no_results(command):
    path = Path("next.csv")
    assert [command("-o", "next.csv")[0] for _ in range(2)] == [0, 0]
    for content in (path.read_text().replace(";;", ";3,5;", 1), "my;own\n"):
        path.write_text(content)
        code, output = command("-o", "next.csv")
        assert (code, path.read_text(), "--force" in output.err) == (2, content, True)
    assert command("-o", "next.csv", "--force")[0] == 0
    assert "would replace the table" in command("-o", "t.csv", "--force")[1].err
    assert "written as text" in command("-o", "next.xlsx")[1].err


def test_a_mark_for_a_failed_run_is_not_taken_for_the_minimum_of_a_positive_result():
    X = np.random.default_rng(0).uniform(-1, 1, (40, 3))
    y = np.where(np.arange(40) == 5, -9999, np.exp(2 * bowl(X)))
    assert bowl(enn.suggest(X, y, n=1, goal="min"))[0] < 0.1


def test_a_goal_holds_at_a_setting_that_no_row_has():
    X = np.random.default_rng(0).uniform(-1, 1, (40, 3))
    assert bowl(enn.suggest(X, bowl(X), n=1, goal="min", fixed={2: 0.1}))[0] < 0.05


@pytest.mark.parametrize("goal", [None, "min"])
def test_experiments_that_are_under_way_are_not_suggested_again(goal):
    X = np.random.default_rng(0).uniform(-1, 1, (15, 3))
    first = enn.suggest(X, bowl(X), n=3, goal=goal)
    second = enn.suggest(X, bowl(X), n=3, goal=goal, pending=first)
    assert np.abs(first[:, None] - second).max(axis=2).min() > 0.02


def test_the_command_takes_rows_without_a_result_as_under_way(command):
    first = command("--goal", "min")[1].out.splitlines()[1:]
    with Path("t.csv").open("a") as table:
        table.write("\n".join([*first, ";3,5;;10%;03\n"]))
    code, output = command("--goal", "min")
    assert code == 0 and "no result yet: 6" in output.err
    assert len(output.out.splitlines()) == 6 and not set(first) & set(output.out.splitlines())


def test_rows_with_a_sign_in_a_category_and_no_row_number_can_be_appended(tmp_path, capsys):
    path = tmp_path / "t.csv"
    pd.DataFrame({"x": np.arange(12) / 8, "pole": ["+ve", "-ve"] * 6, "y": np.arange(12) % 5}).to_csv(path)
    assert run(["suggest", str(path), "-t", "y"]) == 0
    with path.open("a") as table:
        table.writelines(f"{line}1\n" for line in capsys.readouterr().out.splitlines()[1:])
    X = read_training(path, Roles(["y"]), None, Format()).X
    assert (X.shape, set(X.pole)) == ((17, 2), {"+ve", "-ve"})


def test_the_command_takes_a_table_of_numbers_alone_and_a_failed_run_is_not_under_way(tmp_path, capsys):
    path = tmp_path / "t.csv"
    path.write_text("x,y\n" + "".join(f"{i},{(i - 4) ** 2}\n" for i in range(12)) + "3.5,\n")
    assert run(["suggest", str(path), "-t", "y", "--goal", "min", "-n", "1"]) == 0
    assert float(capsys.readouterr().out.split()[1].rstrip(",")) == pytest.approx(4, abs=1)
    path.write_text(path.read_text() + "2.5,inf\n")
    assert run(["suggest", str(path), "-t", "y"]) == 2
    assert "--drop-missing" in capsys.readouterr().err

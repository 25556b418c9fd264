"""`find_inputs` and its command, against known roots and dense grids."""

import io
from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np
import pandas as pd
import pytest
from models import built, calibrated, cases
from scipy import optimize

import evojax_nn as enn
from benchmarks import decisions, timing
from benchmarks.tasks import Scope
from evojax_nn.cli.app import run
from evojax_nn.model.intervals import Calibration
from evojax_nn.network.network import Network

KIND = "=kind\x1b"
LEVELS = ["=1+1", "a=b", "plain"]


@cache
def hill():
    """tanh(x + 1) - tanh(x - 1) from -3 to 3, with an unused input. Its intervals are wider on the right."""
    model = built(np.array([[-3, 0.0], [3, 10]]), np.array([-1.0, 1]), (2,)).model
    weights = np.array([3, 0, 1, 3, 0, -1, 1, -1, 0.0])
    network = Network(model.networks[0].architecture, weights, weights != 0)
    whitening = np.array([[1, 0.5, 0.5]])
    return replace(model, networks=(network,), calibration=Calibration(np.full((20, 1), 0.01), whitening))


@cache
def mixed():
    """Two outputs of two numbers and a category. The first input and the second output are logged."""
    rng = np.random.default_rng(3)
    X = pd.DataFrame({"load": np.geomspace(0.1, 100, 30), KIND: LEVELS * 10, "speed": rng.uniform(2, 9, 30)})
    y = pd.DataFrame({"drag": rng.normal(size=30), "cost": np.exp(rng.normal(size=30))})
    return calibrated(built(X, y, (7,), logged=([True, False, False, False, False], [False, True]))).model


@cache
def grid():
    low, high = mixed().schema.input_range[:, -1]
    X = pd.DataFrame(product(np.geomspace(0.1, 100, 150), LEVELS, np.linspace(low, high, 150)))
    X.columns = mixed().schema.input_names
    return X.assign(**dict(zip(("drag", "cost"), mixed().predict(X).T, strict=True)))


def height(x):
    return np.tanh(x + 1) - np.tanh(x - 1)


@pytest.mark.parametrize("seed", range(5))
def test_both_roots_are_found_and_the_surer_comes_first(seed):
    model, root = hill(), optimize.brentq(lambda x: height(x) - 0.5, 0, 3)
    found = enn.find_inputs(model, 0.5, level=0.8, seed=seed)
    np.testing.assert_allclose(found.inputs, [[-root, 5], [root, 5]], atol=1e-6)
    np.testing.assert_array_equal(found.interval, model.predict_interval(found.inputs, 0.8))
    assert found.status.tolist() == ["reached"] * 2
    assert len(enn.find_inputs(model, 0.5, n=1).inputs) == 1


def test_a_batch_has_a_row_for_each_value_and_marks_those_out_of_reach():
    wanted = np.append(np.linspace(0.1, 1.5, 300), [2, -1, 1e30])
    found = enn.find_inputs(hill(), pd.Series(wanted))
    np.testing.assert_allclose(height(found.inputs[:, 0]), wanted.clip(height(3), height(0)), atol=1e-4)
    np.testing.assert_allclose(found.prediction[:300], wanted[:300], atol=2e-7)
    assert found.status.tolist() == ["reached"] * 300 + ["unreachable"] * 3
    assert np.mean(found.inputs[:300, 0] < 0) > 0.8


def test_the_benchmark_finds_the_same_minimum_by_differential_evolution(monkeypatch):
    monkeypatch.setattr(timing, "SETTLING_SECONDS", 0)
    row = decisions.against_evolution(hill(), height(np.linspace(-3, 3)), Scope(quick=True))
    assert (row["seeds that match"], row["seeds that beat"], row["reached, %"]) == (2, 0, 100)


def test_the_training_range_holds_unless_the_bounds_say_otherwise():
    assert not enn.find_inputs(hill(), height(4)).reached.any()
    for bounds in ({"x0": (0, 5)}, {0: (None, 5)}, (0, 5), ([0, 0], [5, 1])):
        assert enn.find_inputs(hill(), height(4), bounds).inputs[:, 0] == pytest.approx([4], abs=1e-4)


@pytest.mark.parametrize(("name", "goal"), list(product(["drag", "cost"], ["min", "max"])))
def test_an_optimum_is_no_worse_than_any_point_of_a_grid(name, goal):
    found, sign = enn.find_inputs(mixed(), {name: goal}), 1 if goal == "min" else -1
    column = mixed().schema.target_names.index(name)
    assert sign * found.prediction[0, column] <= (sign * grid()[name]).min() + 1e-9
    np.testing.assert_array_equal(found.prediction, mixed().predict(found.inputs))
    assert not mixed().outside_range(found.inputs).any()


@pytest.mark.parametrize("seed", range(8))
def test_constraints_hold_exactly_and_cost_no_more_than_they_must(seed):
    low, high = grid().cost.quantile(np.sort(np.random.default_rng(seed).uniform(0.05, 0.95, 2)))
    allowed = grid().drag[grid().cost.between(low, high)]
    for goal, status in (("min", "reached"), (allowed.min() - 1, "unreachable")):
        found = enn.find_inputs(mixed(), {"drag": goal}, constraints={"cost": (low, high)}, seed=seed)
        assert np.all((low <= found.prediction[:, 1]) & (found.prediction[:, 1] <= high))
        assert found.prediction[0, 0] <= allowed.min() + 1e-3
        assert set(found.status) == {status}


def test_constraints_that_nothing_meets_give_the_nearest_inputs():
    found = enn.find_inputs(mixed(), {"drag": "max"}, constraints={"cost": (None, grid().cost.min() / 2)})
    assert set(found.status) == {"infeasible"}
    assert found.prediction[0, 1] == pytest.approx(grid().cost.min(), rel=1e-3)


def test_several_outputs_reach_their_values_together_in_any_form_of_the_goal():
    wanted = grid()[["drag", "cost"]].sample(20, random_state=0)
    for goal in (wanted[["cost", "drag"]], wanted.to_numpy(), wanted.to_dict("list")):
        np.testing.assert_allclose(enn.find_inputs(mixed(), goal).prediction, wanted, rtol=1e-5, atol=1e-6)
    for goal in (wanted.iloc[0], wanted.iloc[0].tolist()):
        np.testing.assert_allclose(enn.find_inputs(mixed(), goal).prediction[0], wanted.iloc[0], atol=1e-5)


def test_fixed_inputs_and_allowed_categories_are_kept_exactly():
    found = enn.find_inputs(mixed(), ["min", 1.0], bounds={KIND: LEVELS[1:]}, fixed={"load": 15})
    assert set(found.inputs.load) == {15}
    assert set(found.inputs[KIND]) <= set(LEVELS[1:])
    only = enn.find_inputs(mixed(), {"drag": 0}, fixed={"load": 15, KIND: "plain", "speed": 3})
    assert only.inputs.to_numpy().tolist() == [[15, "plain", 3]]


def test_another_goal_compiles_nothing_and_one_seed_gives_one_result(compilations):
    first = enn.find_inputs(mixed(), {"drag": "min", "cost": 1})
    compilations.clear()
    enn.find_inputs(mixed(), {"cost": np.linspace(1, 2, 77)}, {"speed": (3, 4)}, {KIND: "a=b"}, seed=4)
    enn.find_inputs(mixed(), {"cost": "max"}, constraints={"drag": (0, None)}, n=2)
    pd.testing.assert_frame_equal(enn.find_inputs(mixed(), {"drag": "min", "cost": 1}).inputs, first.inputs)
    assert compilations == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"goal": "min"}, "several outputs"),
        ({"goal": {}}, "at least one"),
        ({"goal": {"lift": 1}}, "'lift', which is none of the outputs"),
        ({"goal": {"drag": "least"}}, "'min', 'max' or a number"),
        ({"goal": {"drag": np.nan}}, "finite number"),
        ({"goal": {"drag": [1, np.inf]}}, "infinite value"),
        ({"goal": {"drag": []}}, "one column of values"),
        ({"goal": {"drag": [1, 2], "cost": [1, 2, 3]}}, "equally long"),
        ({"bounds": {"load": (5, 1)}}, "low end 5 is above"),
        ({"bounds": {"load": (1, np.inf)}}, "finite number"),
        ({"bounds": {"load": 3}}, "must be a pair"),
        ({"bounds": ([0, 0], [1, 1])}, "each of the 3 inputs"),
        ({"bounds": {KIND: "plain"}}, "list of some of"),
        ({"bounds": {"load": (1, 2)}, "fixed": {"load": 1}}, "both fixed and bounded"),
        ({"fixed": {KIND: "steel"}}, "no category 'steel'"),
        ({"fixed": {"drag": 1}}, "none of the inputs"),
        ({"fixed": {"load": 1, 0: 2}}, "twice"),
        ({"fixed": [1]}, "must be a dict"),
        ({"constraints": {"load": (0, 1)}}, "none of the outputs"),
        ({"n": 0}, "n must be"),
        ({"level": 90}, "level must be"),
        ({"model": "model.npz"}, "must be a Model"),
        ({"model": cases()["two classes"].model}, "predicts classes"),
    ],
)
def test_bad_arguments_are_refused_before_the_search(arguments, message, monkeypatch):
    monkeypatch.setattr("evojax_nn.decide.find.Search", None)
    with pytest.raises(ValueError, match=message):
        enn.find_inputs(**{"model": mixed(), "goal": {"drag": "min"}} | arguments)


@pytest.fixture
def command(monkeypatch, capsys):
    monkeypatch.setattr(enn, "load", lambda path: mixed())  # The same object, so that nothing compiles again.
    return lambda *arguments: (run(["find", "m.npz", *arguments]), capsys.readouterr())


def test_the_command_prints_what_the_call_finds_and_keeps_text_as_text(command):
    limits = "--bound", "speed=3:", "--constraint", "cost=:50", "--fix", f"{KIND}==1+1"
    code, output = command("--goal", "DRAG=max", *limits)
    found = enn.find_inputs(
        mixed(), {"drag": "max"}, {"speed": (3, None)}, {KIND: "=1+1"}, {"cost": (None, 50)}
    )
    table = pd.read_csv(io.StringIO(output.out))
    assert (code, set(table[f"'{KIND}"]), set(table.status)) == (0, {"'=1+1"}, {"reached"})
    np.testing.assert_allclose(table[["load", "speed"]], found.inputs[["load", "speed"]])
    np.testing.assert_allclose(table[["drag_upper", "cost_upper"]], found.interval[1])


def test_the_command_says_when_a_value_is_out_of_reach(command):
    code, output = command("--goal", f"drag={grid().drag.median()}", "--goal", "drag=1e3")
    assert (code, pd.read_csv(io.StringIO(output.out)).status.tolist()) == (1, ["reached", "unreachable"])
    assert "cannot be reached" in output.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--goal", "1"], "NAME is one of 'drag', 'cost'"),
        (["--goal", "drag=1,5"], "a point as its decimal mark"),
        (["--goal", "drag=1", "--goal", "drag=min"], "only with numbers"),
        (["--goal", "drag=1", "--bound", "load=1-2"], "a range such as 2:8"),
        (["--goal", "drag=1", "--fix", "load=1", "--fix", "Load=2"], "more than once"),
    ],
)
def test_the_command_names_a_mistake(command, arguments, message):
    code, output = command(*arguments)
    assert (code, output.out) == (2, "")
    assert message in output.err

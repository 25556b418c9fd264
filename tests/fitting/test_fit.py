"""`fit`. Tables have 3 inputs and at most 64 rows where they can, so that they share compiled programs."""

import json
import pickle
from dataclasses import replace
from functools import cache, partial

import numpy as np
import pandas as pd
import pytest
from helpers import curve, r2

import evojax_nn as enn
from evojax_nn.engine import controls, layout
from evojax_nn.fitting import recipes
from evojax_nn.fitting.recipes import EFFORTS
from evojax_nn.fitting.screening import relevance_ranks
from evojax_nn.network.architecture import Architecture
from evojax_nn.network.blocks import Rows

fit = partial(enn.fit, effort="quick")
X, y = curve(noise=0.05)
NEW, TRUTH = curve(1, 2000, noise=0.05)


@cache
def plain():
    return fit(X, y)


def rmse(model, rows=NEW, truth=TRUTH):
    return np.sqrt(np.mean((model.predict(rows) - truth) ** 2))


def test_the_result_is_accurate_and_describes_itself():
    result = plain()
    assert max(rmse(result.model), rmse(result.ensemble)) < 0.15
    assert 0.5 < result.error / rmse(result.model) < 2.5
    assert 0.5 < result.error / np.sqrt(np.mean((result.held_out.predictions - y) ** 2)) < 2
    assert result.largest_errors >= np.abs(result.model.predict(X) - y).max() - 1e-9
    assert result.notes == () and not len(result.suspect_rows) and result.relative_errors is None
    assert result.front[0].hidden == () and result.model in [row.model for row in result.front]
    frame = result.front.to_frame()
    assert (frame.n_weights.diff()[1:] > 0).all() and (frame.error.diff()[1:] < 0).all()
    assert next(iter(result.importance)) == "x0" and sum(result.importance.values()) == pytest.approx(1)
    assert json.loads(json.dumps(result.to_dict()))["model"]["n_weights"] == result.model.n_weights
    assert f"{result.error:.4g}" in repr(pickle.loads(pickle.dumps(result)))


def test_intervals_cover_new_rows_and_widen_away_from_the_data(tmp_path):
    def noisy(seed, rows):
        inputs, targets = curve(seed, rows)
        return inputs, targets + 0.5 * np.random.default_rng(seed).normal(size=rows)

    new, truth = noisy(99, 2000)
    bounds = [fit(*noisy(seed, 64)).ensemble.predict_interval(new, level=0.8) for seed in range(10)]
    assert 0.75 < np.mean([(lower <= truth) & (truth <= upper) for lower, upper in bounds]) < 0.9

    plain().model.save(tmp_path / "m")
    model, rows = enn.load(tmp_path / "m"), [[0, 0, 0], [2, 0, 0], [5, 0, 0]]
    lower, upper = model.predict_interval(rows)
    assert (np.diff(upper - lower) > 1).all()
    assert model.outside_range(rows).tolist() == [False, True, True]
    assert model.predict_interval(rows, level=0.999)[1][0] > upper[0]
    with pytest.raises(ValueError, match="level"):
        model.predict_interval(rows, level=90)


def test_a_linear_table_gives_a_linear_model_without_its_junk():
    targets = 3 * X[:, 1] + 0.1 * np.random.default_rng(1).normal(size=60)
    model = fit(X, targets).model
    assert (model.hidden, model.inputs_used) == ((), (1,))
    assert model.gradient(X)[0, 1] == pytest.approx(np.polyfit(X[:, 1], targets, 1)[0], rel=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_pure_noise_gives_a_tiny_model_and_an_honest_error(seed):
    targets = np.random.default_rng(seed).normal(size=60)
    result = fit(X, targets)
    assert result.model.n_weights <= 5
    assert 0.9 < result.error / targets.std() < 1.1


def test_with_groups_the_error_is_that_for_a_new_group():
    rng, groups = np.random.default_rng(0), np.arange(60) // 10
    rows, targets = rng.normal(size=(6, 3))[groups] + 0.01 * X, rng.normal(size=6)[groups]
    assert (
        fit(rows, targets, groups=groups).error
        > 0.7 * targets.std()
        > 5 * fit(rows, targets, split="rows").error
    )


@pytest.mark.parametrize(("shift", "factor"), [(1e9, 1e23), (0, 1e-20)])
def test_units_do_not_matter(shift, factor):
    result = fit(X + shift, y * factor)
    assert r2(result.model.predict(NEW + shift) / factor, TRUTH) > 0.95
    assert result.error / factor == pytest.approx(plain().error, rel=0.5)


def test_a_weight_of_zero_drops_a_row_and_the_weights_scale_changes_nothing():
    rows, targets = np.vstack([[9, 9, 9], X]), np.r_[1e6, y]
    result = fit(rows, targets, sample_weight=np.r_[0, np.full(60, 1000)])
    np.testing.assert_allclose(result.model.predict_interval(NEW), plain().model.predict_interval(NEW))
    assert result.held_out.rows.tolist() == list(range(1, 61))


@pytest.mark.parametrize("n_rows", [2, 5, 10])
def test_a_few_rows_give_a_modest_model(n_rows):
    result = fit(X[:n_rows], y[:n_rows])
    assert rmse(result.ensemble) < 2 * TRUTH.std()
    assert np.isfinite([result.error, *result.model.predict_interval(NEW[:1])[0]]).all()


def test_constant_columns_and_targets():
    assert fit(X, np.full(60, 7.0)).model.predict(NEW[:2]).tolist() == [7, 7]
    assert fit(np.ones((60, 3)), y).model.predict(NEW[:1]) == pytest.approx(y.mean(), abs=1e-3)
    model = fit(np.c_[X[:, :2], np.ones(60)], y).ensemble
    np.testing.assert_array_equal(model.predict_interval([[0, 0, 50]]), model.predict_interval([[0, 0, 1]]))


def test_a_few_settings_measured_many_times_are_all_learned():
    rows = np.resize([[0, 0, 1], [0, 1, 1], [1, 0, 1], [1, 1, 1]], (60, 3))
    targets = (rows[:, 0] ^ rows[:, 1]) + 0.05 * np.random.default_rng(0).normal(size=60)
    np.testing.assert_allclose(fit(rows, targets).ensemble.predict(rows[:4]), [0, 1, 1, 0], atol=0.1)


def test_categories_are_learned_and_named():
    frame = pd.DataFrame({"size": X[:, 0], "steel": np.where(X[:, 1] > 0, "hard", "soft"), "junk": X[:, 2]})
    result = fit(frame, X[:, 0] + 3 * (X[:, 1] > 0))
    assert list(result.importance)[:2] == ["steel", "size"]
    assert result.model.predict([[0.5, "hard", 0]]) == pytest.approx(3.5, abs=1e-3)
    sited = frame.assign(junk="A")
    assert enn.plots.effect(fit(sited, y).model, sited, "junk").get_xticklabels()[0].get_text() == "A"
    with pytest.raises(ValueError, match="'tough', a category that training did not see"):
        result.model.predict(frame.assign(steel="tough"))


def test_classes_come_back_as_given_even_one_with_a_single_member():
    given = np.where(y > 0, 40, 7)
    given[0] = 99
    result = fit(X, given, task="classification")
    assert result.model.classes.tolist() == [7, 40, 99]
    assert np.mean(result.ensemble.predict(NEW) == np.where(TRUTH > 0, 40, 7)) > 0.8
    assert 0.1 < result.error < 0.6


def test_a_tolerance_gives_the_smallest_network_that_meets_it():
    bits = (np.arange(8)[:, None] >> np.arange(3)) & 1
    result = fit(bits, bits.sum(axis=1) % 2, tolerance=1e-4)
    assert (result.model.hidden, result.status) == ((2,), enn.Status.TOLERANCE)
    assert rmse(result.model, bits, bits.sum(axis=1) % 2) <= 0.01
    assert fit(np.zeros((8, 3)), bits[:, 0], tolerance=1e-4).status is enn.Status.MAX_HIDDEN


def test_outputs_on_any_scale_are_each_fitted_and_a_long_table_ends_on_all_rows(monkeypatch):
    monkeypatch.setitem(recipes.EFFORTS, "quick", recipes.Effort(2, 1, 1, 6, 8, 300, 64, 64, 64, 256, 50))
    scales = np.array([1e-4, 1, 1e5])
    targets = (NEW[:200] + 0.1 * curve(2, 200)[0]) * scales
    result = fit(NEW[:200], targets, max_hidden=0, dtype="float64")
    design = np.c_[NEW[:200], np.ones(200)]
    exact = design @ np.linalg.lstsq(design, targets)[0]
    np.testing.assert_allclose(result.model.predict(NEW[:200]) / scales, exact / scales, atol=2e-3)
    np.testing.assert_allclose(result.errors / scales, 0.1 / 3**0.5, rtol=0.2)


def test_a_noisy_output_spoils_no_other_and_a_linear_one_rules_out_no_nodes():
    rng = np.random.default_rng(0)
    targets = np.c_[np.sin(2 * X[:, 0]), rng.normal(size=60), X[:, 1], np.full(60, 7)]
    result = fit(X, targets)
    expected = np.c_[np.sin(2 * NEW[:, 0]), np.zeros(2000), NEW[:, 1], np.full(2000, 7)]
    errors = np.sqrt(np.mean((result.model.predict(NEW) - expected) ** 2, axis=0))
    assert (errors <= [0.01, 0.4, 0.01, 0]).all()
    assert np.isfinite(fit(X, targets, max_seconds=0).model.predict_interval(NEW)).all()


def test_neither_cores_nor_pauses_nor_a_resume_change_the_result(tmp_path, monkeypatch):
    expected = plain().ensemble.predict(NEW)
    monkeypatch.setattr(layout, "n_cores", lambda: 1)
    monkeypatch.setattr(controls, "CHUNK_SECONDS", 0.002)
    call = partial(fit, X, y, checkpoint=tmp_path / "c")
    early = call(max_seconds=0)
    assert early.status is enn.Status.TIME_LIMIT and np.isfinite(rmse(early.ensemble))
    seconds = 0.03
    while (result := call(max_seconds=seconds)).status is enn.Status.TIME_LIMIT:
        assert np.isfinite(result.error)
        seconds *= 1.5  # Preparing the table takes longer than the first deadlines allow.
    np.testing.assert_array_equal(result.ensemble.predict(NEW), expected)
    with pytest.raises(ValueError, match="seed was 0"):
        call(seed=1)


def test_a_similar_table_compiles_nothing(compilations):
    plain()
    compilations.clear()
    fit(*curve(5, 47), seed=3)
    assert not compilations


def planned(effort, n_inputs, max_hidden=None, has_tolerance=False):
    return recipes.recipes_for(
        recipes.EFFORTS[effort],
        Architecture((n_inputs, 1)),
        1000,
        recipes.Limits(max_hidden, tolerance=np.ones(1) if has_tolerance else None),
    )


def test_max_hidden_widens_a_search_only_for_a_tolerance():
    assert [max(each.hidden for each in planned("normal", 3, 40, has))[0] for has in (False, True)] == [
        16,
        40,
    ]


@pytest.mark.parametrize("max_hidden", [0, 1, 2, 10])
def test_thorough_efforts_further_shapes_keep_within_max_hidden(max_hidden):
    shapes = [recipe.padded.hidden for recipe in planned("thorough", 3, max_hidden)]
    assert all(0 < nodes <= max_hidden for shape in shapes for nodes in shape)
    assert max(map(len, shapes)) == {0: 0, 1: 2}.get(max_hidden, 3)


def test_a_wide_table_is_screened_and_solved_without_the_matrix():
    screened = [recipe for recipe in planned("normal", 500) if recipe.n_inputs]
    assert [recipe.search.solver for recipe in screened] == ["cg", "cg", "cholesky"]
    inputs = np.random.default_rng(0).normal(size=(500, 2000))
    rows = Rows(inputs, (inputs[3] * inputs[4] + np.cos(inputs[5]))[None], np.full(2000, 1 / 2000))
    assert np.flatnonzero(relevance_ranks(rows) < 3).tolist() == [3, 4, 5]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"effort": "fast"}, "effort must be one of"),
        ({"task": "cluster"}, "task must be one of"),
        ({"max_hidden": -1}, "max_hidden must be"),
        ({"groups": "batch"}, "the labels themselves"),
        ({"groups": np.zeros(60)}, "at least 2 groups"),
        ({"X": X[:1], "y": y[:1]}, "at least 2 rows"),
        ({"X": np.where(X[7, 1] == X, np.nan, X)}, "row 7, column 1"),
        ({"X": np.zeros((60, 20_001))}, "limited to 20,000 inputs"),
        ({"X": pd.DataFrame({"who": [f"name {i}" for i in range(60)]})}, "too many for categories"),
        ({"X": pd.DataFrame({"when": ["2027-01-02", "2027-01-03"] * 30})}, "dates or times"),
        ({"max_error": [1, 2]}, "max_error must be one number"),
        ({"max_error": 1, "y": y > 0}, "max_error is for numeric targets"),
        ({"max_weights": 0}, "max_weights must be"),
        ({"split": "time"}, "split must be one of"),
        ({"log": True}, "log must be"),
        ({"log": ["speed"]}, "log names 'speed', which is none of 'x0'"),
        ({"log": [1]}, "only a column of positive numbers"),
        ({"start": "model.npz"}, "start must be a Model"),
        ({"tolerance": -1}, "tolerance must be at least"),
    ],
)
def test_bad_input_is_refused_before_anything_compiles(given, message, compilations):
    with pytest.raises(ValueError, match=message):
        fit(**{"X": X, "y": y} | given)
    assert not compilations


def test_a_small_table_of_a_nearby_shape_compiles_nothing(compilations):
    rng = np.random.default_rng(0)
    for n_rows, n_inputs in ((60, 3), (110, 5), (70, 2)):
        compilations.clear()
        rows = rng.uniform(-1, 1, (n_rows, n_inputs))
        model = enn.fit(rows, np.tanh(3 * rows[:, -1]) + 0.05 * rng.normal(size=n_rows), effort="quick").model
        assert model.inputs_used == (n_inputs - 1,) and model.networks[0].architecture.sizes[0] == n_inputs
        assert n_rows == 60 or not compilations


def test_a_long_table_is_sampled_and_a_note_says_so(monkeypatch):
    monkeypatch.setitem(EFFORTS, "quick", replace(EFFORTS["quick"], search_rows=20))
    rows, targets = curve(rows=600, noise=0.05)
    result = enn.fit(rows, targets, effort="quick", max_hidden=0)
    assert "random 480 of the 600 rows" in result.notes[0] and len(result.held_out.rows) == 600

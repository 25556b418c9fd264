"""Grids, logs, laws and slips. The tables have 3 inputs and at most 64 rows, to share compiled programs."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from helpers import curve
from scipy.signal import lfilter

import evojax_nn as enn
from evojax_nn.core.backend import GPU

fit = partial(enn.fit, effort="quick")
X, y = curve(noise=0.05)
NEW, TRUTH = curve(1, 2000, noise=0.05)


def rmse(model, rows=NEW, truth=TRUTH):
    return np.sqrt(np.mean((model.predict(rows) - truth) ** 2))


def coverage(model, rows, truth):
    lower, upper = model.predict_interval(rows)
    return np.mean((lower <= truth) & (truth <= upper))


def test_a_grid_gets_a_model_that_is_smooth_between_its_levels_and_says_so():
    def law(rows):
        return rows[:, 0] * (1 + 0.004 * rows[:, 1]) + 1e-4 * rows[:, 1] ** 2

    rng = np.random.default_rng(0)
    grid = np.array([(load, heat, 1) for load in np.linspace(0, 10, 20) for heat in (0, 30, 80)])
    between = rng.uniform([0, 0, 1], [10, 80, 1], (1000, 3))
    result = fit(grid, law(grid) + 0.002 * rng.normal(size=60))
    assert rmse(result.model, between, law(between)) < min(0.03, 2 * result.error)
    assert coverage(result.model, between, law(between)) > 0.8
    at_a_level, in_the_gap = result.model.predict_std([[5, 30, 1], [5, 55, 1]])
    assert in_the_gap > 2 * at_a_level
    assert "only a few levels of 'x1'" in result.notes[0]


def test_near_replicates_are_held_out_together():
    rng = np.random.default_rng(0)
    rows, targets = (np.repeat(each, 4, axis=0) for each in curve(rows=16, noise=0.3))
    result = fit(rows + 1e-4 * rng.normal(size=rows.shape), targets + 0.001 * rng.normal(size=64))
    assert result.error > 0.25 and result.notes


def test_the_users_groups_decide_even_at_the_same_set_points():
    groups, rows = np.arange(60) // 10, np.tile(X[:10], (6, 1))
    offsets = np.random.default_rng(0).normal(size=6)
    assert fit(rows, rows[:, 0] + offsets[groups], groups=groups).error > 0.8 * offsets.std()


def power_law(seed, n_rows, noise):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame(rng.uniform(1, 6, (n_rows, 3)), columns=["span", "depth", "load"])
    return rows, (rows.load * rows.span**3 / rows.depth**2 * np.exp(noise * rng.normal(size=n_rows))).rename(
        "sag"
    )


def test_a_power_law_gets_logarithms_and_a_relative_error(tmp_path):
    result, (rows, truth) = fit(*power_law(0, 60, 0.02)), power_law(1, 2000, 0.02)
    result.model.save(tmp_path / "m.npz")
    model = enn.load(tmp_path / "m.npz")
    assert (model.logged, model.hidden) == (("span", "depth", "load", "sag"), ())
    assert result.relative_errors == pytest.approx(np.std(model.predict(rows) / truth), rel=0.3)
    assert 0.8 < coverage(model, rows, truth) < 0.97
    assert np.median(model.predict_std(rows) / truth) == pytest.approx(0.02, rel=0.3)
    np.testing.assert_array_equal(model.predict_interval(rows), result.model.predict_interval(rows))
    assert np.isfinite(model.predict_interval(-rows)).all() and model.predict_interval(rows)[0].min() > 0
    assert fit(*power_law(0, 60, 0.02), log=False, max_hidden=0).model.logged == ()
    assert fit(*power_law(0, 60, 0.02), log=["span", 1], max_hidden=0).model.logged == ("span", "depth")


@pytest.mark.parametrize(("column", "value"), [(0, -9999), (3, 40)])
def test_a_wrong_cell_is_named_and_changes_nothing_else(column, value):
    table = np.c_[X, y]
    table[7, column] = value
    result = fit(table[:, :3], table[:, 3])
    assert result.suspect_rows.tolist() == [7] and f"is {value} in row 7" in result.notes[0]
    without = fit(np.delete(X, 7, 0), np.delete(y, 7))
    np.testing.assert_allclose(result.model.predict(NEW), without.model.predict(NEW), atol=0.1)
    assert result.error == pytest.approx(without.error, rel=0.2)


def test_marks_for_failed_runs_do_not_hide_in_a_target_that_spans_decades():
    rows, sag = power_law(0, 60, 0.02)
    result = fit(rows, (50 * sag).mask(np.arange(60) % 5 == 0, -999), max_hidden=0)
    assert result.suspect_rows.tolist() == list(range(0, 60, 5)) and result.relative_errors[0] < 0.03


def test_one_enormous_weight_does_not_decide_the_fit():
    result = fit(X, y, sample_weight=np.where(np.arange(60) == 3, 1e6, 1))
    assert rmse(result.model) < min(0.15, 2 * result.error) and "row weights" in result.notes[0]


def test_intervals_follow_the_noise():
    def table(seed, n_rows):
        rng = np.random.default_rng(seed)
        rows = rng.uniform(-1, 1, (n_rows, 3))
        return rows, rows[:, 1] + 0.1 * 4 ** rows[:, 0] * rng.normal(size=n_rows)

    model, (rows, truth) = fit(*table(0, 600), max_hidden=0).model, table(1, 4000)
    for quarter in np.argsort(rows[:, 0]).reshape(4, -1):
        assert 0.84 < coverage(model, rows[quarter], truth[quarter]) < 0.96
    np.testing.assert_allclose(
        model.predict_std([[-0.8, 0, 0], [0.8, 0, 0]]), 0.1 * 4.0 ** np.array([-0.8, 0.8]), rtol=0.25
    )


def test_a_simulator_is_fitted_closely_and_is_surest_at_its_own_points():
    exact, truth = (np.sin(3 * each[:, 0] + 2 * each[:, 1]) * np.cos(2 * each[:, 2]) for each in (X, NEW))
    rows, new = X, NEW
    result = enn.fit(rows, exact)
    assert rmse(result.model, new, truth) < min(0.2, 2 * result.error)
    assert np.median(result.model.predict_std(rows)) < 0.5 * np.median(result.model.predict_std(new))


def test_max_error_and_max_weights_are_kept():
    rows, exact = curve()
    loose, tight = (fit(rows, exact, max_error=limit) for limit in (0.5, 0.05))
    for result, limit in ((loose, 0.5), (tight, 0.05)):
        assert result.status is enn.Status.TOLERANCE
        assert np.abs(result.model.predict(rows) - exact).max() <= min(limit, result.largest_errors[0] + 1e-9)
    assert loose.model.n_weights < tight.model.n_weights
    assert loose.error >= rmse(loose.model, rows, exact) * 0.999
    small = fit(X, y, max_weights=16).model
    assert small.n_weights <= 16 and rmse(small) < 0.3


def test_a_start_is_updated_and_keeps_its_structure_and_its_intervals():
    first = fit(X[:45], y[:45], max_weights=21).model
    updated = fit(X, y, start=first, max_weights=21)
    np.testing.assert_array_equal(updated.model.networks[0].active, first.networks[0].active)
    assert rmse(updated.model) < min(rmse(first), 1.5 * updated.error)
    assert coverage(updated.model, NEW, TRUTH) > 0.8


def test_an_accelerators_batches_give_as_good_a_fit(use_backend):
    use_backend(GPU)
    result = fit(X, y)
    assert rmse(result.model) < 0.15 and result.status is enn.Status.COMPLETE


def test_the_default_effort_is_accurate_and_honest():
    result = enn.fit(X, y)
    assert rmse(result.ensemble) < 0.1 and 0.7 < result.error / rmse(result.model) < 2


def drifting_log(seed, rows):
    """Three slow inputs, and a slow disturbance that is not measured."""
    shocks = np.random.default_rng(seed).normal(size=(4, rows + 200))
    *inputs, disturbance = lfilter([0.14], np.poly([0.8, 0.8]), shocks)[:, 200:]
    return np.transpose(inputs), np.tanh(inputs[0]) + 0.3 * inputs[1] + 0.2 * disturbance


def test_the_intervals_of_a_log_hold_in_a_later_stretch_of_time():
    later = drifting_log(99, 5000)
    coverages = [coverage(fit(*drifting_log(seed, 128), split="blocks").model, *later) for seed in range(6)]
    assert 0.87 < np.mean(coverages) < 0.99 and min(coverages) > 0.75

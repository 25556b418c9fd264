"""`gradients` and `monotone`. The tables are small, so that they share compiled programs."""

import json
from functools import partial

import numpy as np
import pandas as pd
import pytest
from helpers import curve

import evojax_nn as enn
from evojax_nn.cli.app import run

fit = partial(enn.fit, effort="quick")
NEW, TRUTH = curve(1, 2000)
X, y = curve(rows=20)
SLOPES = np.c_[2 * np.cos(2 * X[:, 0]), X[:, 2], X[:, 1]]


def rmse(model, rows=NEW, truth=TRUTH):
    return np.sqrt(np.mean((model.predict(rows) - truth) ** 2))


def test_gradients_lower_the_error_even_if_some_are_missing_and_whatever_the_units():
    def wave(rows):
        return np.sin(2 * rows[:, 0] + rows[:, 1] * rows[:, 2])

    slopes = np.cos(2 * X[:, :1] + X[:, 1:2] * X[:, 2:]) * np.c_[np.full(20, 2), X[:, 2], X[:, 1]]
    units, some = np.array([1e-3, 1, 1e4]), np.where(np.arange(60).reshape(20, 3) % 5, slopes, np.nan)
    result = fit(X * units, 50 * wave(X), gradients=50 * some / units)
    error = rmse(result.model, NEW * units, 50 * wave(NEW))
    assert error / 50 < rmse(fit(X, wave(X)).model, NEW, wave(NEW)) / 4
    assert result.error > error / 4
    assert not any("gradients" in note for note in result.notes)


def test_gradients_follow_the_logarithms():
    rows, new = np.exp(X), np.exp(NEW * 0.8)
    model = fit(rows, np.exp(y), gradients=SLOPES * np.exp(y)[:, None] / rows, log=[0, 1, 2, "y"]).model
    assert np.std(np.log(model.predict(new)) - np.sin(1.6 * NEW[:, 0]) - 0.64 * NEW[:, 1] * NEW[:, 2]) < 0.02


def test_gradients_of_the_wrong_sign_are_named():
    assert any("slopes by 'x0'" in note for note in fit(X, y, gradients=SLOPES * [-1, 1, 1]).notes)


def test_a_frame_a_file_and_an_estimator_give_the_same_gradients(tmp_path):
    table, slopes = pd.DataFrame(X, columns=list("abc")), np.where([True, False, True], SLOPES, np.nan)
    slopes[3, 0] = np.nan
    expected = fit(X, y, gradients=slopes).model.predict(X)
    by_name = pd.DataFrame({"c": slopes[:, 2], "a": slopes[:, 0]})
    np.testing.assert_allclose(
        enn.EvoRegressor("quick").fit(table, y, gradients=by_name).predict(table), expected
    )
    table.assign(y=y, da=by_name.a, dc=by_name.c).to_csv(tmp_path / "t.csv", index=False)
    options = ["-t", "y", "--gradient", "A=da", "--gradient", "c=DC", "--effort", "quick"]
    assert run(["fit", str(tmp_path / "t.csv"), *options, "-o", str(tmp_path / "m.npz")]) == 0
    np.testing.assert_allclose(enn.load(tmp_path / "m.npz").predict(table), expected)


def saturating(rows):
    return np.tanh(6 * rows[:, 0]) - np.maximum(rows[:, 1], 0) ** 2 + np.sin(2 * rows[:, 2])


def test_a_true_direction_leaves_no_wrong_slope_and_costs_no_accuracy():
    rng, rows = np.random.default_rng(0), curve()[0]
    noisy, points = (
        saturating(rows) + 0.1 * rng.normal(size=60),
        rng.uniform(rows.min(0), rows.max(0), (10_000, 3)),
    )
    free, bounded = fit(rows, noisy), fit(rows, noisy, monotone={0: 1, "x1": -1})
    assert (free.model.gradient(points)[:, :2] * [1, -1]).min() < -0.01
    for model in (bounded.model, bounded.ensemble, *(row.model for row in bounded.front)):
        assert (model.gradient(points)[:, :2] * [1, -1]).min() >= 0
    assert rmse(bounded.model, NEW, saturating(NEW)) < 1.1 * rmse(free.model, NEW, saturating(NEW))
    assert not any("contradict" in note for note in bounded.notes)


def test_a_false_direction_is_kept_to_and_named_and_the_error_stays_honest(tmp_path, capsys):
    rows = curve()[0]
    pd.DataFrame(rows, columns=list("abc")).assign(y=saturating(rows)).to_csv(tmp_path / "t.csv", index=False)
    options = ["-t", "y", "--monotone", "C=falling", "--effort", "quick", "--json"]
    assert run(["fit", str(tmp_path / "t.csv"), *options, "-o", str(tmp_path / "m.npz")]) == 0
    model, summary = enn.load(tmp_path / "m.npz"), json.loads(capsys.readouterr().out)
    assert model.gradient(NEW.clip(rows.min(0), rows.max(0)))[:, 2].max() <= 0
    assert any("contradict" in note and "'c'" in note for note in summary["notes"])
    assert summary["model"]["errors"][0] == pytest.approx(rmse(model, NEW, saturating(NEW)), rel=0.3)


def test_each_output_has_its_own_direction():
    rows, targets = curve(noise=0.05)
    model = fit(rows, np.c_[targets, rows[:, 0]], monotone={0: [-1, 0]}, max_hidden=0).model
    first, second = model.gradient(rows)[0, :, 0]
    assert first <= 0 and second == pytest.approx(1, abs=0.01)


WITH_A_CATEGORY = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "kind": ["p", "q"] * 10})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gradients": SLOPES[:, :2]}, r"shape \(20, 3\)"),
        ({"gradients": SLOPES.T}, r"shape \(20, 3\)"),
        ({"gradients": SLOPES}, "'kind' holds categories"),
        ({"gradients": np.where(SLOPES[4, 0] == SLOPES, np.inf, SLOPES)}, "infinite value in row 4"),
        ({"gradients": pd.DataFrame({"d": y})}, "'d', which X does not have"),
        ({"gradients": pd.DataFrame({"a": y})[::-1]}, "same labels in another order"),
        ({"gradients": [["steep"] * 3] * 20}, "a frame of numbers"),
        ({"gradients": SLOPES, "y": y > 0}, "numeric targets"),
        ({"monotone": ["a"]}, "must be a dict"),
        ({"monotone": {"d": 1}}, "none of the inputs"),
        ({"monotone": {"a": 2}}, "1 to rise"),
        ({"monotone": {"a": [1, 1]}}, "1 to rise"),
        ({"monotone": {"kind": 1}}, "holds categories"),
        ({"monotone": {"a": 1}, "y": y > 0}, "numeric targets"),
    ],
)
def test_bad_knowledge_is_refused_before_any_work(options, message, compilations):
    with pytest.raises(ValueError, match=message):
        fit(**{"X": WITH_A_CATEGORY, "y": y} | options)
    assert not compilations


def test_a_checkpoint_without_gradients_is_not_taken_for_one_with_them(tmp_path):
    fit(X, y, checkpoint=tmp_path / "c")
    with pytest.raises(ValueError, match="gradients was None"):
        fit(X, y, gradients=SLOPES, checkpoint=tmp_path / "c")


def test_gradients_determine_a_linear_model_with_more_inputs_than_rows():
    rows, slopes = X[:2], np.array([1.0, -2, 3])
    model = fit(rows, rows @ slopes, gradients=[slopes] * 2, max_hidden=0).model
    np.testing.assert_allclose(model.gradient(NEW[:1])[0], slopes, rtol=0.02)


def test_directions_and_gradients_follow_their_labels_and_positions_must_agree_with_a_start():
    X = pd.DataFrame(np.random.default_rng(0).uniform(size=(30, 2)), columns=["a", "b"])
    y = pd.DataFrame({"p": X.a + X.b, "q": X.a - X.b})
    linear = partial(enn.fit, effort="quick", max_hidden=0)
    start = linear(X, y, monotone={"b": pd.Series({"q": "falling", "p": 1})}).model
    np.testing.assert_allclose(start.predict(X), y, atol=1e-4)
    for table, options in (
        ((X[["b", "a"]], y), {"monotone": {0: 1}}),
        ((X[["b", "a"]], y), {"gradients": np.ones((30, 2, 2))}),
        ((X, y[["q", "p"]]), {"monotone": {"b": [-1, 1]}}),
        ((X, y[["q", "p"]]), {"max_error": [1, 2]}),
    ):
        with pytest.raises(ValueError, match="another order than the start"):
            linear(*table, start=start, **options)
    with pytest.raises(ValueError, match="no known slope"):
        linear(X, y.p, gradients=pd.Series(np.nan, X.index, name="b"))

"""What the pictures hold is read back from their artists, and the report from its HTML."""

import base64
import io
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from helpers import curve
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from models import AWKWARD, ROWS, as_fit, built, calibrated, cases

import evojax_nn as enn
from evojax_nn import plots
from evojax_nn.fitting.result import Front, FrontRow, HeldOut

CASES = cases()


@pytest.fixture
def ax():
    return Figure().subplots()


def points(ax):
    return np.array(sorted(ax.collections[0].get_offsets().tolist()))


def labels(texts):
    return [text.get_text() for text in texts]


def test_the_diagram_draws_each_weight_by_its_sign_and_greys_what_was_pruned(ax):
    model = built(*CASES["linear"][1:], (4,), kept=0.6).model
    (network,) = model.networks
    first = network.architecture.split(network.weights)[0][:, :-1]
    assert model.hidden[0] < 4 and 0 < np.count_nonzero(first) < first.size
    pruned, live = plots.network(model, before=6, ax=ax).collections[:2]
    assert len(pruned.get_segments()) == 3 * 6 - np.count_nonzero(first)
    drawn = np.zeros_like(first)
    for ((_, left), (_, right)), color in zip(live.get_segments(), live.get_colors(), strict=True):
        drawn[int(6 * (1 - right)), int(3 * (1 - left))] = 1 if tuple(color[:3]) == to_rgb("C0") else -1
    np.testing.assert_array_equal(drawn, np.sign(first))
    assert labels(ax.get_xticklabels())[1] == f"{model.hidden[0]} of 6"


def test_a_model_is_compared_on_the_rows_given_and_a_fit_on_those_it_held_out():
    model, X, y = CASES["ensemble"]
    pairs = np.column_stack([y["<script>"], model.predict(X)[:, 2]])
    ax = plots.predicted(model, X, y.iloc[:, ::-1], output="<script>", ax=Figure().subplots())
    np.testing.assert_array_equal(points(ax), sorted(pairs.tolist()))
    result = as_fit(CASES["ensemble"], HeldOut(np.array([9, 4]), np.array([[0, 1, 0], [0, 2, 0.0]])))
    ax = plots.residuals(result, X, y, output=1, ax=Figure().subplots())
    np.testing.assert_array_equal(points(ax), [[1, y.iloc[9, 1] - 1], [2, y.iloc[4, 1] - 2]])


@pytest.mark.parametrize("name", ["two classes", "numbered classes"])
def test_the_confusion_matrix_counts_as_pandas_does(name, ax):
    model, X, y = CASES[name]
    expected = pd.crosstab(y.ravel(), model.predict(X).ravel()).reindex(columns=model.classes, fill_value=0)
    assert labels(plots.confusion(model, X, y, ax=ax).texts) == list(map(str, expected.to_numpy().ravel()))
    assert ax.get_title() == f"{np.mean(model.predict(X) == y):.1%} right"


@pytest.mark.parametrize("column", ["speed", "cylinders"])
def test_an_effect_is_the_prediction_and_its_interval_around_the_typical_row(column, ax):
    model, X, _ = calibrated(CASES["ensemble"])
    X = X.assign(coated=["no"] * 20 + ["yes"] * 40, 두께=["for"] * 59 + ["$x$"])
    grid, drawn = plots.effect(model, X, column, output=2, level=0.8, ax=ax).lines[0].get_data()
    if column == "speed":
        assert (grid[0], grid[-1]) == (X.speed.min(), X.speed.max())
    typical = {name: cells.median() if cells.dtype == float else cells.mode()[0] for name, cells in X.items()}
    rows = pd.DataFrame(typical | {column: grid if column == "speed" else [1, 2, 4]})
    np.testing.assert_allclose(drawn, model.predict(rows)[:, 2])
    band = np.concatenate([path.vertices[:, 1] for path in ax.collections[0].get_paths()])
    np.testing.assert_allclose(
        np.unique(band), np.unique(np.array(model.predict_interval(rows, 0.8))[..., 2])
    )


def test_a_classifiers_effect_has_a_curve_for_each_class(ax):
    model, X, _ = CASES["numbered classes"]
    plots.effect(model, X, 1, ax=ax)
    rows = np.tile(np.median(X, axis=0), (200, 1))
    rows[:, 1] = ax.lines[0].get_xdata()
    np.testing.assert_allclose([line.get_ydata() for line in ax.lines], model.predict_proba(rows).T)
    assert labels(ax.get_legend().texts) == ["7", "30", "500"]


def test_the_front_and_the_importance_show_the_fits_figures(ax):
    result, linear = as_fit(CASES["huge"]), CASES["linear"].model
    result = replace(
        result,
        front=Front([FrontRow(linear, np.array([9.0])), *result.front]),
        importance={"b": 0.75, "a": 0.25},
    )
    sizes, chosen, ensemble = (line.get_xydata().tolist() for line in plots.front(result, ax=ax).lines)
    assert (sizes, chosen, ensemble[0][1]) == ([[4, 9], [21, 0.25]], [[21, 0.25]], 0.125)
    assert (labels(ax.texts), ax.get_yscale()) == (["linear", "4"], "log")
    ax = plots.importance(result, ax=Figure().subplots())
    assert ([bar.get_width() for bar in ax.patches], labels(ax.get_yticklabels())) == (
        [0.75, 0.25],
        ["b", "a"],
    )


def test_a_history_has_a_curve_for_each_stage_and_its_validation(ax):
    run = enn.train(*curve(), hidden=4, stages=[enn.LM(steps=3), enn.LM(steps=4)], validation=curve(1))
    lines = plots.history(run, stages=["first"], ax=ax).lines
    assert labels(ax.get_legend().texts) == ["first", "first, validation", "stage 2", "stage 2, validation"]
    assert lines[2].get_xdata().tolist() == [4, 5, 6, 7]
    np.testing.assert_array_equal(lines[1].get_ydata(), run.history.validation_loss[:3])


def test_a_sweep_has_a_row_of_runs_for_each_setting(ax):
    runs = enn.sweep(*curve(), hidden=4, stages=[enn.LM()], seeds=range(3), grid={"LM.steps": [1, 30]})
    losses, places = plots.sweep(runs, ax=ax).collections[0].get_offsets().T
    frame = runs.to_frame()
    assert (labels(ax.get_yticklabels()), ax.get_ylabel()) == (["1", "30"], "LM.steps")
    assert sorted(losses[places.round() == 1]) == sorted(frame.loss[frame["LM.steps"] == 30])


def test_without_axes_a_new_figure_is_made_and_another_font_supplies_missing_characters():
    matplotlib.use("agg")
    from matplotlib import pyplot

    X, y = curve()
    # Matplotlib brings a font with this letter, but not as its default. A missing one would warn.
    ax = plots.network(built(pd.DataFrame(X, columns=["\N{SCRIPT SMALL G}", "$\\bad{$", "c"]), y, (2,)).model)
    ax.figure.savefig(io.BytesIO())
    assert pyplot.gcf() is ax.figure
    pyplot.close(ax.figure)


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: plots.predicted(*CASES["two classes"]), "Use `confusion`"),
        (lambda: plots.confusion(*CASES["huge"]), "predicts numbers"),
        (lambda: plots.residuals(*CASES["two layers"], output="z"), "no output 'z'"),
        (lambda: plots.effect(*CASES["huge"][:2], 3), r"no input 3.*\['x0', 'x1', 'x2'\]"),
        (lambda: plots.predicted(*CASES["huge"][:2], [1]), "60 and 1"),
        (lambda: plots.predicted(as_fit(CASES["huge"]), [[1, 2, 3]], [1]), "the table that `fit` was given"),
        (
            lambda: plots.predicted(as_fit(case := CASES["huge"]), case.X[::-1], case.y[::-1]),
            "the table that",
        ),
        (lambda: plots.history(as_fit(CASES["huge"])), "has a history, not a Fit"),
        (lambda: plots.predicted(*CASES["huge"][:2], None), "y must be a column"),
        (lambda: plots.network([1]), "needs a model"),
        (lambda: plots.network(as_fit(CASES["huge"]), before=3), "cannot come from 3"),
        (lambda: plots.network(CASES["ensemble"].model, member=4), "from 0 to 3"),
    ],
)
def test_a_mistake_is_named(draw, message):
    with pytest.raises(ValueError, match=message):
        draw()


class Report(HTMLParser):
    def __init__(self, result, X, y, path):
        super().__init__()
        self.tags, self.texts, self.pictures = set(), [], {}
        plots.write_report(path, result, X, y)
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        assert not {"href", "src"} & dict(attrs).keys() or tag == "img"
        if tag == "img":
            drawing = base64.b64decode(
                dict(attrs)["src"].removeprefix("data:image/svg+xml;base64,"), validate=True
            )
            texts = ElementTree.fromstring(drawing).iterfind(".//{*}text")
            self.pictures[dict(attrs)["alt"]] = [each.text for each in texts]

    def handle_data(self, data):
        self.texts.append(data)


def test_the_report_of_an_arrow_table_is_that_of_its_pandas_frame(tmp_path):
    _, X, y = CASES["pruned"]
    result = as_fit(built(X, y, (2,)))
    expected = Report(result, X, y, tmp_path / "pandas.html")
    assert Report(result, pa.table(X.iloc[:, ::-1]), y, tmp_path / "arrow.html").pictures == expected.pictures


def test_the_report_keeps_names_as_text_in_its_tables_and_pictures(tmp_path):
    _, X, y = CASES["pruned"]
    y = pd.Series(y, name="</title><script>")
    report = Report(as_fit(built(X, y, (2,))), X, y, tmp_path / "r.html")
    shown = {name.replace("\n", "\\n").replace("\u202e", "\\u202e") for name in AWKWARD}
    assert "script" not in report.tags
    assert shown | {"A model of </title><script>", "0.25", "0.125"} <= set(report.texts)
    assert shown <= set(report.pictures["The network"])
    assert "$x$" in report.pictures["The effect of $x$ on </title><script>"]


@pytest.mark.parametrize(
    ("name", "n_pictures"), [("constant", 4), ("tiny", 6), ("voting", 9), ("two layers", 18)]
)
def test_every_kind_of_fit_has_a_report(name, n_pictures, tmp_path):
    _, X, y = CASES[name]
    X = X.tolist() if name == "tiny" else X
    assert len(Report(as_fit(CASES[name]), X, y, tmp_path / "r.html").pictures) == n_pictures


def test_a_report_on_a_large_wide_table_stays_small(tmp_path):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(ROWS, 200))).add_prefix("a long name " * 10)
    case = built(X, X.iloc[:, 0], (40,))
    X = X.iloc[np.arange(50_000) % ROWS]
    result = as_fit(
        case._replace(X=X, y=X.iloc[:, 0]), HeldOut(np.arange(len(X)), np.linspace(-2, 2, len(X)))
    )
    report = Report(result, X, X.iloc[:, 0], tmp_path / "r.html")
    assert (tmp_path / "r.html").stat().st_size < 1_500_000
    assert "(20 drawn)" in report.pictures["The network"]
    assert set(X) <= set(report.texts)

"""The benchmarks' tables follow their laws, and their verdicts can go either way."""

import json
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import curve

import accuracy
import evojax_nn as enn
from benchmarks import decisions, field, field_tables, structure
from benchmarks.formulas import FORMULAS
from benchmarks.tasks import Scope


@pytest.mark.parametrize(
    ("name", "point", "expected"),
    [
        ("branin", [np.pi, 2.275], 0.397887),
        ("hartmann", [0.114614, 0.555649, 0.852547], -3.86278),
        ("ishigami", [np.pi / 2, np.pi / 2, 1], 8.1),
        ("friedman", [1, 0.5, 0, 1, 1], 30),
        ("arm", [1, 0, np.pi / 2, 0, 0.3, 0.3, 0.4, 0.4], 1),
        ("beam", [1, 1, 4e6, 3, 4], 5),
    ],
)
def test_formulas_have_their_known_values(name, point, expected):
    assert FORMULAS[name].function(np.array(point, float)[:, None]) == pytest.approx([expected], rel=1e-5)


def fit_that_knows_the_law(half_width=0.1645, bias=0.0, **members):
    """A stand-in for `fit`, for the tables whose law is `smooth_law`."""

    def fit(X, _y, **_):
        def predict(rows):
            return field_tables.smooth_law(rows) + bias * (X.min() < -9000)

        def predict_interval(rows, level):
            assert level == 0.9
            return predict(rows) - half_width, predict(rows) + half_width

        model = SimpleNamespace(predict=predict, predict_interval=predict_interval)
        return SimpleNamespace(**{"model": model, "error": 0.1, "notes": [], "suspect_rows": []} | members)

    return fit


NAMED = {"notes": ["Row 7 has a wild value of 'x0'."], "suspect_rows": [7]}


@pytest.mark.parametrize(
    ("case", "fit", "failures"),
    [
        ("clean", {}, []),
        ("clean", NAMED | {"error": 0.05, "half_width": 0.1}, ["said", "covered", "no notes"]),
        ("sentinel_input", NAMED, []),
        ("sentinel_input", {"bias": 0.1}, ["true", "row named", "input named"]),
        ("near_replicates", {"error": 0.6}, []),
        ("near_replicates", {"error": 0.01}, ["said"]),
        ("growing_noise", {"half_width": 0.6}, ["quarter 1", "quarter 2", "quarter 4"]),
    ],
)
def test_a_field_case_names_the_conditions_that_fail(case, fit, failures, monkeypatch):
    monkeypatch.setattr(enn, "fit", fit_that_knows_the_law(**fit))
    (row,) = field.field_cases(Scope(cases=(case,), seeds=2))
    assert row["seeds that fail"] == "; ".join(f"{name}: [0, 1]" for name in failures)
    assert row["holds"] == (0 if failures else 2)


def test_a_restart_wins_only_if_it_is_both_smaller_and_as_accurate():
    def model(n_weights, error):
        return SimpleNamespace(n_weights=n_weights, predict=lambda rows: rows + error)

    picks = {8: model(40, 0.5), 4: model(20, 1.04), 2: model(10, 1.06)}
    row = structure.against_picks(model(40, 1), picks, [np.zeros(3), np.zeros(3)])
    assert (row["picked RMSE"], row["picked wins"], row["sizes that win"]) == (0.5, False, [4])


def test_restarts_are_picked_for_each_size_with_the_best_first():
    picks = structure.picked(*curve(rows=75), enn.LM(steps=15), [1, 4], seconds=0.01)
    assert [(nodes, model.hidden) for nodes, model in picks.items()] == [(4, (4,)), (1, (1,))]


def test_the_script_compares_with_a_gaussian_process_and_keeps_that_for_the_next_run(tmp_path, monkeypatch):
    arguments = ["--quick", "--only", "simulators", "--cases", "beam", "--out", str(tmp_path)]
    monkeypatch.setattr(sys, "argv", ["script", *arguments])
    accuracy.main()
    design, physical, _ = json.loads((tmp_path / "accuracy.json").read_text())["simulators"]
    assert design["GP with logs"] < design["GP"] / 2  # The formula is nearly a product of powers.
    assert physical["model / GP"] == pytest.approx(design["model"] / design["GP"])
    monkeypatch.setattr("sklearn.gaussian_process.GaussianProcessRegressor.fit", None)
    accuracy.main()
    assert json.loads((tmp_path / "accuracy.json").read_text())["simulators"][0]["GP"] == design["GP"]


def test_the_benchmarks_of_decisions_run_and_a_campaign_can_only_lower_the_regret():
    scope = Scope(quick=True, seeds=1, cases=("branin", "ripple"))
    (regret,), (design,) = decisions.regret(scope), decisions.exploration(scope)
    first = FORMULAS["branin"].split(10)[1].min() - 0.397887
    assert (
        0
        < min(regret["suggest"], regret["GP with EI"])
        <= max(regret["suggest"], regret["GP with EI"])
        <= first
    )
    assert 0 < design["suggest, 70%"] < 0.5  # The ripple's height is 0.43.

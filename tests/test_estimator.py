import os
import pickle

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import evojax_nn as enn

SETTINGS = {"effort": "quick", "max_hidden": 0}
# With hidden nodes, the checks' many shapes of table take minutes to compile, so that is done on request.
CHECKED = {"effort": "quick"} if os.environ.get("EVOJAX_NN_SLOW_TESTS") else SETTINGS
EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": (
        "A weight of 2 is a repeated row in the loss, but is one row to the evidence and the folds."
    ),
}


@parametrize_with_checks(
    [enn.EvoRegressor(**CHECKED), enn.EvoClassifier(**CHECKED)],
    expected_failed_checks=lambda estimator: EXPECTED_FAILURES,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"speed": rng.normal(50, 10, 60), "metal": rng.choice(["iron", "tin"], 60)})
    return X, (X.speed / 10 - 2 * (X.metal == "tin") + rng.normal(0, 0.1, 60)).rename("wear")


def test_a_frame_keeps_its_names_and_categories_through_joblib(table, tmp_path):
    X, y = table
    joblib.dump(enn.EvoRegressor(**SETTINGS, random_state=4).fit(X, y), tmp_path / "estimator")
    estimator, shuffled = joblib.load(tmp_path / "estimator"), X[["metal", "speed"]].assign(extra="text")
    assert estimator.feature_names_in_.tolist() == ["speed", "metal"]
    assert estimator.model_.schema.target_names == ["wear"]
    np.testing.assert_array_equal(
        estimator.predict(shuffled), enn.fit(X, y, seed=4, **SETTINGS).model.predict(X)
    )
    lower, upper = estimator.predict_interval(X, 0.8)
    assert 0.7 < y.between(lower, upper).mean() < 0.95
    with pytest.raises(ValueError, match=r"lacks the columns \['metal'\]"):
        estimator.predict(X[["speed"]])


@pytest.mark.parametrize("library", [pl.DataFrame, pa.table])
def test_other_libraries_frames_and_labelled_rows_keep_their_names(library, table):
    X, y = table
    frame = library(X.assign(wear=y).to_dict("list"))
    estimator = enn.EvoRegressor(**SETTINGS).fit(frame.select(["speed", "metal"]), frame.select(["wear"]))
    expected = enn.EvoRegressor(**SETTINGS).fit(X, y).predict(X)
    assert (estimator.feature_names_in_.tolist(), estimator.model_.schema.target_names) == ([*X], ["wear"])
    np.testing.assert_array_equal(estimator.predict(frame.select(["wear", "metal", "speed"]))[:, 0], expected)
    np.testing.assert_allclose(estimator.predict([X.iloc[3, ::-1]])[:, 0], expected[3])


def test_an_estimator_that_was_fitted_on_an_array_warns_about_a_frame_and_misreads_no_text(table):
    X, y = table
    X = pd.get_dummies(X, drop_first=True, dtype=float)
    estimator = enn.EvoRegressor(**SETTINGS).fit(X.to_numpy(), y)
    with pytest.warns(UserWarning, match="X has feature names, but EvoRegressor was fitted without"):
        estimator.predict(X)
    with pytest.raises(ValueError, match="'1_11', not a number"):
        estimator.predict(np.array([["1_11", 0]], object))


def test_a_label_with_a_stray_space_belongs_to_its_class(table):
    X, _ = table
    y = np.where(X.metal == "tin", "yes", "no").astype(object)
    y[np.flatnonzero(y == "yes")[[0, -1]]] = ["yes\xa0", "yes "]
    estimator = enn.EvoClassifier(**SETTINGS).fit(X, y)
    assert estimator.classes_.tolist() == ["no", "yes"]
    assert estimator.score(X, y) == 1
    assert estimator.score(X[:2], ["maybe", y[1]], sample_weight=[1, 3]) == 0.75


def test_a_declared_category_that_a_training_fold_lacks_still_gets_a_score(table):
    X, y = table
    X.loc[0, "metal"] = "lead"
    X = X.astype({"metal": "category"})
    assert cross_val_score(enn.EvoRegressor(**SETTINGS), X, y, cv=3, error_score="raise").min() > 0.8
    model = enn.EvoRegressor(**SETTINGS).fit(X[1:], y[1:]).model_
    assert model.outside_range(X).tolist() == [True] + [False] * 59


def test_importances_are_in_the_order_of_the_columns(table):
    X, y = table
    estimator = enn.EvoRegressor(**SETTINGS, ensemble=True).fit(X, y - 4 * (X.metal == "tin"))
    np.testing.assert_allclose(estimator.feature_importances_, [0.1, 0.9], atol=0.06)
    assert estimator.model_ is estimator.result_.ensemble


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [(enn.EvoRegressor, LinearRegression()), (enn.EvoClassifier, LinearDiscriminantAnalysis())],
)
def test_a_pipeline_cross_validates_as_well_as_scikit_learns_linear_model(ours, theirs, table):
    X, y = table
    X = pd.get_dummies(X, drop_first=True, dtype=float)
    y = y if ours is enn.EvoRegressor else np.where(y > 4, "worn", "fine")
    own, expected = (
        cross_val_score(clone(make_pipeline(StandardScaler(), each)), X, y, cv=3).mean()
        for each in (ours(**SETTINGS), theirs)
    )
    assert own == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize("estimator", [enn.EvoRegressor(), enn.EvoClassifier()])
def test_a_missing_value_is_named_by_row(estimator):
    X, y = np.arange(8.0).reshape(4, 2), np.array([0.0, 1, 0, 1])
    with pytest.raises(ValueError, match=r"X has a missing value \(NaN\) in row 2, column 1"):
        estimator.fit(np.where(X == 5, np.nan, X), y)
    with pytest.raises(ValueError, match=r"y has a missing value \(NaN\) in row 3"):
        estimator.fit(X, [0, 1, 0, np.nan])


def test_a_stored_estimator_holds_no_training_rows():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(50, 2))
    targets = rows @ [1, 2] + 0.1 * rng.normal(size=50)
    estimator = enn.EvoRegressor("quick", max_hidden=0).fit(rows, targets)
    stored = pickle.dumps(estimator)
    private = [*rows.ravel(), *targets, *estimator.result_.held_out.predictions]
    assert sum(value.tobytes() in stored for value in private) == 4  # The ends of each input's range.
    np.testing.assert_array_equal(pickle.loads(stored).predict_std(rows), estimator.predict_std(rows))
    assert len(estimator.result_.held_out.rows) == 50

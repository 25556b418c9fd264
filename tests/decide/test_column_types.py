"""Decisions keep to the values that a column can take, and give them in the column's own type."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from models import built

import evojax_nn as enn

rng = np.random.default_rng(0)
TABLE = pd.DataFrame({"load": rng.uniform(size=20), "on": [True, False] * 10})
y = TABLE.load + TABLE.on


def test_a_saved_model_is_asked_only_for_true_or_false_and_for_categories_that_it_saw(tmp_path):
    X = TABLE.assign(kind=pd.Categorical(["u", "u", "v", "v"] * 5, ["old", "u", "v"]))
    built(X, y, (4,)).model.save(tmp_path / "m")
    model = enn.load(tmp_path / "m")
    goal = model.predict(X).mean()
    found = enn.find_inputs(model, goal, n=20)
    assert found.inputs.on.dtype == bool and set(found.inputs.kind) <= {"u", "v"}
    assert found.prediction == pytest.approx(goal) and found.reached.all()
    assert "prediction" in repr(found)
    assert enn.find_inputs(model, goal, fixed={"on": True}).inputs.on.all()
    assert set(enn.find_inputs(model, goal, bounds={"kind": ["old"]}).inputs.kind) == {"old"}
    assert enn.find_inputs(model, goal, bounds={"load": (-1e12, 1e12)}).reached.all()


@pytest.mark.parametrize("dtype", [bool, object, "boolean"])
def test_switches_are_suggested_as_true_or_false(dtype):
    rows = enn.suggest(TABLE.astype({"on": dtype}), y, n=4)
    assert rows.on.dtype == dtype and set(rows.on) <= {True, False}


def test_intervals_numbered_categories_and_a_name_like_a_pattern_come_back_as_they_were():
    X = TABLE.assign(band=pd.cut(rng.uniform(size=20), 3))
    assert set(enn.suggest(X, y, n=3).band) <= set(X.band)
    arrow = pa.Table.from_pandas(TABLE.assign(teeth=pd.Categorical([8, 8, 12, 12] * 5)))
    assert set(enn.suggest(arrow, y, n=3)["teeth"].to_pylist()) <= {8, 12}
    polars = pl.DataFrame({"load": TABLE.load.to_numpy(), "*": ["u", "v"] * 10})
    assert enn.suggest(polars, y, n=3).schema == polars.schema


def test_a_pair_of_bounds_for_each_input_is_not_taken_for_the_lows_and_the_highs():
    with pytest.raises(ValueError, match="one tuple"):
        enn.suggest(rng.uniform(size=(20, 2)), y, bounds=[(0, 0.2), (0.8, 1)])

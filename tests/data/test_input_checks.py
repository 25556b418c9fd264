"""Wild cells, copies of a target, and codes of categories."""

import numpy as np
import pandas as pd
import pytest

from evojax_nn.data.dataset import Dataset
from evojax_nn.data.input_notes import input_notes
from evojax_nn.data.table import as_table, as_targets
from evojax_nn.data.wild_inputs import find_wild_inputs

N = 200


def dataset(X, y):
    return Dataset.checked(as_table(X, "X"), as_targets(y, None))


def wild_cells(X):
    return find_wild_inputs(dataset(X, np.zeros(len(X)))).tolist()


def notes(X, y):
    return list(input_notes(dataset(X, y)))


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("unit", [1, 1e-200, 1e200])
def test_sentinels_and_slips_are_found(seed, unit):
    rng = np.random.default_rng(seed)
    X = np.c_[
        rng.normal(size=N), rng.uniform(40, 80, (N, 3)), rng.lognormal(0, 0.7, N), rng.integers(2, size=N)
    ]
    sound = X.copy()
    X[7, 0] = -9999
    X[10:20, 1], X[20:26, 1] = 9999, -999
    X[30:32, 2] *= 1000
    X[40, 3] /= 1000
    X[50:55, 4] = -999
    X[60, 5] = 9999
    assert wild_cells(unit * X) == np.argwhere(sound != X).tolist()


SOUND = {
    "normal": lambda rng: rng.normal(size=(N, 20)),
    "few rows": lambda rng: rng.exponential(size=(12, 20)),
    "one row": lambda rng: rng.random((1, 2)),
    "constant": lambda rng: np.full((N, 2), [0, 5]),
    "log-normal": lambda rng: rng.lognormal(0, np.linspace(0.5, 4, 20), (N, 20)),
    "heavy tails": lambda rng: rng.standard_t(4, (N, 20)),
    "decades": lambda rng: np.c_[np.logspace(-9, 9, 19), np.logspace(0, 36, 19)],
    "mostly zero": lambda rng: rng.lognormal(5, 1, (N, 20)) * (rng.random((N, 20)) < 0.03),
    "seldom zero": lambda rng: rng.normal(300, 1, (N, 20)) * (rng.random((N, 20)) < 0.97),
    "rare indicators": lambda rng: np.eye(N, 3),
    "uneven levels": lambda rng: rng.choice([1, 2, 1000], (N, 3)),
    "a second regime": lambda rng: rng.normal(0, 0.01, N) + rng.uniform(5, 10, N) * (np.arange(N) < 12),
}


@pytest.mark.parametrize("name", SOUND)
def test_sound_columns_are_left_alone(name):
    for seed in range(5):
        assert wild_cells(SOUND[name](np.random.default_rng(seed))) == []


def test_a_copy_of_a_target_is_named_in_any_units():
    rng = np.random.default_rng(0)
    y = pd.DataFrame({"flow": rng.random(N), "celsius": rng.uniform(0, 100, N), "fixed": 1})
    X = pd.DataFrame({"kind": rng.choice([*"abc"], N), "same": 3, "close": y.celsius + rng.normal(size=N)})
    assert notes(X, y) == []
    (note,) = notes(X.assign(fahrenheit=(1.8 * y.celsius + 32).round(1)), y)
    assert "'fahrenheit' is a copy of the target 'celsius'" in note
    (note,) = notes(np.c_[X.close, -1e200 * y.flow], y.flow.to_numpy())
    assert "'x1' is a copy of the target y," in note


def test_a_copy_of_the_classes_must_match_them_all():
    y = np.random.default_rng(0).choice([*"abc"], N)
    (note,) = notes(pd.DataFrame({"is_a": y == "a", "label": y}), y)
    assert "'label' is a copy" in note


@pytest.mark.parametrize("seed", range(5))
def test_codes_are_noted_only_if_their_means_jump_about(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"kind": rng.choice([*"abc"], N), "code": rng.integers(1, 9, N), "load": rng.random(N)})
    rest = X.load + 0.1 * rng.normal(size=N)
    jumps = np.array([0, 3, -1, 2, 2, -2, 4, 0, 1])[X.code]
    (note,) = notes(X, jumps + rest)
    assert "'code' holds whole numbers from 1 to 8" in note
    assert notes(X.astype({"code": "category"}), jumps + rest) == []
    for effect in (0, X.code, (X.code - 4) ** 2, np.sin(X.code), np.exp(X.code), X.code > 4, 0.01 * jumps):
        assert notes(X, 5 * effect + rest) == []

"""Seeded properties of `fit` over random tables, which are small enough to share compiled programs."""

from functools import partial

import numpy as np
import pytest

import evojax_nn as enn

fit = partial(enn.fit, effort="quick")


def random_table(seed):
    """A training table and fresh rows, with a random size, law, distribution and noise."""
    rng = np.random.default_rng(seed)
    n_rows, n_inputs = rng.integers(80, 128), rng.integers(2, 6)
    X = rng.uniform(-1.7, 1.7, (3000, n_inputs)) if seed % 2 else rng.normal(size=(3000, n_inputs))
    y = np.tanh(X @ rng.normal(size=(n_inputs, 3)) / n_inputs**0.5 + rng.normal(size=3)) @ rng.normal(size=3)
    noise = rng.laplace(size=3000) / 2**0.5 if seed % 3 else rng.normal(size=3000)
    y = y / y.std() + rng.uniform(0.05, 0.3) * noise
    return X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:]


def rmse(predictions, truth):
    return np.sqrt(np.mean((predictions - truth) ** 2))


def test_stated_errors_and_coverage_hold_over_random_tables():
    ratios, coverages = [], []
    for X, y, new, truth in map(random_table, range(10)):
        result = fit(X, y)
        lower, upper = result.model.predict_interval(new)
        ratios.append(result.error / rmse(result.model.predict(new), truth))
        coverages.append(np.mean((lower <= truth) & (truth <= upper)))
    assert 0.85 < np.median(ratios) < 1.2 and min(ratios) > 0.6
    assert 0.86 < np.mean(coverages) < 0.95 and min(coverages) > 0.75


@pytest.mark.parametrize("seed", range(3))
def test_units_and_the_order_of_columns_and_rows_matter_no_more_than_a_seed(seed):
    (X, y, new, truth), rng = random_table(seed), np.random.default_rng(seed)
    units, columns, rows = (
        10.0 ** rng.integers(-9, 9, X.shape[1]),
        rng.permutation(X.shape[1]),
        X[:, 0].argsort(),
    )
    plain, changed = fit(X, y), fit((X * units)[rows][:, columns], 1e6 * y[rows])
    predictions = changed.model.predict((new * units)[:, columns]) / 1e6
    assert rmse(predictions, truth) == pytest.approx(rmse(plain.model.predict(new), truth), rel=0.15)
    assert changed.error / 1e6 == pytest.approx(plain.error, rel=0.2)
    assert len(changed.notes) == len(plain.notes)

"""Logarithms of inputs and targets inside a model."""

import pickle
from dataclasses import replace

import jax
import numpy as np
import pandas as pd
import pytest
from helpers import reference
from models import built, calibrated, cases, with_random_logarithms

import evojax_nn as enn
from evojax_nn.data.scaling import Columns, Scaling, floored_log

X = pd.DataFrame(np.exp(np.random.default_rng(0).normal(size=(60, 2))), columns=["load", "span"])
y = (1e4 * X.load**2 / X.span).rename("bend")
POWER_LAW = built(X, y, (), logged=([True, True], [True])).model


def test_logged_columns_are_standardised_as_logarithms():
    weights = np.arange(60) / np.arange(60).sum()
    scaling = Scaling.standard(Columns(X.to_numpy()), weights, logged=np.array([True, False]))
    values = np.column_stack([np.log(X.load), X.span])
    values -= weights @ values
    np.testing.assert_allclose(scaling.apply(X.to_numpy()).T, values / np.sqrt(weights @ values**2))
    np.testing.assert_allclose(scaling.undo(scaling.apply(X.to_numpy())), X)
    assert (scaling.logged.tolist(), scaling.floors) == ([True, False], ((0, X.load.min()),))
    with pytest.raises(ValueError, match=r"Column 1 .* no logarithm"):
        Scaling.standard(Columns(np.array([[1.0, 0], [2, 1]])), np.full(2, 0.5), logged=np.ones(2, bool))


def test_a_logged_constant_does_not_blow_its_rounding_up():
    rows = np.array([[1], [1 + 2e-16]])
    assert (
        np.abs(Scaling.standard(Columns(rows), np.full(2, 0.5), np.ones(1, bool)).apply(rows)).max() < 1e-15
    )


@pytest.mark.parametrize("floor", [1e-300, 1e-3, 1, 1e200])
def test_the_logarithm_goes_on_smoothly_and_finitely_below_its_floor(floor):
    largest, step = np.finfo(float).max, 1e-6
    x = np.array([-largest, -floor, 0, floor * (1 - step), floor, floor * (1 + step), largest])
    g = floored_log(x, floor)
    assert np.isfinite(g).all() and (np.diff(g) > 0).all()
    np.testing.assert_array_equal(g[4:], np.log(x[4:]))
    np.testing.assert_allclose(np.diff(g[3:6]) / step, 1, rtol=1e-5)


def test_an_ensemble_averages_in_the_users_units():
    model = built(X, y, (3,), (2, 2), logged=([True, False], [True])).model
    inputs, logs = np.column_stack([np.log(X.load), X.span]), np.log(y.to_numpy())
    scaled = (inputs - inputs.mean(axis=0)) / inputs.std(axis=0)
    outputs = [reference(each.architecture, each.weights, scaled)[:, 0] for each in model.networks]
    np.testing.assert_allclose(
        model.predict(X), np.exp(np.array(outputs) * logs.std() + logs.mean()).mean(axis=0)
    )
    assert (model.predict([[-1e300, 1e300], [0, 0]]) > 0).all()
    assert repr(model).endswith("2 of 2 inputs used, logarithms of load, bend)")


@pytest.mark.parametrize("seed", range(12))
def test_the_gradient_agrees_with_central_differences(seed):
    model, rows = with_random_logarithms(seed)
    scales = model.schema.input_range[0]
    changes = [model.predict(rows + step) - model.predict(rows - step) for step in np.diag(1e-6 * scales)]
    sizes = np.abs(model.predict(rows)).max(axis=0)[:, None]
    np.testing.assert_allclose(
        model.gradient(rows) * scales / sizes, np.stack(changes, axis=-1) / 2e-6 / sizes, rtol=1e-4, atol=1e-8
    )


def test_jax_finds_the_same_gradient_at_the_floor_and_below_it():
    rows = np.vstack([X.min(), [0, -2], X.max()])
    slopes = jax.jit(jax.vmap(jax.grad(POWER_LAW.to_jax())))(rows)
    np.testing.assert_allclose(slopes, POWER_LAW.gradient(rows), rtol=1e-4)


def test_the_excess_is_in_logarithms_and_a_wider_range_changes_no_prediction():
    schema, (low, high) = POWER_LAW.schema, POWER_LAW.schema.input_range
    rows = np.array([high, np.e * high, 0 * low, np.nextafter(high, np.inf)])
    expected = np.array([[0], [1], [-np.log(2)], [0]]) / np.log(X).std(ddof=0).to_numpy()
    np.testing.assert_allclose(schema.excess(rows), expected, atol=1e-12)
    assert POWER_LAW.outside_range(rows).tolist() == [False, True, True, True]
    wider = replace(POWER_LAW, schema=schema.widened(Columns(rows)))
    assert not wider.schema.excess(rows).any()
    np.testing.assert_array_equal(wider.predict(rows), POWER_LAW.predict(rows))


def test_training_goes_on_in_logarithms_even_below_the_earlier_targets():
    new = X * [0.1, 1]
    new = new.assign(load=new.load.clip(lower=X.load.min()), span=5 * new.span)
    targets = 1e4 * new.load**2 / new.span
    assert targets.min() < y.min()
    run = enn.train(new, targets, start=POWER_LAW, stages=enn.LM())
    np.testing.assert_allclose(run.model.predict(X), y, rtol=1e-3)
    run = enn.train(X, y, start=POWER_LAW, stages=enn.LM(), tolerance=100)
    assert run.status is enn.Status.TOLERANCE and np.mean((run.model.predict(X) - y) ** 2) <= 100
    with pytest.raises(ValueError, match=r"y must be positive.*holds 0"):
        enn.train(X, y.where(y.index != 7, 0), start=POWER_LAW)


def test_a_custom_loss_gets_predictions_in_the_users_units():
    def loss(predictions, targets):
        return jax.numpy.log(predictions / targets) ** 2

    run = enn.train(X, y, start=POWER_LAW, loss=loss, stages=enn.CG(steps=50))
    np.testing.assert_allclose(run.model.predict(X), y, rtol=0.01)


@pytest.mark.parametrize("name", ["logarithms", "logged ensemble", "categories"])
def test_a_pickle_holds_the_model_and_none_of_the_packages_classes(name):
    model, rows, _ = calibrated(cases()[name])
    pickled = pickle.dumps(model)
    np.testing.assert_array_equal(pickle.loads(pickled).predict_interval(rows), model.predict_interval(rows))
    assert pickled.count(b"evojax_nn") == 1

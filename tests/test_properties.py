"""Seeded properties over scales, masks and shapes. Training keeps to one shape, so that it compiles once."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import curve, problem_of, reference
from hypothesis import given, settings
from hypothesis import strategies as st

import evojax_nn as enn
from evojax_nn.network.network import Network
from evojax_nn.network.structure import connect

seeded = settings(derandomize=True, deadline=None, max_examples=40, database=None)
seeds = st.integers(0, 2**31)
X, y = curve()


@seeded
@given(st.lists(st.integers(-30, 30), min_size=4, max_size=4), st.floats(-1e4, 1e4), seeds)
def test_units_change_no_prediction(exponents, shift, seed):
    *scales, unit = 10.0 ** np.array(exponents)
    plain, scaled = (
        enn.train(rows, targets, hidden=4, stages=enn.LM(steps=3), seed=seed)
        for rows, targets in ((X, y), ((X + shift) * scales, (y + shift) * unit))
    )
    found = scaled.model.predict((X + shift) * scales) / unit - shift
    np.testing.assert_allclose(found, plain.model.predict(X), atol=1e-3)
    assert scaled.loss / unit**2 == pytest.approx(plain.loss, rel=1e-2)


@seeded
@given(st.floats(0.5, 1), seeds, st.sampled_from([enn.LM, enn.CG, enn.SDM]))
def test_a_refiner_keeps_any_mask_and_never_ends_worse(density, seed, method):
    rng, problem = np.random.default_rng(seed), problem_of(X, y)
    whole = enn.Model((Network.dense(problem.objective.architecture, rng.normal(size=21)),), problem.schema)
    (network,), active = (
        whole.networks,
        connect(whole.networks[0].architecture, rng.uniform(size=21) < density),
    )
    start = replace(whole, networks=(replace(network, weights=network.weights * active, active=active),))
    run = enn.train(X, y, start=start, stages=method(steps=5))
    assert run.model.n_weights == active.sum() >= np.count_nonzero(run.model.networks[0].weights)
    assert run.loss <= np.mean((start.predict(X) - y) ** 2) * (1 + 1e-5)


@seeded
@given(st.lists(st.integers(1, 5), min_size=3, max_size=5), st.integers(2, 40), st.floats(0.3, 1), seeds)
def test_any_masked_model_is_its_plain_network_after_saving(tmp_path_factory, sizes, n_rows, density, seed):
    rng, path = np.random.default_rng(seed), tmp_path_factory.getbasetemp() / "property.npz"
    rows, targets = (
        rng.normal(size=(n_rows, n)) * 10 ** rng.uniform(-5, 5, n) for n in (sizes[0], sizes[-1])
    )
    problem = problem_of(rows, targets, sizes[1:-1])
    architecture = problem.objective.architecture
    active = connect(architecture, rng.uniform(size=architecture.n_weights) < density)
    weights = rng.normal(size=active.size) * active
    enn.Model((Network.compacted(architecture, weights, active),), problem.schema).save(path)
    found = (enn.load(path).predict(rows) - targets.mean(axis=0)) / targets.std(axis=0)
    expected = reference(architecture, weights, (rows - rows.mean(axis=0)) / rows.std(axis=0))
    np.testing.assert_allclose(found, expected, atol=1e-8)

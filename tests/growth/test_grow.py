from itertools import product

import numpy as np
import pandas as pd
import pytest
from helpers import XOR, curve, reference
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize

import evojax_nn as enn
from evojax_nn.growth import new_node
from evojax_nn.growth.nodes import n_nodes
from evojax_nn.growth.patterns import Patterns
from evojax_nn.network.architecture import Architecture
from evojax_nn.network.network import Network

X, y = curve()
seeded = settings(derandomize=True, deadline=None, max_examples=150, database=None)
situations = st.tuples(
    st.integers(0, 2**31),
    st.integers(1, 25),
    st.tuples(st.integers(1, 4), st.integers(1, 3), st.integers(1, 3)),
    st.sampled_from(["tanh", "logistic"]),
    st.sampled_from(["linear", "logistic"]),
)


def stuck(seed, n_patterns, sizes, activation, output):
    """A network that just meets its tolerance on all patterns but the last, which is the farthest out."""
    rng, architecture = np.random.default_rng(seed), Architecture(sizes, activation, output)
    net = Network.dense(architecture, rng.normal(size=architecture.n_weights))
    inputs = rng.normal(size=(n_patterns, sizes[0]))
    inputs = inputs[np.argsort(np.linalg.norm(inputs, axis=1))]
    outputs = reference(architecture, net.weights, inputs)
    targets = outputs + 0.05 * rng.normal(size=outputs.shape)
    targets[-1] = rng.integers(2, size=sizes[-1])
    targets, weights = (
        targets.clip(0, 1) if output == "logistic" else targets,
        rng.uniform(0.5, 2, n_patterns),
    )
    tolerance = weights[:-1] @ (outputs - targets)[:-1] ** 2 / (weights[:-1].sum() or 1) + 1e-6
    return net, Patterns(inputs.T, targets.T, weights, tolerance, 0 * tolerance)


def errors(net, patterns):
    residuals = reference(net.architecture, net.weights, patterns.inputs.T) - patterns.targets.T
    return np.average(residuals**2, axis=0, weights=patterns.weights)


@seeded
@given(situations, st.sampled_from(["lp", "qp"]))
def test_outside_the_hull_a_new_node_meets_the_tolerance_untrained(situation, program):
    net, patterns = stuck(*situation)
    grown = new_node.add_node(net, patterns, new_node.PROGRAMS[program])
    assert n_nodes(grown) == n_nodes(net) + 1
    assert (errors(grown, patterns) <= patterns.tolerance).all()


@seeded
@given(situations, st.sampled_from(["lp", "qp"]))
def test_inside_the_hull_it_meets_the_tolerance_or_is_no_worse(situation, program):
    net, patterns = stuck(*situation)
    patterns.inputs[:, -1] = patterns.inputs.mean(axis=1)
    after = errors(new_node.add_node(net, patterns, new_node.PROGRAMS[program]), patterns)
    assert (after <= patterns.tolerance).all() or (after <= errors(net, patterns) * (1 + 1e-12)).all()


def test_the_programs_find_their_optima_and_report_infeasibility():
    rng = np.random.default_rng(0)
    normals, bounds = rng.uniform(0.1, 1, (8, 3)), rng.uniform(1, 2, 8)
    constraints = {"type": "ineq", "fun": lambda w: normals @ w - bounds}
    np.testing.assert_allclose(
        new_node.quadratic_program(normals, bounds),
        minimize(lambda w: w @ w, np.ones(3), constraints=constraints, tol=1e-12).x,
        atol=1e-4,
    )
    np.testing.assert_allclose(new_node.linear_program(np.array([[1.0, -2]]), np.array([4.0])), [0, -2])
    for program in new_node.PROGRAMS.values():
        assert program(np.array([[1.0], [-1]]), np.ones(2)) is None


@pytest.mark.parametrize("node_init", ["qp", "lp", "random"])
def test_the_plain_algorithm_starts_from_one_node_and_pattern_and_shows_each_event(node_init):
    run = enn.grow(X, 100 * y, tolerance=100, plain=True, node_init=node_init)
    history = run.history
    assert (run.status, run.loss <= 100) == (enn.Status.TOLERANCE, True)
    assert (history.nodes[0], history.patterns[0], history.patterns[-1]) == (1, 1, 60)
    assert set(history.event) == {"step", "pattern added", "stall", "scaling", "node added"}
    assert np.sum(history.event == "step") == run.steps == history.step[-1]
    assert history.loss[-1] == pytest.approx(run.loss, rel=1e-3)
    added = history[history.event == "node added"]
    assert run.model.hidden == (1 + len(added),)
    assert (added.loss <= 100).all() == (node_init != "random")


def test_patterns_that_already_fit_cost_no_training():
    line = np.linspace(-1, 1, 50)
    history = enn.grow(line, np.tanh(line), tolerance=0.01, plain=True).history
    is_free = (history.event == "pattern added") & (history.loss <= 0.01)
    assert np.diff(history.patterns, prepend=0)[is_free].sum() > 25
    assert "step" not in history.event[1:][is_free[:-1]]


def test_pruning_drops_nodes_that_the_tolerance_does_not_need():
    runs = [enn.grow(X, y, tolerance=0.003, population=1, seed=seed) for seed in range(8)]
    dropped = [np.sum(run.history.event == "node dropped") for run in runs]
    assert any(dropped)
    for run, count in zip(runs, dropped, strict=True):
        assert (run.model.hidden, run.loss <= 0.003) == ((run.history.nodes.max() - count,), True)


def test_parity_ends_at_its_known_smallest_size():
    bits = np.array(list(product((0, 1), repeat=3)))
    for inputs, targets in (XOR, (bits, bits.sum(axis=1) % 2)):
        runs = [enn.grow(inputs, targets, tolerance=1e-3, seed=seed) for seed in range(5)]
        assert [(run.model.hidden, run.loss <= 1e-3) for run in runs] == [((2,), True)] * 5


@pytest.mark.parametrize("output", ["linear", "logistic"])
def test_several_outputs_each_meet_their_tolerance_with_row_weights(output):
    targets, weights, tolerance = (
        np.column_stack([1e5 * y, 1e-4 * X[:, 0] ** 2]),
        np.resize([0, 1, 3], 60),
        [1e8, 1e-10],
    )
    run = enn.grow(X + 1e9, targets, tolerance=tolerance, output=output, sample_weight=weights)
    assert (
        np.average((run.model.predict(X + 1e9) - targets) ** 2, axis=0, weights=weights) <= tolerance
    ).all()


def test_thousands_of_rows_come_in_blocks_and_compile_few_programs(compilations):
    run = enn.grow(*curve(rows=5000), tolerance=0.005)
    assert run.loss <= 0.005
    assert np.sum(run.history.event == "pattern added") < 300
    assert len(compilations) <= 12
    compilations.clear()
    enn.grow(*curve(rows=5000), tolerance=0.005)
    assert not compilations


def test_an_unreachable_tolerance_ends_at_max_hidden_with_a_model_trained_on_all_rows():
    run = enn.grow(X, y, tolerance=1e-6, max_hidden=3)
    assert (run.status, run.model.hidden) == (enn.Status.MAX_HIDDEN, (3,))
    assert run.loss < 1.5 * enn.sweep(X, y, hidden=3, stages=enn.LM(), seeds=range(10)).to_frame().loss.min()
    assert enn.grow(*XOR, tolerance=0).status is enn.Status.PRECISION


def test_equal_inputs_set_a_floor_under_the_error():
    inputs, targets = np.tile(X[:20], (2, 1)), np.concatenate([y[:20] - 0.5, y[:20] + 0.5])
    with pytest.raises(ValueError, match=r"at 0\.25 or more"):
        enn.grow(inputs, targets, tolerance=0.24)
    assert 0.25 <= enn.grow(inputs, targets, tolerance=0.26).loss <= 0.26


@pytest.mark.parametrize(
    ("inputs", "targets"),
    [(X[:1], y[:1]), (X[:2], y[:2]), (X, np.full(60, 7.0)), (X * [1, 0, 0], X[:, 0] ** 2)],
)
def test_one_or_two_rows_and_constant_columns(inputs, targets):
    run = enn.grow(inputs, targets, tolerance=1e-3)
    assert run.loss <= 1e-3
    assert set(run.model.inputs_used) <= set(np.flatnonzero(np.ptp(inputs, axis=0)))


def test_stopped_after_every_round_it_resumes_to_the_same_bits(tmp_path):
    calls = 1
    while (
        run := enn.grow(X, y, tolerance=0.02, max_seconds=0, checkpoint=tmp_path / "c")
    ).status is enn.Status.TIME_LIMIT:
        calls += 1
    whole = enn.grow(X, y, tolerance=0.02)
    assert calls > 5
    assert (run.model.networks[0].weights.tobytes(), run.history.tobytes()) == (
        whole.model.networks[0].weights.tobytes(),
        whole.history.tobytes(),
    )
    with pytest.raises(ValueError, match="node_init was qp"):
        enn.grow(X, y, tolerance=0.02, node_init="lp", checkpoint=tmp_path / "c")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tolerance": None}, "tolerance must be"),
        ({"tolerance": -1}, "tolerance must be"),
        ({"node_init": "svm"}, "node_init must be one of"),
        ({"max_hidden": 0}, "max_hidden must be"),
        ({"max_hidden": 3000}, "Lower max_hidden"),
        ({"population": 0}, "population must be"),
    ],
)
def test_bad_options_are_named_before_anything_compiles(options, message, compilations):
    with pytest.raises(ValueError, match=message):
        enn.grow(X, y, **{"tolerance": 0.1} | options)
    assert not compilations


def test_the_model_keeps_the_name_of_its_target():
    run = enn.grow([0, 1, 2], pd.Series([0, 1, 0], name="sag"), tolerance=0.01)
    assert run.model.schema.target_names == ["sag"]

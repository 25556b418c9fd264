"""The kernels, against float64 NumPy and complex-step derivatives."""

from dataclasses import replace

import jax
import numpy as np
import pytest
from helpers import compiled, problem_of, reference
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from evojax_nn.core import noise
from evojax_nn.methods import LM, RGA, chromosome
from evojax_nn.network import start, structure
from evojax_nn.network.architecture import Architecture
from evojax_nn.network.device import short_tanh
from evojax_nn.network.genes import genes_of

seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)
KEY = noise.as_key(np.array([123456789, 987654321], np.uint32))


@pytest.mark.parametrize(
    ("sizes", "activation", "output", "n_rows", "block", "dtype"),
    [
        ((1, 1, 1), "tanh", "linear", 1, None, "float64"),
        ((3, 5, 1), "logistic", "logistic", 37, None, "float64"),
        ((5, 9, 1), "tanh", "linear", 300, None, "float32"),
        ((4, 8, 3, 2), "logistic", "linear", 601, 512, "float64"),
        ((2, 3, 4, 2, 3), "tanh", "logistic", 601, 512, "float32"),
        ((20, 6, 1), "logistic", "linear", 301, 512, "float32"),
        ((3, 6, 4, 3), "tanh", "logistic", 601, 512, "float64"),
        ((30, 21, 2), "tanh", "linear", 50, 2048, "float64"),
    ],
)
def test_kernels_match_plain_numpy(sizes, activation, output, n_rows, block, dtype):
    rng = np.random.default_rng(1)
    X, y = rng.normal(size=(n_rows, sizes[0])), rng.uniform(size=(n_rows, sizes[-1]))
    row_weights = rng.uniform(0.5, 2, n_rows)
    objective = problem_of(
        X, y, sizes[1:-1], activation, output, row_weights, scale=False, dtype=dtype
    ).objective
    if block:
        objective = replace(objective, backend=replace(objective.backend, block_elements=block))
    architecture = objective.architecture
    population = rng.normal(size=(33, architecture.n_weights)) / 2

    def residuals(weights):
        root = np.sqrt(row_weights / row_weights.sum() / sizes[-1])[:, None]
        return (root * (reference(architecture, weights, X) - y)).ravel()

    def kernels(objective, population):
        first = population[0]
        return (
            objective.losses(population),
            objective.loss_and_gradient(first),
            objective.normal_equations(first),
        )

    with jax.enable_x64(dtype == "float64"):
        found = compiled(kernels, LM(), objective)(objective, population.astype(dtype))
    r = residuals(population[0])
    J = np.column_stack(
        [residuals(population[0] + 1e-30j * e).imag / 1e-30 for e in np.eye(architecture.n_weights)]
    )
    expected = [np.sum(residuals(each) ** 2) for each in population], r @ r, 2 * J.T @ r, J.T @ J, J.T @ r
    for got, wanted in zip(jax.tree.leaves(found), expected, strict=True):
        np.testing.assert_allclose(
            got, wanted, atol=np.abs(wanted).max() * (1e-5 if dtype == "float32" else 1e-12)
        )


@seeded
@given(st.lists(st.integers(1, 4), min_size=3, max_size=5), st.floats(0, 1), st.integers(0, 2**31))
def test_a_connected_mask_compacts_to_the_same_function_with_nothing_idle(sizes, density, seed):
    rng, architecture = np.random.default_rng(seed), Architecture(tuple(sizes))
    switches = rng.uniform(size=architecture.n_weights) < density
    active = structure.connect(architecture, switches)
    assert not (active & ~switches).any()
    assert np.array_equal(structure.connect(architecture, active), active)

    weights, X = rng.uniform(0.2, 1, active.size) * active, rng.normal(size=(5, sizes[0]))
    smaller, kept = structure.compact(architecture, active)
    np.testing.assert_allclose(reference(smaller, weights[kept], X), reference(architecture, weights, X))
    for index in np.flatnonzero(active):
        assert reference(architecture, weights + 1e-30j * (np.arange(active.size) == index), X).imag.any()


@seeded
@given(st.lists(st.integers(1, 4), min_size=2, max_size=5), st.integers(1, 4), st.integers(0, 2**31))
def test_networks_side_by_side_compute_what_each_did(sizes, count, seed):
    rng, architecture = np.random.default_rng(seed), Architecture(tuple(sizes))
    active = rng.uniform(size=(count, architecture.n_weights)) < 0.8
    weights, X = rng.normal(size=active.shape) * active, rng.normal(size=(5, sizes[0]))
    whole, joined, mask = structure.side_by_side(architecture, weights, active)
    expected = np.hstack([reference(architecture, each, X) for each in weights])
    np.testing.assert_allclose(reference(whole, joined, X), expected, atol=1e-12)
    assert np.array_equal(mask, joined != 0)


@pytest.mark.parametrize("clips", [False, True])
def test_the_short_tanh_is_accurate_and_passes_nan_on(clips):
    x = np.float32([*np.linspace(-12, 12, 100_001), 1e-30, np.inf, -np.inf, np.nan])
    np.testing.assert_allclose(short_tanh(x, clips), np.tanh(np.float64(x)), rtol=5e-7)


def test_a_nodes_gate_removes_its_weights_and_no_others():
    architecture = Architecture((2, 3, 1))
    switches = np.arange(13) != 5
    assert np.flatnonzero(~structure.connect(architecture, switches)).tolist() == [3, 4, 5, 10]
    assert np.flatnonzero(genes_of(architecture).linkage_groups == 5).tolist() == [3, 4, 5, 10]


def test_nguyen_widrow_lengths_follow_the_true_size_not_the_padding():
    architecture = Architecture((3, 8, 1))
    switches = np.ones(architecture.n_weights, bool)
    architecture.split(switches)[0][5:] = False
    weights = start.nguyen_widrow(architecture, structure.connect(architecture, switches), KEY, np.float32)
    first = architecture.split(np.asarray(weights))[0]
    length = 0.7 * 5 ** (1 / 3)
    np.testing.assert_allclose(np.linalg.norm(first[:, :-1], axis=1), [length] * 5 + [0] * 3, rtol=1e-5)
    assert np.abs(first[:, -1]).max() <= length


def test_noise_is_uniform_and_independent_across_streams_keys_and_positions():
    draws = [
        noise.uniform(key, stream, (50_000,), np.float32)
        for key in (KEY, noise.fold_in(KEY, 1))
        for stream in (0, 1)
    ]
    assert all(stats.kstest(np.asarray(draw), "uniform").pvalue > 1e-3 for draw in draws)
    assert np.abs(np.corrcoef([*draws, np.roll(draws[0], 1)]) - np.eye(5)).max() < 0.02
    moves = np.asarray(noise.triangular(noise.bits(KEY, 0, (50_000,)), np.float32))
    assert (moves.mean(), moves.std()) == pytest.approx((0, 1), abs=0.02)


def test_genes_decode_to_the_nearest_weights_and_are_gray_coded():
    objective = problem_of(np.eye(3), np.arange(3)).objective
    weights, limit = np.linspace(-4, 4, 21, dtype=np.float32), np.float32(4)
    decoded = chromosome.decode(objective, chromosome.encode(weights, np.ones(21, bool), limit), limit)
    np.testing.assert_allclose(decoded.weights, weights, atol=4.01 / 2**15)
    levels = np.linspace(-4, 4, 2**15, dtype=np.float32)
    genes = np.asarray(chromosome.encode(levels, np.ones(2**15, bool), limit))
    assert (np.bitwise_count(genes[1:] ^ genes[:-1]) == 1).all()


def test_crossover_keeps_linkage_groups_whole_and_mutation_flips_single_bits_at_its_rate():
    groups = genes_of(Architecture((3, 4, 1))).linkage_groups
    mothers = np.zeros((2000, 21), np.uint16)
    children = np.asarray(chromosome.cross(KEY, mothers, mothers + 1, groups, 0.5))
    assert np.array_equal(children, children[:, groups])
    assert children.mean() == pytest.approx(0.25, abs=0.02)
    flips = np.bitwise_count(np.asarray(chromosome.mutate(KEY, mothers, 0.2)))
    assert flips.max() == 1
    assert flips.mean() == pytest.approx(0.2, abs=0.01)


def test_the_gradient_behind_a_layer_with_no_nodes_is_that_of_the_output_bias():
    objective = problem_of(np.arange(6.0), np.arange(6.0)).objective
    objective = replace(objective, architecture=Architecture((1, 0, 1)))
    assert objective.loss_and_gradient(np.float32([0.5]))[1] == pytest.approx([1])


def test_a_populations_loss_on_a_long_table_is_not_lost_in_rounding():
    rng = np.random.default_rng(0)
    objective = problem_of(rng.normal(size=300_000), rng.normal(size=300_000), (1,)).objective
    population, rows = np.float32(rng.normal(size=(2, 4))), objective.rows
    found = compiled(type(objective).losses, RGA(), objective)(objective, population)
    outputs = [reference(objective.architecture, np.float64(each), rows.inputs.T).T for each in population]
    np.testing.assert_allclose(found, np.square(outputs - rows.targets[None]).mean(axis=(1, 2)), rtol=2e-5)

"""What every method promises. A new method joins by adding itself to METHODS."""

from dataclasses import replace

import chex
import jax
import numpy as np
import pytest
from helpers import compiled, curve, problem_of, reference

import evojax_nn as enn
from evojax_nn.core import loop
from evojax_nn.core.objective import Candidate

STEPS = 30
METHODS = [
    enn.BGA(population=33, steps=STEPS, mutation_rate=0.1),
    enn.RGA(population=33, steps=STEPS),
    enn.SA(population=33, steps=STEPS),
    *(method(steps=STEPS) for method in (enn.SD, enn.SDM, enn.CG, enn.LM, enn.Optax)),
    enn.LM(steps=STEPS, decay="evidence"),
    enn.Memetic(population=3, steps=STEPS, refine_steps=3, patience=STEPS + 1),
]
pytestmark = pytest.mark.parametrize("method", METHODS, ids=lambda method: method.name)

FULL = problem_of(*curve()).objective
OBJECTIVE = replace(FULL, allowed=np.asarray(FULL.connect(np.arange(21) != 3)))  # The first node is padding.
ACTIVE = OBJECTIVE.allowed & (np.arange(21) != 5)
START = Candidate(np.float32(np.random.default_rng(0).normal(size=21) * ACTIVE), ACTIVE)
ZERO = np.uint32(0)


def begin(method):
    return compiled(loop.begin, method, OBJECTIVE)(method, OBJECTIVE, START, ZERO, ZERO)


def advance(method, stage, n_steps):
    return compiled(loop.advance, method, OBJECTIVE, "history_length")(
        method, OBJECTIVE, stage, n_steps, history_length=0
    )[0]


def whole(method, objective, start, seed):
    return loop.advance(method, objective, loop.begin(method, objective, start, seed, ZERO), STEPS, 0)[0]


def test_the_best_score_only_improves_and_belongs_to_its_candidate(method):
    stage = begin(method)
    scores = [stage.best.score]
    for _ in range(STEPS):
        stage = advance(method, stage, 1)
        scores.append(stage.best.score)
        weights = np.float64(stage.best.candidate.weights)
        predictions = reference(OBJECTIVE.architecture, weights, OBJECTIVE.rows.inputs.T)
        loss = np.float32(np.mean((predictions.T - OBJECTIVE.rows.targets) ** 2))
        assert stage.best.record.errors[0] == pytest.approx(loss, rel=1e-4)
        assert method.proposes_scores or scores[-1] == pytest.approx(
            float(method.score(OBJECTIVE, stage.best.candidate, loss, False)), rel=1e-4
        )
    assert (np.diff(scores) <= 0).all()
    assert scores[-1] < 0.8 * scores[0]
    assert loss < 0.8 * begin(method).best.record.errors[0]


def test_inactive_weights_stay_exactly_zero(method):
    weights, active = jax.device_get(advance(method, begin(method), STEPS).best.candidate)
    assert not weights[~active].any()
    assert not (active & ~OBJECTIVE.allowed).any()
    assert method.searches_structure or np.array_equal(active, ACTIVE)


def test_chunked_equals_whole_bit_for_bit(method):
    stage = begin(method)
    for n_steps in (1, 7, 100):
        stage = advance(method, stage, n_steps)
    chex.assert_trees_all_equal(stage, advance(method, begin(method), STEPS))
    assert (stage.step, stage.status) == (STEPS, enn.Status.MAX_STEPS)


def test_a_batch_starts_as_a_single_run_does_and_keeps_a_nan_in_its_run_and_traces_once(method):
    chex.clear_trace_counter()
    batched = jax.jit(jax.vmap(chex.assert_max_traces(whole, n=1), (None, 0, None, None)))
    poisoned = replace(OBJECTIVE, rows=OBJECTIVE.rows._replace(targets=OBJECTIVE.rows.targets * np.nan))
    objectives = jax.tree.map(lambda *leaves: np.stack(leaves), OBJECTIVE, poisoned)
    short = replace(method, steps=2)
    stages = batched(short, objectives, START, ZERO)
    assert stages.status.tolist() == [enn.Status.MAX_STEPS, enn.Status.NOT_FINITE]
    assert stages.best.score[0] == pytest.approx(
        float(advance(short, begin(short), STEPS).best.score), rel=1e-3
    )
    np.testing.assert_array_equal(stages.best.candidate.weights[1], START.weights)

    changed = replace(method, **dict.fromkeys(method.traced, 1))
    assert batched(changed, objectives, START, ZERO + 1).step[0] == 1


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_lowers_for_accelerators_with_full_precision_products(method, platform):
    program = (
        jax.jit(whole).trace(method, OBJECTIVE, None, ZERO).lower(lowering_platforms=(platform,)).as_text()
    )
    products = [line for line in program.splitlines() if "dot_general" in line]
    assert products
    assert all("HIGHEST" in line for line in products)

"""What every method promises. A new method joins by adding itself to METHODS."""

from dataclasses import replace

import chex
import jax
import numpy as np
import pytest
from helpers import compiled, curve, problem_of, reference

import evojax_nn as enn
from evojax_nn.core import loop
from evojax_nn.core.backend import CPU, GPU, TPU
from evojax_nn.core.objective import Candidate
from evojax_nn.methods.evidence_step import PERIOD

STEPS = 30
METHODS = [
    enn.BGA(population=33, steps=STEPS, mutation_rate=0.1),
    enn.RGA(population=33, steps=STEPS),
    enn.SA(population=33, steps=STEPS),
    enn.ES(population=33, steps=STEPS),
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


@pytest.fixture(params=[CPU, GPU], ids=lambda backend: backend.name)
def objective(request):
    """Each kind's program runs on whatever device is here. A TPU's has no branch that these two lack."""
    return replace(OBJECTIVE, backend=request.param)


def begin(method, objective):
    return compiled(loop.begin, method, objective)(method, objective, START, ZERO, ZERO)


def advance(method, objective, run, n_steps):
    program = compiled(loop.advance, method, objective, "history_length")
    return program(method, objective, run, n_steps, history_length=0)[0]


def whole(method, objective, start, seed):
    return loop.advance(method, objective, loop.begin(method, objective, start, seed, ZERO), STEPS, 0)[0]


def residuals(weights):
    predictions = reference(OBJECTIVE.architecture, weights, OBJECTIVE.rows.inputs.T)
    return (predictions[:, 0] - OBJECTIVE.rows.targets[0]) / np.sqrt(60)


def evidence_cost(candidate, decays):
    """Minus the log evidence by Laplace's approximation, in float64."""
    weights, decays = np.float64(candidate.weights), np.float64(decays)[candidate.active]
    J = np.column_stack([residuals(weights + 1e-30j * e).imag / 1e-30 for e in np.eye(21)[candidate.active]])
    penalised = np.sum(residuals(weights) ** 2) + decays @ weights[candidate.active] ** 2
    return 30 * np.log(penalised) + np.linalg.slogdet(np.eye(len(decays)) + J.T @ J / decays)[1] / 2


def test_the_best_score_only_improves_and_belongs_to_its_candidate(method, objective):
    run = begin(method, objective)
    scores, losses, n_checked = [run.best.score], [run.best.record.errors[0]], 0
    for step in range(1, STEPS + 1):
        before, run = run, advance(method, objective, run, 1)
        candidate, score, record = jax.device_get(run.best)
        loss = np.float32(np.sum(residuals(np.float64(candidate.weights)) ** 2))
        assert record.errors[0] == pytest.approx(loss, rel=1e-4)
        is_better = score < scores[-1]
        scores.append(score)
        losses.append(loss)
        if not is_better:
            chex.assert_trees_all_equal(run.best, before.best)
            continue
        if isinstance(method, enn.Memetic):  # A child's one estimate uses the decays of some parent.
            gates = np.unique(OBJECTIVE.genes.sources[candidate.active]).size
            parents = before.state.individuals.evidence.decays
            expected = [evidence_cost(candidate, each) + method.size_pressure * gates for each in parents]
            assert np.abs(np.subtract(expected, score)).min() < 0.1
        elif not method.proposes_scores:
            assert score == pytest.approx(float(method.score(objective, candidate, loss, False)), rel=1e-4)
        elif step > PERIOD:
            assert score == pytest.approx(evidence_cost(candidate, before.state.evidence.decays), abs=0.1)
        else:
            continue
        n_checked += 1
    assert n_checked >= 3
    assert (np.diff(scores) <= 0).all()
    assert losses[-1] < 0.8 * losses[0]


def test_inactive_weights_stay_exactly_zero(method, objective):
    run = advance(method, objective, begin(method, objective), STEPS)
    weights, active = jax.device_get(run.best.candidate)
    assert not weights[~active].any()
    assert not (active & ~objective.allowed).any()
    assert method.searches_structure or np.array_equal(active, ACTIVE)


def test_chunked_equals_whole_bit_for_bit(method, objective):
    first = run = begin(method, objective)
    for n_steps in (1, 7, 100):
        run = advance(method, objective, run, n_steps)
    chex.assert_trees_all_equal(run, advance(method, objective, first, STEPS))
    assert (run.step, run.status) == (STEPS, enn.Status.MAX_STEPS)


def test_a_batch_starts_as_a_single_run_does_and_keeps_a_nan_in_its_run_and_traces_once(method):
    objective = replace(OBJECTIVE, backend=GPU)  # Only accelerators step their runs together.
    chex.clear_trace_counter()
    batched = jax.jit(jax.vmap(chex.assert_max_traces(whole, n=1), (None, 0, None, None)))
    poisoned = replace(objective, rows=objective.rows._replace(targets=objective.rows.targets * np.nan))
    objectives = jax.tree.map(lambda *leaves: np.stack(leaves), objective, poisoned)
    short = replace(method, steps=PERIOD + 1 if isinstance(method, enn.LM) else 2)  # To an estimate.
    runs = batched(short, objectives, START, ZERO)
    assert runs.status.tolist() == [enn.Status.MAX_STEPS, enn.Status.NOT_FINITE]
    for backend in (CPU, GPU):
        single = replace(objective, backend=backend)
        best = advance(short, single, begin(short, single), STEPS).best
        assert runs.best.score[0] == pytest.approx(float(best.score), rel=1e-3)
        np.testing.assert_allclose(runs.best.candidate.weights[0], best.candidate.weights, atol=2e-3)
    np.testing.assert_array_equal(runs.best.candidate.weights[1], START.weights)

    changed = replace(method, **dict.fromkeys(method.traced, 1))
    assert batched(changed, objectives, START, ZERO + 1).step[0] == 1


def test_a_subclass_does_not_inherit_wide_vectors(method):
    assert not type("Mine", (type(method),), {}).wide_vectors


@pytest.mark.parametrize(("platform", "backend"), [("cuda", GPU), ("tpu", TPU)], ids=["cuda", "tpu"])
def test_lowers_for_accelerators_with_full_precision_products_and_no_scattered_sums(
    method, platform, backend
):
    traced = jax.jit(whole).trace(method, replace(OBJECTIVE, backend=backend), None, ZERO)
    assert "scatter-add" not in str(traced.jaxpr)  # Their order, and so their rounding, would vary.
    program = traced.lower(lowering_platforms=(platform,)).as_text()
    products = [line for line in program.splitlines() if "dot_general" in line]
    assert products
    assert all("HIGHEST" in line for line in products)

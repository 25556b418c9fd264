"""The one loop. It owns keys, counters, the best candidate so far, NaN handling and stopping."""

from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.flatten_util import ravel_pytree

from evojax_nn.core import noise
from evojax_nn.core.method import Method, Proposal
from evojax_nn.core.objective import Candidate, Objective, meets_tolerance
from evojax_nn.core.status import Status

Tree = TypeVar("Tree")
UNSCORED = 1e35  # Worse than any score, but not infinite, which would mean a failed run.


class Record(NamedTuple):
    """What the history keeps of a candidate."""

    errors: Array
    validation_errors: Array | None
    n_weights: Array


class Scored(NamedTuple):
    candidate: Candidate
    score: Array
    record: Record


class LoopState(NamedTuple):
    """All that a method's run carries from step to step.

    Attributes:
        state: The method's own state.
        gain_step: The last step that lowered the score by at least `min_gain`.
        gain_score: The score of that step.
    """

    state: Any
    best: Scored
    key_data: Array
    step: Array
    gain_step: Array
    gain_score: Array
    status: Array


def select(condition: Array, if_true: Tree, if_false: Tree) -> Tree:
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), if_true, if_false)


def finite_or_worst(scores: Array) -> Array:
    """NaN would win an `argmin`, and minus infinity every comparison."""
    return jnp.where(jnp.isfinite(scores), scores, jnp.inf)


def begin(
    method: Method,
    objective: Objective,
    start: Candidate | None,
    seed: Array,
    position: Array,
    is_random: Array | None = None,
) -> LoopState:
    """The stage before its first step. `start`, random if None or if `is_random`, is the candidate to beat.

    All randomness comes from `seed` and the stage's `position` in its list of stages.
    """
    key = noise.fold_in(noise.as_key(jnp.stack([2 * position, seed])), 0)
    first_key = noise.fold_in(key, 0)
    if start is None or is_random is not None:
        random = Candidate(objective.sample(first_key), objective.allowed)
        start = random if start is None or is_random is None else select(is_random, random, start)
    loss = objective.loss(start.weights)
    unscored = jnp.full_like(loss, UNSCORED) if method.proposes_scores else None
    proposal = Proposal(start, loss, score=unscored)
    best = _scored(method, objective, proposal)
    state = method.init(objective, start, first_key)
    zero = jnp.zeros((), jnp.int32)
    run = LoopState(state, best, jax.random.key_data(key), zero, zero, best.score, zero)
    return run._replace(status=_status(method, objective, run, proposal))


def advance(
    method: Method, objective: Objective, run: LoopState, n_steps: Array, history_length: int
) -> tuple[LoopState, Record]:
    """Take up to `n_steps` steps, and record the first `history_length` of them.

    A step's key comes from its absolute number, so cutting a run into chunks changes no bit.
    """
    first, (packed, unpack) = run.step, ravel_pytree(run.best.record)

    def is_running(carry: tuple[LoopState, Array]) -> Array:
        return (carry[0].status == Status.RUNNING) & (carry[0].step - first < n_steps)

    def take_step(carry: tuple[LoopState, Array]) -> tuple[LoopState, Array]:
        (after, record), history = _step(method, objective, carry[0]), carry[1]
        if history_length:  # As one vector, so that it takes one kernel to write.
            row = after.step - first - 1
            history = lax.dynamic_update_index_in_dim(history, ravel_pytree(record)[0], row, 0)
        return after, history

    blank = jnp.zeros((history_length, packed.size), packed.dtype)
    with jax.named_scope("steps"):  # A profile, or a count of launches, finds the loop by this name.
        run, history = lax.while_loop(is_running, take_step, (run, blank))
    return run._replace(state=method.without_rows(run.state)), jax.vmap(unpack)(history)


def _step(method: Method, objective: Objective, run: LoopState) -> tuple[LoopState, Record]:
    step = run.step + 1
    state, proposal = method.step(objective, run.state, noise.fold_in(noise.as_key(run.key_data), step))
    new = _scored(method, objective, proposal)
    gained = new.score + method.min_gain * jnp.abs(new.score) < run.gain_score
    run = run._replace(
        state=state,
        best=select(new.score < run.best.score, new, run.best),
        step=step,
        gain_step=jnp.where(gained, step, run.gain_step),
        gain_score=jnp.where(gained, new.score, run.gain_score),
    )
    return run._replace(status=_status(method, objective, run, proposal)), new.record


def _scored(method: Method, objective: Objective, proposal: Proposal) -> Scored:
    candidate, loss, score = proposal.candidate, proposal.loss, proposal.score
    held_out = objective.validation_errors(candidate.weights)
    errors = objective.errors(candidate.weights, loss)
    if score is None or held_out is not None:
        judged = loss if held_out is None else held_out.mean()
        score = method.score(objective, candidate, judged, meets_tolerance(objective, errors))
    record = Record(errors, held_out, candidate.active.sum(dtype=jnp.int32))
    return Scored(candidate, finite_or_worst(jnp.where(jnp.isfinite(loss), score, loss)), record)


def _status(method: Method, objective: Objective, run: LoopState, proposal: Proposal) -> Array:
    best, finished = run.best.record, proposal.finished
    out_of_steps = run.step >= method.steps
    stalled = run.step - run.gain_step >= method.patience
    if best.validation_errors is None:  # Validation rows give every step a real score.
        stalled &= jnp.logical_not(proposal.is_provisional)
    ending = finished | stalled | out_of_steps
    # A structure search goes on past a good fit, to shrink the network.
    may_stop = ending if method.searches_structure else True
    reasons = {
        Status.NOT_FINITE: ending & ~jnp.isfinite(run.best.score),
        Status.TOLERANCE: may_stop & meets_tolerance(objective, best.errors),
        Status.PRECISION: may_stop & (best.errors.mean() <= objective.rounding_loss),
        Status.DIVERGED: finished & ~jnp.isfinite(proposal.loss),
        Status.CONVERGED: finished,
        Status.STALLED if best.validation_errors is None else Status.VALIDATION: stalled,
        Status.MAX_STEPS: out_of_steps,
    }
    status = jnp.int32(Status.RUNNING)
    for reason, holds in reversed(reasons.items()):  # The first reason that holds wins.
        status = jnp.where(holds, jnp.int32(reason), status)
    return status

"""One step of Levenberg-Marquardt, with the damping rule of Nielsen (1999)."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from evojax_nn.core.objective import Candidate, LeastSquares
from evojax_nn.methods import row_space
from evojax_nn.methods.curvature import solve

# A step of this many times a parameter's size may land where that parameter has lost all effect. It is taken
# only if it gains this share of what was expected, which shows that the function is nearly linear.
LEAP, LEAP_GAIN = 10, 0.9
# A point is far from a minimum if one parameter alone, without damping, promises this share of the loss.
FAR = 0.1


class LMState(NamedTuple):
    """A point with its normal equations.

    Attributes:
        curvature: J'J or, for the solver "cg", its diagonal. Without decays, it may be a `RowSpace`.
        slope: J'r.
        moved: Whether the point has moved since those two were computed.
        growth: What the next rejected step multiplies the damping by.
    """

    candidate: Candidate
    loss: Array
    curvature: Any
    slope: Array
    moved: Array
    damping: Array
    growth: Array


def initial(start: Candidate, loss: Array, damping: Array | float, solver: str) -> LMState:
    size, dtype = start.weights.size, start.weights.dtype
    return LMState(
        candidate=start,
        loss=loss,
        curvature=jnp.zeros((size, size) if solver == "cholesky" else size, dtype),
        slope=jnp.zeros(size, dtype),
        moved=jnp.array(True),
        damping=jnp.asarray(damping, dtype),
        growth=jnp.asarray(2, dtype),
    )


def linearised(objective: LeastSquares, state: LMState) -> LMState:
    """The state with the normal equations of its own point. After a rejected step it has them already."""

    def equations() -> tuple[Any, Array]:
        if isinstance(state.curvature, row_space.RowSpace):
            return row_space.equations(objective, state.candidate)
        form = objective.normal_equations if state.curvature.ndim == 2 else objective.diagonal_equations
        return form(state.candidate.weights)

    curvature, slope = lax.cond(state.moved, equations, lambda: (state.curvature, state.slope))
    return state._replace(curvature=curvature, slope=slope)


def attempt(objective: LeastSquares, state: LMState, decays: Array | None = None) -> tuple[LMState, Array]:
    """The state after one trial to lower loss + Σ decays w², and whether no further trial can help."""
    weights, active = state.candidate
    damping = jnp.maximum(state.damping, jnp.finfo(weights.dtype).eps ** 2)
    dampings = jnp.full_like(weights, damping)
    if not objective.is_standardised:
        dampings *= _damping_scales(state, damping)
    slope, ridge = state.slope, dampings
    if decays is not None:
        slope, ridge = slope + decays * weights, ridge + decays
    if isinstance(state.curvature, row_space.RowSpace):
        change = row_space.solve(objective, state.curvature, damping)
    else:
        change = solve(objective, state.candidate, state.curvature, ridge, slope)
    if not objective.is_standardised:
        change, dampings, damping = _unless_stalled(state, slope, change, dampings, damping)
    trial = objective.project(weights - change)
    loss = objective.loss(trial)
    gain, expected = state.loss - loss, jnp.sum(change * (slope + dampings * change))
    if decays is not None:
        taken = change if objective.is_standardised else weights - trial  # A bound may have cut it short.
        gain += jnp.sum(decays * taken * (weights + trial))
    moved = gain > 0  # A failed factorisation gives NaN, which is rejected here.
    if not objective.is_standardised:
        moved &= jnp.all(jnp.abs(change) <= LEAP * (1 + jnp.abs(weights))) | (gain > LEAP_GAIN * expected)
    # The first damping suits a standardised problem. On any other it is a guess, and may have far to fall.
    shrink = jnp.clip(1 - (2 * (gain / expected) - 1) ** 3, 1 / 3 if objective.is_standardised else 0.01, 2)
    after = state._replace(
        candidate=Candidate(jnp.where(moved, trial, weights), active),
        loss=jnp.where(moved, loss, state.loss),
        moved=moved,
        damping=damping * jnp.where(moved, shrink, state.growth),
        growth=jnp.where(moved, 2, 2 * state.growth),
    )
    is_finished = jnp.all(trial == weights) | jnp.isinf(after.damping)
    if not objective.is_standardised:
        # A small expected gain means a minimum, unless it is the damping that keeps the gain small.
        is_held_back = moved & (jnp.sum(dampings * change**2) > 0.1 * expected)
        is_finished |= (jnp.abs(expected) < _negligible(state.loss)) & ~is_held_back
    return after, is_finished


def _damping_scales(state: LMState, damping: Array) -> Array:
    """What the damping is multiplied by for each weight, where J'J can have any size.

    Levenberg damps all weights alike, which keeps a weight that has little effect from leaping away. But
    it would hardly move a weight whose scale was misjudged. So once that damping promises next to nothing,
    each weight is damped by its own curvature, as Marquardt proposed.
    """
    diagonal = _diagonal(state)
    largest = diagonal.max()
    promised = jnp.sum(state.slope * (state.slope / (diagonal + damping * largest)))
    scales = jnp.where(promised > 10 * _negligible(state.loss), largest, diagonal)
    return jnp.where(scales > 0, scales, 1)


def _unless_stalled(
    state: LMState, slope: Array, change: Array, dampings: Array, damping: Array
) -> tuple[Array, Array, Array]:
    """The change and its dampings, or, if they have stalled far from a minimum, a step of one weight alone.

    A start that is far too small gives such a stall: every safe step of all weights is lost in rounding.
    """
    alone = jnp.where((diagonal := _diagonal(state)) > 0, slope / diagonal, 0)
    best = jnp.argmax(alone * slope)
    is_stalled = jnp.sum(change * (slope + dampings * change)) < _negligible(state.loss)
    is_stalled &= alone[best] * slope[best] > FAR * state.loss
    return (
        jnp.where(is_stalled, jnp.where(jnp.arange(len(slope)) == best, alone, 0), change),
        jnp.where(is_stalled, 0, dampings),
        jnp.where(is_stalled, 1, damping),
    )


def _diagonal(state: LMState) -> Array:
    return jnp.diag(state.curvature) if state.curvature.ndim == 2 else state.curvature


def _negligible(loss: Array) -> Array:
    """A gain that rounding may hide. Residuals are differences, so they round far worse than one number."""
    return jnp.finfo(loss.dtype).eps ** (2 / 3) * loss

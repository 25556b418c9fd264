"""One step of Levenberg-Marquardt, with the damping rule of Nielsen (1999)."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from evojax_nn.core.objective import Candidate, LeastSquares
from evojax_nn.methods.curvature import solve


class LMState(NamedTuple):
    """A point with its normal equations.

    Attributes:
        curvature: J'J or, for the solver "cg", its diagonal.
        slope: J'r.
        moved: Whether the point has moved since those two were computed.
        growth: What the next rejected step multiplies the damping by.
    """

    candidate: Candidate
    loss: Array
    curvature: Array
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
    equations = objective.normal_equations if state.curvature.ndim == 2 else objective.diagonal_equations
    curvature, slope = lax.cond(
        state.moved, lambda: equations(state.candidate.weights), lambda: (state.curvature, state.slope)
    )
    return state._replace(curvature=curvature, slope=slope)


def attempt(objective: LeastSquares, state: LMState, decays: Array | None = None) -> tuple[LMState, Array]:
    """The state after one trial to lower loss + Σ decays w², and whether no further trial can succeed."""
    weights, active = state.candidate
    damping = jnp.maximum(state.damping, jnp.finfo(weights.dtype).eps ** 2)
    slope, ridge = state.slope, jnp.full_like(weights, damping)
    if decays is not None:
        slope, ridge = slope + decays * weights, ridge + decays
    change = solve(objective, state.candidate, state.curvature, ridge, slope)
    trial = weights - change
    loss = objective.loss(trial)
    gain = state.loss - loss
    if decays is not None:
        gain += jnp.sum(decays * change * (weights + trial))
    moved = gain > 0  # A failed Cholesky gives NaN, which is rejected here.
    gain_ratio = gain / jnp.sum(change * (slope + damping * change))
    shrink = jnp.clip(1 - (2 * gain_ratio - 1) ** 3, 1 / 3, 2)
    state = state._replace(
        candidate=Candidate(jnp.where(moved, trial, weights), active),
        loss=jnp.where(moved, loss, state.loss),
        moved=moved,
        damping=damping * jnp.where(moved, shrink, state.growth),
        growth=jnp.where(moved, 2, 2 * state.growth),
    )
    return state, jnp.all(trial == weights) | jnp.isinf(state.damping)

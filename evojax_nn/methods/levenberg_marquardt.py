"""Levenberg-Marquardt, with the damping rule of Nielsen (1999)."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.linalg import cho_solve

from evojax_nn.core.method import Method, Proposal
from evojax_nn.core.objective import Candidate, Objective
from evojax_nn.core.settings import Count, NonNegative, Patience

MAX_WEIGHTS = 10_000


class LMState(NamedTuple):
    candidate: Candidate
    loss: Array
    curvature: Array
    slope: Array
    moved: Array  # The normal equations belong to an earlier point.
    damping: Array
    growth: Array


class LM(Method[LMState]):
    """Levenberg-Marquardt: solve (J'J + damping I) d = J'r, and move to w - d if that lowers the loss.

    A rejected step counts as a step. It raises the damping and keeps J'J, so it costs little.

    Attributes:
        damping: The first damping. It then follows how well the quadratic model predicts the gain.
    """

    steps: Count = 300
    patience: Patience = 50
    damping: NonNegative = 0.1

    wide_vectors = True

    def check(self, objective: Objective) -> None:
        if not objective.is_least_squares:
            others = "CG, Optax, RGA or SA" if objective.is_differentiable else "BGA, RGA or SA"
            raise ValueError(f"LM minimises squared error, and cannot use a custom loss. Use {others}.")
        if objective.allowed.size > MAX_WEIGHTS:
            raise ValueError(
                f"LM factors a matrix of weights by weights, and is limited to {MAX_WEIGHTS:,} weights. "
                f"This network has {objective.allowed.size:,}. Use CG or Optax, or fewer nodes."
            )

    def step_work(self, n_weights: int) -> int:
        return n_weights

    def init(self, objective: Objective, start: Candidate, key: Array) -> LMState:
        size, dtype = start.weights.size, start.weights.dtype
        return LMState(
            candidate=start,
            loss=objective.loss(start.weights),
            curvature=jnp.zeros((size, size), dtype),
            slope=jnp.zeros(size, dtype),
            moved=jnp.array(True),
            damping=jnp.asarray(self.damping, dtype),
            growth=jnp.asarray(2, dtype),
        )

    def step(self, objective: Objective, state: LMState, key: Array) -> tuple[LMState, Proposal]:
        weights, active = state.candidate
        curvature, slope = lax.cond(
            state.moved, lambda: objective.normal_equations(weights), lambda: (state.curvature, state.slope)
        )
        damping = jnp.maximum(state.damping, jnp.finfo(weights.dtype).eps ** 2)
        change = _solve(curvature, slope, damping, active)
        trial = weights - change
        loss = objective.loss(trial)
        moved = loss < state.loss  # A failed Cholesky gives NaN, which is rejected here.
        quality = (state.loss - loss) / jnp.sum(change * (slope + damping * change))
        shrink = jnp.clip(1 - (2 * quality - 1) ** 3, 1 / 3, 2)
        state = LMState(
            candidate=Candidate(jnp.where(moved, trial, weights), active),
            loss=jnp.where(moved, loss, state.loss),
            curvature=curvature,
            slope=slope,
            moved=moved,
            damping=damping * jnp.where(moved, shrink, state.growth),
            growth=jnp.where(moved, 2, 2 * state.growth),
        )
        finished = jnp.all(trial == weights) | jnp.isinf(state.damping)
        return state, Proposal(state.candidate, state.loss, finished)


def _solve(curvature: Array, slope: Array, damping: Array, active: Array) -> Array:
    """Inactive weights are left with only their damping and no slope, so they get a change of exactly 0."""
    matrix = jnp.where(active[:, None] & active[None], curvature, 0) + damping * jnp.eye(
        len(slope), dtype=slope.dtype
    )
    # The transpose of a symmetric matrix is itself, in the column order that LAPACK wants.
    factor = lax.linalg.cholesky(matrix.T, symmetrize_input=False)
    return cho_solve((factor, True), jnp.where(active, slope, 0))

"""Nonlinear conjugate gradients (Polak and Ribière, 1969)."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from evojax_nn.core.method import Proposal
from evojax_nn.core.objective import Candidate, Loss
from evojax_nn.core.settings import Count
from evojax_nn.methods.gradient import GradientMethod, Point
from evojax_nn.methods.line_search import dot, line_search

# Smaller networks gain little from the preconditioner, and it leads them into local minima more often.
MIN_PRECONDITIONED_WEIGHTS = 100
# No weight's squared change of slope counts as less than this share of the mean over all weights.
FLOOR = 0.1


class CGState(NamedTuple):
    """`changes` holds each weight's share of the squared change in the gradient, summed over the steps."""

    point: Point
    direction: Array
    guess: Array
    restarted: Array
    changes: Array | None


class CG(GradientMethod[CGState]):
    """Polak-Ribière conjugate gradients, with a line search for the strong Wolfe conditions.

    Each step searches along d, and then sets d ← β d - g, where β = g'(g - g_old) / g_old' g_old. The method
    restarts along -g when β is negative, when d is not downhill, or when a line search fails.

    On a network of 100 weights or more, it is preconditioned: the more a weight's slope has changed in the
    steps so far, the shorter that weight's next step is.

    Examples:
        >>> import numpy as np, evojax_nn as enn
        >>> x = np.linspace(0, 3, 20)
        >>> run = enn.train(x, np.sin(x), hidden=3, stages=enn.CG(steps=200))
    """

    steps: Count = 1000

    wide_vectors = True

    def init(self, objective: Loss, start: Candidate, key: Array) -> CGState:
        point = Point.at(objective, start)
        is_large = objective.is_standardised and start.weights.size >= MIN_PRECONDITIONED_WEIGHTS
        changes = jnp.zeros_like(point.gradient) if is_large else None
        return CGState(point, -point.gradient, _cautious_length(point), jnp.array(True), changes)

    def step(self, objective: Loss, state: CGState, key: Array) -> tuple[CGState, Proposal]:
        old = state.point.gradient
        point, length = line_search(objective, state.point, state.direction, state.guess)
        change = point.gradient - old
        changes, scales = _preconditioner(state.changes, change, objective.allowed)
        steepest = -scales * point.gradient
        beta = -dot(steepest, change) / dot(scales * old, old)
        conjugate = beta * state.direction + steepest
        restart = ~((beta > 0) & (dot(conjugate, point.gradient) < 0))
        direction = jnp.where(restart, steepest, conjugate)
        # Expect the same first-order gain as in the last step.
        guess = length * jnp.minimum(dot(old, state.direction) / dot(point.gradient, direction), 10)
        guess = jnp.where(guess > 0, guess, _cautious_length(point))
        return CGState(point, direction, guess, restart, changes), point.proposal(
            state.restarted & (length == 0)
        )


def _preconditioner(changes: Array | None, change: Array, allowed: Array) -> tuple[Array | None, Array | int]:
    """The new `changes`, and each weight's scale. A slope changes in proportion to the curvature."""
    if changes is None:
        return None, 1
    share = jnp.square(change) / dot(change, change)
    changes += jnp.where(jnp.isfinite(share), share, 0)
    size = allowed.sum(dtype=change.dtype)  # Padding must not decide this.
    scales = lax.rsqrt(changes * size / jnp.maximum(changes.sum(), 1) + FLOOR)
    return changes, jnp.where(size >= MIN_PRECONDITIONED_WEIGHTS, scales, 1)


def _cautious_length(point: Point) -> Array:
    return 1 / (1 + jnp.linalg.norm(point.gradient))

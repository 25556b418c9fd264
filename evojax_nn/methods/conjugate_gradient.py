"""Nonlinear conjugate gradients (Polak and Ribière, 1969)."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from evojax_nn.core.method import Proposal
from evojax_nn.core.objective import Candidate, Loss
from evojax_nn.core.settings import Count
from evojax_nn.methods.gradient import GradientMethod, Point
from evojax_nn.methods.line_search import dot, line_search


class CGState(NamedTuple):
    point: Point
    direction: Array
    guess: Array
    restarted: Array


class CG(GradientMethod[CGState]):
    """Polak-Ribière conjugate gradients, with a line search for the strong Wolfe conditions.

    Each step searches along d, and then sets d ← β d - g, where β = g'(g - g_old) / g_old' g_old. The method
    restarts along -g when β is negative, when d is not downhill, or when a line search fails.

    Examples:
        >>> import numpy as np, evojax_nn as enn
        >>> x = np.linspace(0, 3, 20)
        >>> run = enn.train(x, np.sin(x), hidden=3, stages=enn.CG(steps=200))
    """

    steps: Count = 1000

    wide_vectors = True

    def init(self, objective: Loss, start: Candidate, key: Array) -> CGState:
        point = Point.at(objective, start)
        return CGState(point, -point.gradient, _cautious_length(point), jnp.array(True))

    def step(self, objective: Loss, state: CGState, key: Array) -> tuple[CGState, Proposal]:
        old = state.point.gradient
        point, length = line_search(objective, state.point, state.direction, state.guess)
        beta = dot(point.gradient, point.gradient - old) / dot(old, old)
        conjugate = beta * state.direction - point.gradient
        restart = ~((beta > 0) & (dot(conjugate, point.gradient) < 0))
        direction = jnp.where(restart, -point.gradient, conjugate)
        # Expect the same first-order gain as in the last step.
        guess = length * jnp.minimum(dot(old, state.direction) / dot(point.gradient, direction), 10)
        guess = jnp.where(guess > 0, guess, _cautious_length(point))
        return CGState(point, direction, guess, restart), point.proposal(state.restarted & (length == 0))


def _cautious_length(point: Point) -> Array:
    return 1 / (1 + jnp.linalg.norm(point.gradient))

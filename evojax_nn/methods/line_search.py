"""A line search for the strong Wolfe conditions (Nocedal and Wright, Numerical Optimization, section 3.5)."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax
from jax.flatten_util import ravel_pytree

from evojax_nn.core.backend import Backend
from evojax_nn.core.loop import select
from evojax_nn.core.objective import Loss
from evojax_nn.methods.gradient import Point

SUFFICIENT_DECREASE = 1e-4
CURVATURE = 0.1
MAX_TRIALS = 20


class _End(NamedTuple):
    """One end of the bracket."""

    length: Array
    loss: Array
    slope: Array


class _Search(NamedTuple):
    point: Point  # At `low`, the best so far.
    low: _End
    high: _End  # Infinitely far until the minimum is bracketed.
    length: Array
    trials_left: Array


def dot(a: Array, b: Array) -> Array:
    return jnp.vdot(a, b, precision=lax.Precision.HIGHEST)


def line_search(objective: Loss, start: Point, direction: Array, guess: Array) -> tuple[Point, Array]:
    """The best point found along `direction`, and its step length, which is 0 if none beat `start`."""
    origin = _End(jnp.zeros_like(guess), start.loss, dot(start.gradient, direction))
    rounding = jnp.finfo(start.loss.dtype).eps * jnp.abs(start.loss)

    def try_length(search: _Search) -> _Search:
        point = start.moved(objective, search.length * direction)
        trial = _End(search.length, point.loss, dot(point.gradient, direction))
        enough = origin.loss + SUFFICIENT_DECREASE * trial.length * origin.slope
        better = (trial.loss <= enough) & (trial.loss < search.low.loss) & jnp.isfinite(trial.slope)
        overshot = trial.slope * (trial.length - search.low.length) > 0
        low = select(better, trial, search.low)
        high = select(better, select(overshot, search.low, search.high), trial)
        done = better & (jnp.abs(trial.slope) <= -CURVATURE * origin.slope)
        # Any gain inside so narrow a bracket is lost in rounding. Under `vmap`, all runs would wait for it.
        done |= jnp.abs((high.length - low.length) * low.slope) <= rounding
        length = _next_length(low, select(jnp.isinf(high.length), search.low, high), jnp.isinf(high.length))
        return _Search(
            select(better, point, search.point), low, high, length, (search.trials_left - 1) * ~done
        )

    first = _Search(
        start, origin, origin._replace(length=jnp.full_like(guess, jnp.inf)), guess, jnp.int32(MAX_TRIALS)
    )
    last = _searched(try_length, first, objective.backend)
    return last.point, last.low.length


def _searched(try_length: Callable[[_Search], _Search], first: _Search, backend: Backend) -> _Search:
    if not backend.is_accelerator:
        return lax.while_loop(lambda search: search.trials_left > 0, try_length, first)
    # A GPU spends a launch on copying each array that a loop carries, so they travel as one vector.
    packed, unpack = ravel_pytree(first)
    packed = lax.while_loop(
        lambda vector: unpack(vector).trials_left > 0,
        lambda vector: ravel_pytree(try_length(unpack(vector)))[0],
        packed,
    )
    return unpack(packed)


def _next_length(low: _End, other: _End, extrapolate: Array) -> Array:
    """Where the slope, taken as linear, is zero. Slopes stay accurate after losses stop differing."""
    span = other.length - low.length
    by_slopes = low.slope / (low.slope - other.slope)
    by_losses = -0.5 * low.slope * span / (other.loss - low.loss - low.slope * span)
    inside = jnp.where(low.slope * other.slope < 0, by_slopes, by_losses)
    inside = jnp.where(jnp.isfinite(inside), jnp.clip(inside, 0.02, 0.9), 0.1)
    beyond = jnp.where(by_slopes < 0, jnp.clip(by_slopes, -8, -0.05), -3)
    return low.length + span * jnp.where(extrapolate, beyond, inside)

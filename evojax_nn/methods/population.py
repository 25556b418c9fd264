"""What the population methods share."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from evojax_nn.core import noise
from evojax_nn.core.backend import Backend
from evojax_nn.core.loop import select
from evojax_nn.core.method import Method, State
from evojax_nn.core.objective import Candidate, Loss
from evojax_nn.core.settings import Population

MAX_GENES = 200_000_000
FEW_WEIGHTS = 16


class PopulationMethod(Method[State]):
    """A method whose every step evaluates `population` individuals at once.

    A step ends by making the next step's individuals, and `init` evaluates none. The compiled program then
    holds one copy of the network, and XLA cannot fuse the operators into its loop over rows.
    """

    population: Population = 256

    def check(self, objective: Loss) -> None:
        if self.population * objective.allowed.size > MAX_GENES:
            raise ValueError(
                f"{self.name} is limited to {MAX_GENES:,} weights in all, and {self.population:,} "
                f"individuals of {objective.allowed.size:,} pass that. Use a smaller population, or CG."
            )

    def step_work(self, n_weights: int) -> int:
        return self.population

    def first_population(self, objective: Loss, start: Candidate, key: Array) -> Array:
        """The start itself, then ever more distant neighbours of it, and in the second half fresh draws."""
        fresh = jax.vmap(objective.sample)(noise.as_key(noise.bits(key, 0, (self.population, 2))))
        position = jnp.arange(self.population, dtype=fresh.dtype)[:, None] / self.population
        distance = jnp.minimum(2 * position, 1) ** 4
        return (1 - distance) * start.weights[None] + distance * fresh


def greed(active: Array, dtype: Any) -> Array:
    """From 0 to 1. Following the leaders pays in many dimensions, and in few it ends in local minima."""
    return jnp.clip(active.sum(dtype=dtype) / FEW_WEIGHTS - 1, 0, 1)


def for_each(function: Callable[[Any], Any], individuals: Any, backend: Backend) -> Any:
    """For long computations: an accelerator does them side by side, and a CPU in turn, within its cache."""
    return jax.vmap(function)(individuals) if backend.is_accelerator else lax.map(function, individuals)


def tournament(scores: Array, entrants: Array) -> Array:
    """The index with the best score in each column of `entrants`. The first wins a tie. It needs no sort.

    As a reduction it is worked out once even where XLA ignores `take`'s barrier, as under a caller's `jit`.
    """

    def better(a: tuple[Array, ...], b: tuple[Array, ...]) -> tuple[Array, ...]:
        return select((a[0] < b[0]) | ((a[0] == b[0]) & (a[1] < b[1])), a, b)

    places = lax.broadcasted_iota(entrants.dtype, entrants.shape, 0)
    last = jnp.array(len(entrants), entrants.dtype)
    return lax.reduce(
        (scores[entrants], places, entrants), (jnp.array(jnp.inf, scores.dtype), last, last), better, (0,)
    )[2]


def take(items: Array, indices: Array) -> Array:
    """`items[indices]` for valid indices. The barrier stops XLA from working them out again for each gene."""
    settled = lax.optimization_barrier(indices)
    return items.at[settled].get(mode="promise_in_bounds", wrap_negative_indices=False)


def chosen_parents(population: Array, winners: Array, backend: Backend) -> Array:
    """A CPU copies whole rows quickly, but does not vectorise a loop that gathers genes as it breeds them."""
    parents = take(population, winners)
    return parents if backend.is_accelerator else lax.optimization_barrier(parents)

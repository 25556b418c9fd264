"""A genetic algorithm on the real weights."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from evojax_nn.core import noise
from evojax_nn.core.loop import finite_or_worst
from evojax_nn.core.method import Proposal
from evojax_nn.core.objective import Candidate, Loss
from evojax_nn.core.settings import Count, NonNegative, Probability
from evojax_nn.methods.population import PopulationMethod, chosen_parents, greed, tournament

ENTRANTS = 4
# A child's mutations are up to 90 times smaller than `mutation_scale`, so one scale serves the whole run.
LOG_SCALE_SPAN = 4.5
# The mean of many winners cancels their useless mutations. A stronger pull would merge separate minima.
MOST_PULL = 0.5


class RGAState(NamedTuple):
    parents: Array
    losses: Array
    children: Array
    active: Array


class RGA(PopulationMethod[RGAState]):
    """A real-coded genetic algorithm, which needs no gradient.

    Two tournaments of four choose a child's parents. The child is their mean, plus mutations, plus a random
    share of the step from the individual that it competes with to the second parent. It replaces that
    individual unless it is worse. With more than 16 weights, it also leans towards the mean of all winners.

    Attributes:
        population: The number of individuals. Raise it if the loss has many separate minima.
        crossover_rate: The probability that a child has two parents. Otherwise it is a mutated copy of one.
            Lower it to rely more on mutation.
        mutation_rate: The probability that a weight mutates. Raise it if weights must change together to
            lower the loss, and lower it to change only a few at a time.
        mutation_scale: The typical length, over all weights, of a child's largest mutations. Raise it to
            explore further, and lower it to polish a good start.

    Examples:
        >>> import numpy as np, evojax_nn as enn
        >>> x = np.linspace(0, 3, 20)
        >>> run = enn.train(x, np.sin(x), hidden=3, stages=[enn.RGA(steps=50), enn.LM()])
    """

    steps: Count = 500
    crossover_rate: Probability = 0.9
    mutation_rate: Probability = 0.1
    mutation_scale: NonNegative = 2.0

    wide_vectors = True

    def init(self, objective: Loss, start: Candidate, key: Array) -> RGAState:
        children = jnp.where(start.active[None], self.first_population(objective, start, key), 0)
        return RGAState(children, jnp.full(self.population, jnp.inf, children.dtype), children, start.active)

    def step(self, objective: Loss, state: RGAState, key: Array) -> tuple[RGAState, Proposal]:
        losses = finite_or_worst(objective.losses(state.children))
        parents = jnp.where((losses <= state.losses)[:, None], state.children, state.parents)
        losses = jnp.minimum(losses, state.losses)
        best = jnp.argmin(losses)
        children = jnp.where(
            state.active[None], self._breed(objective, parents, losses, state.active, key), 0
        )
        proposal = Proposal(Candidate(parents[best], state.active), losses[best])
        return RGAState(parents, losses, children, state.active), proposal

    def _breed(self, objective: Loss, parents: Array, losses: Array, active: Array, key: Array) -> Array:
        size, dtype = self.population, parents.dtype
        winners = tournament(losses, noise.integers(key, 1, (ENTRANTS, 2, size), size))
        mothers, fathers = chosen_parents(parents, winners, objective.backend)
        each_child, each_gene = noise.bits(key, 2, (size, 1)), noise.bits(key, 3, (parents.size,))
        crosses = noise.fraction(each_child, 0, 12, dtype) < self.crossover_rate
        pull = MOST_PULL * greed(active, dtype) * noise.fraction(each_child, 12, 5, dtype)
        reach = noise.fraction(each_child, 17, 5, dtype)
        centre = (1 - pull) * (mothers + fathers) / 2 + pull * mothers.mean(axis=0, keepdims=True)
        largest = self.mutation_scale / jnp.sqrt(1 + self.mutation_rate * active.sum(dtype=dtype))
        scale = largest * jnp.exp(-LOG_SCALE_SPAN * noise.fraction(each_child, 22, 10, dtype))
        mutates = noise.fraction(each_gene, 16, 16, dtype) < self.mutation_rate
        mutations = mutates * noise.triangular(each_gene, dtype)
        if not objective.backend.is_accelerator:  # A CPU vectorises one long loop better than a loop a child.
            mutations = lax.optimization_barrier(mutations)
        return jnp.where(crosses, centre + reach * (fathers - parents), mothers) + scale * mutations.reshape(
            parents.shape
        )

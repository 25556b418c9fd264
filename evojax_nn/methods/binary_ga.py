"""A genetic algorithm on bit strings, which chooses the structure too (Yang and Han)."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from evojax_nn.core import noise
from evojax_nn.core.loop import finite_or_worst, select
from evojax_nn.core.method import Proposal
from evojax_nn.core.objective import Candidate, Prunable
from evojax_nn.core.settings import Count, NonNegative, OptionalProbability, Positive, Probability
from evojax_nn.methods import chromosome
from evojax_nn.methods.population import PopulationMethod, chosen_parents, tournament

# Individuals mate with those this near on a ring. A large early winner then spreads slowly, and small
# structures elsewhere have time to become good.
NEIGHBOURHOOD = 3


class BGAState(NamedTuple):
    parents: Array
    losses: Array
    scores: Array
    children: Array
    limit: Array


class BGA(PopulationMethod[BGAState]):
    """A binary genetic algorithm that searches weights, connections and hidden nodes together.

    It minimises loss / variance + size_pressure * weights / rows, so a larger table may keep a larger
    network. Given a tolerance, a network that meets it beats any that does not, and the smallest such wins.

    Each weight is a gene of 16 bits: a gate, and the weight's value in Gray code. A closed gate removes the
    connection, and on a hidden node's bias it removes the node. A node that is left with no input or no
    output is removed too. Individuals sit on a ring, and parents win tournaments among near neighbours.
    A child replaces the individual at its place on the ring unless it is worse.

    Attributes:
        population: The number of individuals. Raise it for a wider search, at a proportional cost in time.
        crossover_rate: The probability that a child has two parents, and takes each hidden node whole from
            one of them. Lower it to rely more on mutation.
        mutation_rate: The probability that a gene has a bit flipped. By default, 2.5 genes mutate in an
            average child. Raise it to explore more, and lower it to keep children close to their parents.
        weight_range: The largest weight that a gene can hold, unless the start has a larger one. Raise it if
            the target has sharp steps, which need large weights.
        size_pressure: The penalty for each weight. Raise it for smaller networks, and lower it when you need
            a very close fit to a few rows.

    Examples:
        >>> import numpy as np, evojax_nn as enn
        >>> x = np.linspace(0, 3, 20)
        >>> run = enn.train(x, np.sin(x), hidden=6, stages=[enn.BGA(size_pressure=0.1), enn.LM()])
    """

    steps: Count = 300
    crossover_rate: Probability = 0.5
    mutation_rate: OptionalProbability = None
    weight_range: Positive = 4.0
    size_pressure: NonNegative = 0.04

    searches_structure = True
    wide_vectors = True

    def score(self, objective: Prunable, candidate: Candidate, loss: Array, meets_tolerance: Array) -> Array:
        size = candidate.active.sum(dtype=loss.dtype)
        cost = loss / objective.baseline + self.size_pressure * size / objective.n_rows
        # Squashing keeps the order, and leaves room below -1 for networks that meet the tolerance.
        by_size = jnp.log((1 + size) / (1 + candidate.active.size)) - 1
        return jnp.where(meets_tolerance, by_size, cost / (1 + jnp.abs(cost)))

    def init(self, objective: Prunable, start: Candidate, key: Array) -> BGAState:
        limit = jnp.maximum(self.weight_range, jnp.abs(start.weights).max())
        is_fresh = jnp.arange(self.population)[:, None] >= self.population / 2
        genes = chromosome.encode(
            self.first_population(objective, start, key), start.active[None] | is_fresh, limit
        )
        worst = jnp.full(self.population, jnp.inf, limit.dtype)
        return BGAState(genes, worst, worst, genes, limit)

    def step(self, objective: Prunable, state: BGAState, key: Array) -> tuple[BGAState, Proposal]:
        children = jax.vmap(lambda genes: chromosome.decode(objective, genes, state.limit))(state.children)
        losses = objective.losses(children.weights)
        fits = objective.within_tolerance(children.weights, losses)
        scores = jax.vmap(lambda *child: self.score(objective, *child))(children, losses, fits)
        scores = finite_or_worst(jnp.where(jnp.isfinite(losses), scores, losses))
        survives = scores <= state.scores
        parents = jnp.where(survives[:, None], state.children, state.parents)
        losses, scores = select(survives, (losses, scores), (state.losses, state.scores))
        best = jnp.argmin(scores)
        proposal = Proposal(chromosome.decode(objective, parents[best], state.limit), losses[best])
        return BGAState(
            parents, losses, scores, self._breed(objective, parents, scores, key), state.limit
        ), proposal

    def _breed(self, objective: Prunable, parents: Array, scores: Array, key: Array) -> Array:
        size = self.population
        offsets = noise.integers(key, 0, (2, 2, size), 2 * NEIGHBOURHOOD + 1) - NEIGHBOURHOOD
        winners = tournament(scores, (jnp.arange(size)[None, None] + offsets) % size)
        mothers, fathers = chosen_parents(parents, winners, objective.backend)
        children = chromosome.cross(
            noise.fold_in(key, 1), mothers, fathers, objective.genes.linkage_groups, self.crossover_rate
        )
        rate = 2.5 / objective.allowed.sum() if self.mutation_rate is None else self.mutation_rate
        return chromosome.mutate(noise.fold_in(key, 2), children, rate)

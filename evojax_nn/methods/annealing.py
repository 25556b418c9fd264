"""Simulated annealing (Kirkpatrick, Gelatt and Vecchi, 1983) as a population of Metropolis chains."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from evojax_nn.core import noise
from evojax_nn.core.loop import finite_or_worst, select
from evojax_nn.core.method import Proposal
from evojax_nn.core.objective import Candidate, Loss
from evojax_nn.core.settings import Count, NonNegative, Positive, Probability
from evojax_nn.methods.population import PopulationMethod, greed

# Each move tries a step size near its chain's. These factors settle a lone chain near one acceptance in five.
LOG_STEP_JITTER = 0.3
GROW, SHRINK = 1.04, 0.99
# To follow a valley, each move also goes a random way, forward or back, along the best chain's recent path.
TRAIL_FADING, TRAIL_SHARE = 0.8, 0.65


class Chains(NamedTuple):
    weights: Array
    loss: Array
    step_size: Array


class SAState(NamedTuple):
    """`trail` is a fading mean of the best chain's positions."""

    chains: Chains
    moves: Array
    move_sizes: Array
    temperature: Array
    active: Array
    trail: Array


class SA(PopulationMethod[SAState]):
    """Simulated annealing. A chain accepts a move with probability min(1, exp(-ΔE / T)).

    ΔE is the rise in the loss as a share of the loss, so that one temperature suits every problem.

    Attributes:
        population: The number of chains. Raise it for a wider search, at a proportional cost in time.
        temperature: The initial temperature T. Raise it to accept more uphill moves and escape local minima.
        cooling: The factor that multiplies T after each step. Move it closer to 1 when you raise `steps`.
        step_size: The typical length of the first moves, over all weights. Each chain then adapts its own.
            Lower it to polish a good start.
        resampling_rate: The probability, in each step, that a chain carries on from the best chain's
            position. Set it to 0 for independent chains, which explore more and descend much more slowly.

    Examples:
        >>> import numpy as np, evojax_nn as enn
        >>> x = np.linspace(0, 3, 20)
        >>> run = enn.train(x, np.sin(x), hidden=3, stages=enn.SA(temperature=0.1))
    """

    steps: Count = 500
    temperature: NonNegative = 0.05
    cooling: Probability = 0.99
    step_size: Positive = 0.6
    resampling_rate: Probability = 0.95

    wide_vectors = True

    def init(self, objective: Loss, start: Candidate, key: Array) -> SAState:
        weights = jnp.where(start.active[None], self.first_population(objective, start, key), 0)
        sizes = jnp.full(self.population, self.step_size / jnp.sqrt(1.0 + start.active.sum()), weights.dtype)
        chains = Chains(weights, jnp.full_like(sizes, jnp.inf), sizes)
        temperature = jnp.asarray(self.temperature, weights.dtype)
        return SAState(chains, weights, sizes, temperature, start.active, start.weights)

    def step(self, objective: Loss, state: SAState, key: Array) -> tuple[SAState, Proposal]:
        old, dtype = state.chains, state.moves.dtype
        for_accepting, for_resampling, for_sizing, for_trail = noise.uniform(
            key, 1, (4, self.population), dtype
        )
        losses = finite_or_worst(objective.losses(state.moves))
        accepted = losses - old.loss < -state.temperature * jnp.log(for_accepting) * jnp.abs(old.loss)
        accepted |= losses <= old.loss
        chains = Chains(
            jnp.where(accepted[:, None], state.moves, old.weights),
            jnp.where(accepted, losses, old.loss),
            jnp.where(accepted, GROW * state.move_sizes, SHRINK * old.step_size),
        )
        best = jnp.argmin(chains.loss)
        proposal = Proposal(Candidate(chains.weights[best], state.active), chains.loss[best])

        leader, follows = jax.tree.map(lambda leaf: leaf[best], chains), for_resampling < self.resampling_rate
        chains = jax.vmap(select, (0, None, 0))(follows, leader, chains)
        sizes = chains.step_size * jnp.exp(LOG_STEP_JITTER * (2 * for_sizing - 1))
        kicks = sizes[:, None] * noise.triangular(noise.bits(key, 2, state.moves.shape), dtype)
        path = TRAIL_FADING * (proposal.candidate.weights - state.trail)
        share = TRAIL_SHARE * self.resampling_rate * greed(state.active, dtype)
        kicks += (share * (2 * for_trail - 1))[:, None] * path[None]
        moves = jnp.where(state.active[None], chains.weights + kicks, 0)
        temperature, trail = state.temperature * self.cooling, proposal.candidate.weights - path
        return SAState(chains, moves, sizes, temperature, state.active, trail), proposal

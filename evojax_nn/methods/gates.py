"""Mutation of the gate bits that switch inputs and hidden nodes. It aims at the gates that matter least."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from evojax_nn.core import noise
from evojax_nn.core.groups import group_sums
from evojax_nn.core.objective import Candidate, Prunable

# A revived node or input starts with its outgoing weights scaled by this, so that the child computes
# nearly what its parent did.
REVIVAL_SCALE = 0.01
# A gate that is worth less than about this share of its price does nothing, and may close with others.
IDLE_SHARE = 0.1
MANY_INPUTS = 100


class Moves(NamedTuple):
    """The chance of each move. A child makes one at most."""

    close: Array | float
    add_node: Array | float
    add_input: Array | float


def open_gates(objective: Prunable, active: Array) -> Array:
    return _by_gate(objective, active.astype(jnp.int32)) > 0


def mutated(
    objective: Prunable, parent: Candidate, saliency: Array, price: Array | float, moves: Moves, key: Array
) -> Candidate:
    """Gates whose `saliency` is below `price` tend to close, and one more gate may close or open."""
    genes, dtype = objective.genes, saliency.dtype
    is_gate = jnp.arange(len(genes.is_input)) < len(genes.is_input) - 1
    is_open = open_gates(objective, parent.active) & is_gate
    is_closed = open_gates(objective, objective.allowed) & is_gate & ~is_open
    gate_saliency = _by_gate(objective, saliency)
    move, draws = noise.uniform(key, 0, (), dtype), noise.uniform(key, 1, (2, len(gate_saliency)), dtype)

    def pick(among: Array, order: Array) -> Array:
        return among & (jnp.arange(len(among)) == jnp.argmin(jnp.where(among, order, jnp.inf)))

    # Among hundreds of inputs, many look useful by chance, and closing one at a time would take too long.
    input_excess = jnp.where(genes.is_input, (is_open & genes.is_input).sum(dtype=dtype) / MANY_INPUTS, 0)
    is_idle = is_open & (gate_saliency < -jnp.clip(input_excess, IDLE_SHARE, 1) * price * jnp.log(draws[0]))
    noisy_saliency = -(gate_saliency + 1e-20) * jnp.log(draws[1])
    closes, adds_node = move < moves.close, move > 1 - moves.add_node
    adds_input = ~closes & (move < moves.close + moves.add_input)
    # With no node left to add, the least useful one starts anew.
    nodes = is_closed & ~genes.is_input
    new_node = jnp.where(nodes.any(), pick(nodes, draws[1]), pick(is_open & ~genes.is_input, noisy_saliency))
    opened = (adds_node & new_node) | (adds_input & pick(is_closed & genes.is_input, draws[1]))
    opened |= adds_node & is_closed & ~is_open.any()
    gates = (is_open & ~is_idle & ~(closes & pick(is_open, noisy_saliency))) | opened | ~is_gate

    active = objective.connect(gates[genes.sources] & gates[genes.targets])
    fresh = objective.sample(key)
    weights = jnp.where(
        opened[genes.targets], fresh, jnp.where(opened[genes.sources], REVIVAL_SCALE * fresh, parent.weights)
    )
    return Candidate(jnp.where(active, weights, 0), active)


def _by_gate(objective: Prunable, values: Array) -> Array:
    """For each gate, the sum over the weights that carry its value."""
    return group_sums(values, objective.genes.sources, len(objective.genes.is_input), objective.backend)

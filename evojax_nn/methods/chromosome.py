"""Bit strings and their operators. A weight's gene is 16 bits: a gate, then 15 bits of Gray code.

In Gray code neighbouring values differ by one bit, so a single mutation can always make a small move.
"""

import jax.numpy as jnp
from jax import Array, lax

from evojax_nn.core import noise
from evojax_nn.core.objective import Candidate, Prunable

GATE_BIT = 15
_TOP_LEVEL = 2**GATE_BIT - 1
# The share of mutations that flip a gate. With many more, large networks lose nodes by drift alone.
GATE_SHARE = 0.1


def encode(weights: Array, switches: Array, limit: Array) -> Array:
    """The nearest genes to weights between -`limit` and `limit`."""
    levels = jnp.round((jnp.clip(weights / limit, -1, 1) + 1) * (_TOP_LEVEL / 2)).astype(jnp.uint16)
    return (switches.astype(jnp.uint16) << GATE_BIT) | (levels ^ (levels >> 1))


def decode(objective: Prunable, genes: Array, limit: Array) -> Candidate:
    active = objective.connect(genes >> GATE_BIT == 1)
    levels = genes & _TOP_LEVEL
    for shift in (1, 2, 4, 8):
        levels ^= levels >> shift
    weights = (levels.astype(limit.dtype) * (2 / _TOP_LEVEL) - 1) * limit
    return Candidate(jnp.where(active, weights, 0), active)


def cross(key: Array, mothers: Array, fathers: Array, groups: Array, rate: Array | float) -> Array:
    """With probability `rate`, a child takes each group of genes from either parent, else all from one."""
    crosses = noise.uniform(key, 1, (len(mothers), 1), jnp.float32) < rate
    from_father = noise.bits(key, 2 + groups[None], (len(mothers), 1)) & 1 == 1
    return jnp.where(crosses & from_father, fathers, mothers)


def mutate(key: Array, genes: Array, rate: Array | float) -> Array:
    """Flip one bit in each gene with probability `rate`: its gate, or one of its eight highest value bits."""
    words = noise.bits(key, 0, (genes.size,))
    is_gate = noise.fraction(words, 24, 8, jnp.float32) < GATE_SHARE
    position = jnp.where(is_gate, GATE_BIT, GATE_BIT - 1 - ((words >> 21) & 7))
    flips = ((noise.fraction(words, 0, 21, jnp.float32) < rate).astype(jnp.uint32) << position).astype(
        jnp.uint16
    )
    # Drawn flat and kept apart, since a loop over one chromosome is too short to vectorise.
    return genes ^ lax.optimization_barrier(flips).reshape(genes.shape)

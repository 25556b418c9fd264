"""Random start weights."""

import jax.numpy as jnp
from jax import Array
from jax.typing import DTypeLike

from evojax_nn.core import noise
from evojax_nn.network.architecture import Architecture, join

_STREAM = 1000  # Clear of the streams that methods draw from the same key.


def uniform(allowed: Array, key: Array, dtype: DTypeLike) -> Array:
    """Uniform between -1 and 1. Draws go to the allowed weights in turn, so padding changes none."""
    draws = 2 * noise.uniform(key, _STREAM, allowed.shape, dtype) - 1
    return jnp.where(allowed, draws[jnp.cumsum(allowed) - 1], 0)


def nguyen_widrow(architecture: Architecture, allowed: Array, key: Array, dtype: DTypeLike) -> Array:
    """Spread the nodes' sloping regions over the inputs (Nguyen and Widrow, 1990).

    Each of a layer's H nodes on n inputs gets a weight vector of length 0.7 H^(1/n) in a random direction,
    and a uniform bias within that length. H and n are counted in `allowed`, so padding changes neither.
    """
    draws, masks = architecture.split(uniform(allowed, key, dtype)), architecture.split(allowed)
    stretch = 2 if architecture.activation == "logistic" else 1  # The logistic is tanh, twice as wide.
    layers = []
    for draw, mask in zip(draws[:-1], masks[:-1], strict=True):
        n_inputs = jnp.maximum(mask[:, :-1].any(axis=0).sum(dtype=dtype), 1)
        length = stretch * 0.7 * mask[:, -1].sum(dtype=dtype) ** (1 / n_inputs)
        norms = jnp.linalg.norm(draw[:, :-1], axis=1, keepdims=True)
        layers.append(length * jnp.hstack([draw[:, :-1] / jnp.where(norms > 0, norms, 1), draw[:, -1:]]))
    n_last = jnp.maximum(masks[-1][:, :-1].any(axis=0).sum(dtype=dtype), 1)
    return join([*layers, draws[-1] / jnp.sqrt(n_last)])

"""Sums over groups of weights."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from evojax_nn.core.backend import Backend

# For up to this many groups, a mask is as quick as a scatter on a CPU, and it compiles sooner.
FEW_GROUPS = 64


def group_sums(values: Array, groups: np.ndarray, count: int, backend: Backend) -> Array:
    """The sum of the values in each of `count` groups."""
    if count > FEW_GROUPS and not backend.is_accelerator:
        return jax.ops.segment_sum(values, groups, count)
    # A GPU's scatter adds in whatever order its threads arrive, so one seed would give several results.
    is_member = jnp.arange(count)[:, None] == groups[None]
    return jnp.where(is_member, values[None], 0).sum(axis=1, dtype=values.dtype)

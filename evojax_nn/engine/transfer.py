"""Copies between the host and an accelerator. Each has a fixed price, which small arrays should share."""

import math
from collections.abc import Iterable
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from evojax_nn.core.arrays import AnyArray
from evojax_nn.core.backend import Backend

Tree = TypeVar("Tree")
Forms = tuple[tuple[tuple[int, ...], np.dtype], ...]  # Shapes and types, which can key a cache.

# Above this, packing an array costs more than a copy of its own.
MAX_PACKED_BYTES = 2**20


def send(tree: Tree) -> Tree:
    """`tree`, with its small NumPy arrays moved to the default device in one copy."""
    leaves, structure = jax.tree.flatten(tree)
    small = {
        index: np.asarray(leaf, jax.dtypes.canonicalize_dtype(leaf.dtype))
        for index, leaf in enumerate(leaves)
        if isinstance(leaf, np.ndarray) and leaf.nbytes <= MAX_PACKED_BYTES
    }
    if not small:
        return tree
    packed = np.frombuffer(b"".join(leaf.tobytes() for leaf in small.values()), np.uint8)
    sent = _unpacked(packed, forms_of(small.values()))
    for index, leaf in zip(small, sent, strict=True):
        leaves[index] = leaf
    return jax.tree.unflatten(structure, leaves)


def fetch(tree: Tree, backend: Backend) -> Tree:
    """`tree` on the host. An accelerator starts all of its copies before it waits for any."""
    return jax.device_get(tree) if backend.is_accelerator else jax.tree.map(np.asarray, tree)


def forms_of(arrays: Iterable[Any]) -> Forms:
    return tuple((array.shape, array.dtype) for array in arrays)


def zeros(forms: Forms, backend: Backend) -> list[AnyArray]:
    """An accelerator makes its own, which is faster than receiving them. On a CPU, nothing compiles."""
    return _device_zeros(forms) if backend.is_accelerator else [np.zeros(*form) for form in forms]


@partial(jax.jit, static_argnums=0)
def _device_zeros(forms: Forms) -> list[Array]:
    return [jnp.zeros(*form) for form in forms]


@partial(jax.jit, static_argnums=1)
def _unpacked(packed: Array, forms: Forms) -> list[Array]:
    edges = pairwise(accumulate((math.prod(shape) * dtype.itemsize for shape, dtype in forms), initial=0))
    return [
        packed[low:high].view(dtype).reshape(shape)
        for (low, high), (shape, dtype) in zip(edges, forms, strict=True)
    ]

"""Work in blocks of rows and of individuals, so that memory does not grow with either."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax

from evojax_nn.core.arrays import AnyArray
from evojax_nn.core.backend import Backend

Tree = TypeVar("Tree")
VECTOR_LANES = 16  # The float32 numbers in a CPU's widest vector.


class Rows(NamedTuple):
    """A scaled table, with rows on the last axis. The weights sum to 1."""

    inputs: AnyArray
    targets: AnyArray
    weights: AnyArray


def even_blocks(total: int, most: int) -> tuple[int, int]:
    """The count and size of the fewest equal blocks that cover `total` with at most `most` each."""
    count = -(-total // max(most, 1))
    return count, -(-total // count)


def rows_per_block(elements_per_row: int, backend: Backend) -> int:
    return max(backend.block_elements // elements_per_row, 256)


def in_whole_vectors(rows: Rows) -> Rows:
    """With rows of no weight added. A loop with rows left over after its last vector can be twice as slow."""
    missing = -len(rows.weights) % VECTOR_LANES
    padded = jax.tree.map(lambda a: jnp.pad(a, [(0, 0)] * (a.ndim - 1) + [(0, missing)]), rows)
    return lax.optimization_barrier(padded)


def sum_over_rows(
    function: Callable[[Rows], Tree], rows: Rows, elements_per_row: int, backend: Backend
) -> Tree:
    """`function(rows)` for a function that is a weighted sum over rows."""
    n_rows = len(rows.weights)
    count, size = even_blocks(n_rows, rows_per_block(elements_per_row, backend))
    if count == 1:
        return function(rows)

    def add_block(index: Array, total: Tree) -> Tree:
        # The last block overlaps the one before it, so that the table needs no padded copy.
        first = jnp.minimum(index * size, n_rows - size)
        block = jax.tree.map(lambda a: lax.dynamic_slice_in_dim(a, first, size, axis=a.ndim - 1), rows)
        is_new = first + jnp.arange(size) >= index * size
        # Fused into the network, a slice at a traced index stops XLA from vectorising it.
        block = lax.optimization_barrier(block._replace(weights=block.weights * is_new))
        return jax.tree.map(jnp.add, total, function(block))

    zeros = jax.tree.map(jnp.zeros_like, jax.eval_shape(function, rows))
    return lax.fori_loop(0, count, add_block, zeros)


def map_blocks(function: Callable[[Array], Array], items: Array, most: int) -> Array:
    """`function(items)` for a function that treats each item alone, on at most `most` items at a time."""
    count, size = even_blocks(len(items), most)
    if count == 1:
        return function(items)
    # `lax.map(batch_size=...)` would compile the function again for the remainder.
    padded = jnp.pad(items, ((0, count * size - len(items)), (0, 0)), mode="edge")
    results = lax.map(function, padded.reshape(count, size, -1))
    return results.reshape(count * size, *results.shape[2:])[: len(items)]

"""J'J and J'r for Levenberg-Marquardt, in closed form and in blocks of rows.

A weight's column of J is its node's derivative times the value that the weight carries. Columns are kept
as rows here, and the residuals r ride along as one more, so that one product gives both results.
"""

from collections.abc import Callable
from functools import reduce
from itertools import combinations_with_replacement

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from evojax_nn.network.architecture import join
from evojax_nn.network.blocks import Rows, sum_over_rows
from evojax_nn.network.device import DeviceNetwork, matmul

AsSquares = Callable[[Array, Rows], tuple[Array, Array]]  # See `RowLoss.as_squares`.

# From this size of first layer up, forming its pairs costs less than the arithmetic that they save.
MIN_PAIRED_NODES, MIN_PAIRED_INPUTS = 8, 4


def normal_equations(
    network: DeviceNetwork, weights: Array, as_squares: AsSquares, rows: Rows
) -> tuple[Array, Array]:
    architecture = network.architecture
    n_inputs, n_nodes, n_outputs = *architecture.sizes[:2], architecture.sizes[-1]
    if n_outputs > 1 and n_outputs * n_nodes**2 >= MIN_PAIRED_NODES**2:
        return _of_several_outputs(network, weights, as_squares, rows)
    paired = n_nodes >= MIN_PAIRED_NODES and n_inputs >= MIN_PAIRED_INPUTS

    def in_block(block: Rows) -> tuple[Array, ...]:
        derivatives, carried, residuals = _factors(network, weights, as_squares, block)
        first, *later = (_each_with_each(d, c) for d, c in zip(derivatives, carried, strict=True))
        if not paired:
            whole = jnp.vstack([first, *later, residuals])
            return (matmul(whole, whole.T),)
        # The first layer's entry for weights (j, a) and (k, b) sums d_j d_k x_a x_b. Swapping j with k, or
        # a with b, changes nothing, so a quarter of the entries give the rest.
        rest = jnp.vstack([*later, residuals])
        return (
            matmul(_pairs(carried[0]), _pairs(derivatives[0]).T),
            matmul(rest, first.T),
            matmul(rest, rest.T),
        )

    n_pairs = (n_nodes**2 + n_inputs**2) // 2 if paired else 0
    elements_per_row = (architecture.n_weights + n_pairs) * n_outputs
    parts = sum_over_rows(in_block, rows, elements_per_row, network.backend)
    products = _assembled(n_nodes, n_inputs + 1, *parts) if paired else parts[0]
    return products[:-1, :-1], products[-1, :-1]


def jacobian(
    network: DeviceNetwork, weights: Array, as_squares: AsSquares, rows: Rows
) -> tuple[Array, Array]:
    derivatives, carried, residuals = _factors(network, weights, as_squares, rows)
    columns = [_each_with_each(d, c) for d, c in zip(derivatives, carried, strict=True)]
    return jnp.vstack(columns), residuals[0]


def diagonal_equations(
    network: DeviceNetwork, weights: Array, as_squares: AsSquares, rows: Rows
) -> tuple[Array, Array]:
    def in_block(block: Rows) -> tuple[Array, Array]:
        derivatives, carried, residuals = _factors(network, weights, as_squares, block)
        layers = list(zip(derivatives, carried, strict=True))
        return (
            join([matmul(d * d, (c * c).T) for d, c in layers]),
            join([matmul(d * residuals, c.T) for d, c in layers]),
        )

    return sum_over_rows(in_block, rows, network.n_nodes * network.architecture.sizes[-1], network.backend)


def curvature_times(
    network: DeviceNetwork, weights: Array, as_squares: AsSquares, rows: Rows, vector: Array
) -> Array:
    def in_block(block: Rows) -> Array:
        outputs, linear = jax.linearize(lambda w: network.outputs(w, block.inputs), weights)
        seeds = as_squares(outputs, block)[0]
        changes = (seeds * linear(vector)[None]).sum(axis=1, keepdims=True)
        return jax.linear_transpose(linear, weights)((seeds * changes).sum(axis=0))[0]

    return sum_over_rows(in_block, rows, network.n_nodes, network.backend)


def _of_several_outputs(
    network: DeviceNetwork, weights: Array, as_squares: AsSquares, rows: Rows
) -> tuple[Array, Array]:
    """The entry for weights (j, a) and (k, b) sums (Σ d_j d_k) c_a c_b over the rows.

    Only the nodes' derivatives d differ between the outputs. With the inner sum over those taken first, the
    products cost no more than for one output.
    """
    shapes, n_outputs = network.architecture.shapes, network.architecture.sizes[-1]
    layer_pairs = list(combinations_with_replacement(range(len(shapes)), 2))

    def in_block(block: Rows) -> tuple[list[Array], Array]:
        derivatives, tiled, residuals = _factors(network, weights, as_squares, block)
        by_output = [jnp.split(each, n_outputs, axis=1) for each in (*derivatives, residuals)]
        carried = [each[:, : len(block.weights)] for each in tiled]

        def products(first: int, second: int) -> Array:
            paired = (lambda a, _: _pairs(a)) if first == second else _each_with_each
            nodes = reduce(jnp.add, map(paired, by_output[first], by_output[second]))
            return matmul(nodes, paired(carried[first], carried[second]).T)

        slopes = (reduce(jnp.add, map(jnp.multiply, own, by_output[-1])) for own in by_output[:-1])
        return [products(*pair) for pair in layer_pairs], join(
            [matmul(slope, own.T) for slope, own in zip(slopes, carried, strict=True)]
        )

    elements_per_row = sum(np.multiply(shapes[a], shapes[b]).sum() // (1 + (a == b)) for a, b in layer_pairs)
    parts, slope = sum_over_rows(
        in_block, rows, int(elements_per_row) + n_outputs * network.n_nodes, network.backend
    )
    blocks = {}
    for (first, second), part in zip(layer_pairs, parts, strict=True):
        (j, a), (k, b) = shapes[first], shapes[second]
        if first == second:
            blocks[first, first] = _unpaired(j, a, part)
        else:
            blocks[first, second] = part.reshape(j, k, a, b).transpose(0, 2, 1, 3).reshape(j * a, k * b)
            blocks[second, first] = blocks[first, second].T
    layers = range(len(shapes))
    return jnp.block([[blocks[first, second] for second in layers] for first in layers]), slope


def _factors(
    network: DeviceNetwork, weights: Array, as_squares: AsSquares, rows: Rows
) -> tuple[list[Array], list[Array], Array]:
    """Each layer's derivatives and carried values, and the residuals. The last axis is outputs times rows."""
    architecture, arithmetic = network.architecture, network.arithmetic
    n_outputs = architecture.sizes[-1]
    values = arithmetic.forward(architecture, weights, rows.inputs)
    seeds, residuals = as_squares(values[-1], rows)
    backward = jax.vmap(lambda seed: arithmetic.backward(architecture, weights, values, seed)[1:], out_axes=1)
    derivatives = [each.reshape(len(each), residuals.size) for each in backward(seeds)]
    carried = [
        jnp.tile(jnp.vstack([value, jnp.ones_like(residuals[:1])]), n_outputs) for value in values[:-1]
    ]
    # Without the barrier, XLA recomputes these inside every product that uses them.
    return lax.optimization_barrier((derivatives, carried, residuals.reshape(1, -1)))


def _each_with_each(a: Array, b: Array) -> Array:
    return (a[:, None] * b[None]).reshape(len(a) * len(b), a.shape[1])


def _pairs(a: Array) -> Array:
    first, second = np.triu_indices(len(a))
    return a[first] * a[second]


def _pair_numbers(count: int) -> np.ndarray:
    """Where `_pairs` puts each (i, j)."""
    numbers = np.zeros((count, count), np.int32)
    numbers[np.triu_indices(count)] = np.arange(count * (count + 1) // 2)
    return np.maximum(numbers, numbers.T)


def _unpaired(n_nodes: int, n_carried: int, pairs: Array) -> Array:
    """A layer's block of J'J, from the sums for its pairs of nodes by its pairs of carried values."""
    size = n_nodes * n_carried
    by_nodes = lax.optimization_barrier(pairs[:, _pair_numbers(n_carried)])
    return lax.optimization_barrier(
        by_nodes[_pair_numbers(n_nodes)].transpose(0, 2, 1, 3).reshape(size, size)
    )


def _assembled(n_nodes: int, n_carried: int, pairs: Array, cross: Array, rest: Array) -> Array:
    return jnp.block([[_unpaired(n_nodes, n_carried, pairs.T), cross.T], [cross, rest]])

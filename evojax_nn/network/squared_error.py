"""The default loss: the weighted mean, over rows and outputs, of the squared scaled error."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jax import Array

from evojax_nn.core.arrays import AnyArray
from evojax_nn.network.blocks import Rows, sum_over_rows
from evojax_nn.network.device import DeviceNetwork, matmul
from evojax_nn.network.row_loss import RowLoss


@jax.tree_util.register_static
@dataclass(frozen=True)
class SquaredError(RowLoss):
    fingerprint = "squared error"

    def by_row(self, outputs: AnyArray, targets: Array) -> AnyArray:
        return sum(jnp.square(o - t) for o, t in zip(outputs, targets, strict=True)) / len(targets)

    def as_squares(self, outputs: Array, rows: Rows) -> tuple[Array, Array]:
        root = jnp.sqrt(rows.weights / len(outputs))[None]
        seeds = jnp.eye(len(outputs), dtype=root.dtype)[:, :, None] * root[None]
        return seeds, (outputs - rows.targets) * root


def errors_by_output(network: DeviceNetwork, weights: Array, rows: Rows) -> Array:
    def in_block(block: Rows) -> Array:
        outputs = network.outputs(weights, block.inputs)
        return matmul(jnp.square(outputs - block.targets), block.weights)

    return sum_over_rows(in_block, rows, network.n_nodes, network.backend)

"""A loss that is a weighted sum over rows, worked out in blocks."""

from abc import ABC, abstractmethod
from functools import partial

import jax
from jax import Array

from evojax_nn.core.arrays import AnyArray
from evojax_nn.network.blocks import Rows, sum_over_rows
from evojax_nn.network.device import DeviceNetwork, matmul


class RowLoss(ABC):
    is_differentiable = True
    has_user_code = False

    @abstractmethod
    def by_row(self, outputs: AnyArray, targets: Array) -> Array:
        """Each row's loss. `outputs` is a matrix of outputs by rows, or a list of its rows."""

    @abstractmethod
    def as_squares(self, outputs: Array, rows: Rows) -> tuple[Array, Array]:
        """S and r such that moving the outputs by d changes the loss about as it does |r + S d|²."""

    def value(self, network: DeviceNetwork, weights: Array, rows: Rows) -> Array:
        return sum_over_rows(
            partial(self._in_block, network, weights), rows, network.n_nodes, network.backend
        )

    def value_and_gradient(self, network: DeviceNetwork, weights: Array, rows: Rows) -> tuple[Array, Array]:
        in_block = jax.value_and_grad(partial(self._in_block, network))
        return sum_over_rows(partial(in_block, weights), rows, network.n_nodes, network.backend)

    def _in_block(self, network: DeviceNetwork, weights: Array, block: Rows) -> Array:
        outputs = network.outputs(weights, block.inputs)
        # A dot product: as a reduction, XLA's CPU back end runs the fused form six times slower.
        return matmul(self.by_row(outputs, block.targets), block.weights)

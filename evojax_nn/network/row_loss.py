"""A loss that is a weighted sum over rows, worked out in blocks."""

from abc import ABC, abstractmethod
from functools import partial

import jax
from jax import Array, lax

from evojax_nn.core.arrays import AnyArray
from evojax_nn.network.blocks import VECTOR_LANES, Rows, in_whole_vectors, sum_over_rows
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
        def in_block(block: Rows) -> tuple[Array, Array]:
            values = network.arithmetic.forward(network.architecture, weights, block.inputs)
            loss, seed = jax.value_and_grad(self._summed)(values[-1], block)
            return loss, network.gradient(weights, values, seed)

        return sum_over_rows(in_block, rows, network.n_nodes, network.backend)

    def _summed(self, outputs: AnyArray, block: Rows) -> Array:
        return matmul(self.by_row(outputs, block.targets), block.weights)

    def _in_block(self, network: DeviceNetwork, weights: Array, block: Rows) -> Array:
        if not network.is_fused_on_cpu or len(block.weights) <= VECTOR_LANES:
            return self._summed(network.outputs(weights, block.inputs), block)
        block = in_whole_vectors(block)
        losses = self.by_row(network.outputs(weights, block.inputs), block.targets) * block.weights
        # Fused into the sum, the network would run six times slower. A dot product is slow from jax 0.12.
        return lax.optimization_barrier(losses).sum()

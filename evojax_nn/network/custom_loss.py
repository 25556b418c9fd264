"""A user's own loss, which sees predictions and targets in the user's units."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from evojax_nn.core import fingerprint
from evojax_nn.core.arrays import AnyArray
from evojax_nn.core.derivatives import has_derivative
from evojax_nn.network.blocks import Rows, map_blocks, rows_per_block
from evojax_nn.network.device import DeviceNetwork, matmul
from evojax_nn.network.forward import Function

LossFunction = Callable[[Array, Array], Any]


@dataclass(frozen=True)
class InspectedLoss:
    """A loss function, and what tracing it showed."""

    function: LossFunction
    is_vector: bool  # The user's y has one axis.
    is_per_row: bool
    is_differentiable: bool
    # `jit` knows a function by its identity, and would miss a change to a variable that it reads.
    fingerprint: str

    def __call__(self, predictions: Array, targets: Array, row_weights: Array) -> Array:
        """Both tables are rows by outputs."""
        if self.is_vector:
            predictions, targets = predictions[:, 0], targets[:, 0]
        value = jnp.asarray(self.function(predictions, targets), predictions.dtype)
        return matmul(value.reshape(len(value), -1).mean(axis=1), row_weights) if self.is_per_row else value


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class CustomLoss:
    """The loss as a multiple of `unit`, so that rates suit any units. Its rows hold raw targets."""

    inspected: InspectedLoss = field(metadata={"static": True})
    centre: AnyArray
    spread: AnyArray
    unit: AnyArray
    # The outputs that are logarithms of their targets.
    logged: tuple[int, ...] = field(default=(), kw_only=True, metadata={"static": True})

    has_user_code = True

    @property
    def is_differentiable(self) -> bool:
        return self.inspected.is_differentiable

    @property
    def fingerprint(self) -> str:
        return self.inspected.fingerprint

    def value(self, network: DeviceNetwork, weights: Array, rows: Rows) -> Array:
        # The function gets all rows at once, since it may compare them: a maximum, a rank, a correlation.
        predictions = self._by_blocks(network, weights, rows, self._in_user_units)
        return self.inspected(predictions, rows.targets.T, rows.weights) / self.unit

    def value_and_gradient(self, network: DeviceNetwork, weights: Array, rows: Rows) -> tuple[Array, Array]:
        return jax.value_and_grad(self.value, argnums=1)(network, weights, rows)

    def _by_blocks(self, network: DeviceNetwork, weights: Array, rows: Rows, then: Function) -> Array:
        """`then` of the network's outputs, as rows by outputs."""

        def in_block(inputs: Array) -> Array:
            by_column = lax.optimization_barrier(inputs.T)  # A strided read would not vectorise.
            return then(jnp.asarray(network.outputs(weights, by_column)).T)

        return map_blocks(in_block, rows.inputs.T, rows_per_block(network.n_nodes, network.backend))

    def _in_user_units(self, outputs: Array) -> Array:
        values = outputs * self.spread[None] + self.centre[None]
        for column in self.logged:
            values = values.at[:, column].set(jnp.exp(values[:, column]))
        return values


def inspect_loss(function: LossFunction, shape: tuple[int, ...], dtype: np.dtype) -> InspectedLoss:
    """Trace `function` on targets of `shape`, compiling nothing."""
    table = jax.ShapeDtypeStruct(shape, dtype)
    try:
        traced = jax.make_jaxpr(lambda predictions, targets: function(predictions, targets))(table, table)
    except (TypeError, IndexError) as error:
        raise ValueError(
            "loss or residuals must be a function of (predictions, targets), written with jax.numpy and "
            f"with no `if` on their values. Tracing it failed: {str(error).splitlines()[0]}"
        ) from error
    shapes = [value.shape for value in traced.out_avals]
    if shapes not in ([()], [shape[:1]], [shape]):
        raise ValueError(
            f"loss must return one number, one a row or one a cell. For y of {shape} it gave {shapes}."
        )
    is_differentiable = has_derivative(jax.jacrev, lambda p, t: jnp.asarray(function(p, t)), table, table)
    return InspectedLoss(
        function, len(shape) == 1, shapes != [()], is_differentiable, fingerprint.of_program(traced)
    )

"""A user's own loss, which sees predictions and targets in the user's units."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from evojax_nn.core import fingerprint
from evojax_nn.core.arrays import AnyArray
from evojax_nn.core.derivatives import has_derivative
from evojax_nn.network.blocks import Rows, in_whole_vectors, map_blocks, rows_per_block, sum_over_rows
from evojax_nn.network.device import DeviceNetwork, matmul

LossFunction = Callable[[Array, Array], Any]
# These are single instructions or are part of our own kernels, so they are safe on 512-bit vectors.
PLAIN_OPERATIONS = {
    *("add", "sub", "mul", "div", "neg", "abs", "sign", "max", "min", "square", "integer_pow", "sqrt"),
    *("exp", "log", "tanh", "lt", "le", "gt", "ge", "eq", "ne", "select_n", "reduce_sum", "reduce_max"),
    *("jit", "broadcast_in_dim", "convert_element_type", "reshape", "slice", "squeeze"),
}


@dataclass(frozen=True)
class InspectedLoss:
    """A loss function, and what tracing it showed."""

    function: LossFunction
    is_vector: bool  # The user's y has one axis.
    is_per_row: bool
    is_differentiable: bool
    is_plain: bool  # It holds only `PLAIN_OPERATIONS`.
    # `jit` knows a function by its identity, and would miss a change to a variable that it reads.
    fingerprint: str

    def __call__(self, predictions: Array, targets: Array, row_weights: Array) -> Array:
        value = self.values(predictions, targets)
        return matmul(value.reshape(len(value), -1).mean(axis=1), row_weights) if self.is_per_row else value

    def values(self, predictions: Array, targets: Array) -> Array:
        """What the function returns. Both tables are rows by outputs."""
        if self.is_vector:
            predictions, targets = predictions.reshape(-1), targets.reshape(-1)
        return jnp.asarray(self.function(predictions, targets), predictions.dtype)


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
        return self._of_outputs(self._outputs(network, weights, rows), rows)

    def value_and_gradient(self, network: DeviceNetwork, weights: Array, rows: Rows) -> tuple[Array, Array]:
        def in_block(block: Rows) -> Array:
            values = network.arithmetic.forward(network.architecture, weights, block.inputs)
            return network.gradient(weights, values, block.targets * block.weights[None])

        loss, seeds = jax.value_and_grad(self._of_outputs)(self._outputs(network, weights, rows), rows)
        seeded = Rows(rows.inputs, seeds.T, jnp.ones_like(rows.weights))
        return loss, sum_over_rows(in_block, seeded, network.n_nodes, network.backend)

    def _of_outputs(self, outputs: Array, rows: Rows) -> Array:
        # The function gets all rows at once, since it may compare them: a maximum, a rank, a correlation.
        return self.inspected(self._in_user_units(outputs), rows.targets.T, rows.weights) / self.unit

    def _outputs(self, network: DeviceNetwork, weights: Array, rows: Rows) -> Array:
        """The network's, as rows by outputs."""

        def of(inputs: Array) -> Array:
            return jnp.asarray(network.outputs(weights, inputs)).T

        n_rows, size = len(rows.weights), rows_per_block(network.n_nodes, network.backend)
        if n_rows > size:  # The barrier prevents a strided read, which would not vectorise.
            return map_blocks(lambda block: of(lax.optimization_barrier(block.T)), rows.inputs.T, size)
        if not network.is_fused_on_cpu:
            return of(rows.inputs)
        return lax.optimization_barrier(of(in_whole_vectors(rows).inputs))[:n_rows]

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
    operations = {each.primitive.name for program in fingerprint.nested(traced) for each in program.eqns}
    digest = fingerprint.of_program(traced)
    is_differentiable = _has_gradient(_Known(digest, function), table)
    return InspectedLoss(
        function, len(shape) == 1, shapes != [()], is_differentiable, operations <= PLAIN_OPERATIONS, digest
    )


@dataclass(frozen=True)
class _Known:
    """A function that is known by its fingerprint, since it may have no hash of its own."""

    fingerprint: str
    function: LossFunction = field(compare=False)


@lru_cache(maxsize=16)  # Looking for a derivative takes longer than a short run does.
def _has_gradient(known: _Known, table: jax.ShapeDtypeStruct) -> bool:
    return has_derivative(jax.jacrev, lambda p, t: jnp.asarray(known.function(p, t)), table, table)

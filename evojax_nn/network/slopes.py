"""A table in which some rows give a slope of the outputs in place of their values.

A slope's residual and its row of J are the derivatives of a value's by one input, so they come from the
closed forms for values, differentiated once more.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from evojax_nn.core.arrays import AnyArray
from evojax_nn.network import normal_equations
from evojax_nn.network.blocks import Rows, sum_over_rows
from evojax_nn.network.device import matmul
from evojax_nn.network.objective import NetworkObjective
from evojax_nn.network.squared_error import SquaredError

VALUE = -1


class SlopeRows(NamedTuple):
    """Like `Rows`. `by` is the input that each row's targets are slopes by, or `VALUE`. NaN is unknown."""

    inputs: AnyArray
    targets: AnyArray
    weights: AnyArray
    by: AnyArray


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class SlopeObjective(NetworkObjective):
    """The squared error on `SlopeRows`. The errors that a tolerance limits are those of the values alone.

    Attributes:
        slopes_are_bounds: Whether a slope may also be steeper than its target, in the target's direction.
    """

    slopes_are_bounds: bool = field(default=False, metadata={"static": True})

    @property
    def n_values(self) -> Array:
        return jnp.sum(~jnp.isnan(self.rows.targets) & (self.rows.weights > 0)[None], dtype=self.n_rows.dtype)

    def loss(self, weights: Array) -> Array:
        return self._summed(partial(self._loss_of, weights), self._network.n_nodes)

    def losses(self, population: Array) -> Array:
        return self._for_each(self.loss, population, fused=False)

    def loss_and_gradient(self, weights: Array) -> tuple[Array, Array]:
        return self._summed(partial(jax.value_and_grad(self._loss_of), weights), self._network.n_nodes)

    def jacobian(self, weights: Array) -> tuple[Array, Array]:
        return self._linearised(weights, self.rows)

    def normal_equations(self, weights: Array) -> tuple[Array, Array]:
        return self._of_jacobian(weights, lambda J, r: (matmul(J, J.T), matmul(J, r)))

    def diagonal_equations(self, weights: Array) -> tuple[Array, Array]:
        return self._of_jacobian(weights, lambda J, r: (jnp.square(J).sum(axis=1), matmul(J, r)))

    def curvature_times(self, weights: Array, vector: Array) -> Array:
        def in_block(block: SlopeRows) -> Array:
            linear = jax.linearize(partial(self._residuals, block=block), weights)[1]
            return jax.linear_transpose(linear, weights)(linear(vector))[0]

        return self._summed(in_block, self._network.n_nodes)

    @property
    def _has_parts(self) -> bool:
        return self.tolerance is not None

    def _errors(self, weights: Array, rows: Any) -> Array:
        return super()._errors(
            weights, Rows(rows.inputs, jnp.nan_to_num(rows.targets), rows.weights * (rows.by == VALUE))
        )

    def _summed(self, function: Callable[[Any], Any], elements_per_row: int) -> Any:
        return sum_over_rows(function, self.rows, 2 * elements_per_row, self.backend)

    def _of_jacobian(self, weights: Array, function: Callable[[Array, Array], Any]) -> Any:
        return self._summed(
            lambda block: function(*self._linearised(weights, block)),
            self.architecture.n_weights * self.architecture.sizes[-1],
        )

    def _loss_of(self, weights: Array, block: SlopeRows) -> Array:
        return jnp.square(self._residuals(weights, block)).sum()

    def _residuals(self, weights: Array, block: SlopeRows) -> Array:
        """Outputs by rows. One that is unknown, or within its bound, is 0."""
        values, slopes = _along(partial(self._network.outputs, weights), block)
        errors = jnp.where((block.by == VALUE)[None], values, slopes) - jnp.nan_to_num(block.targets)
        counts = ~jnp.isnan(block.targets)
        if self.slopes_are_bounds:
            counts &= (block.by == VALUE)[None] | (errors * jnp.sign(block.targets) < 0)
        return jnp.where(counts, errors, 0) * jnp.sqrt(block.weights / len(errors))[None]

    def _linearised(self, weights: Array, block: Any) -> tuple[Array, Array]:
        def columns(inputs: Array) -> Array:
            rows = Rows(inputs, jnp.zeros_like(block.targets), block.weights)
            return normal_equations.jacobian(self._network, weights, SquaredError().as_squares, rows)[0]

        residuals, is_value = self._residuals(weights, block), (block.by == VALUE)[None]
        counts = (is_value | (residuals != 0)).reshape(1, -1)
        chosen = jnp.where(jnp.tile(is_value, len(residuals)), *_along(columns, block))
        return jnp.where(counts, chosen, 0), residuals.ravel()


def _along(function: Callable[[Array], Array], block: SlopeRows) -> tuple[Array, Array]:
    """A function of the inputs, and its derivative by each row's own input."""
    directions = jax.nn.one_hot(block.by, len(block.inputs), dtype=block.inputs.dtype, axis=0)
    return jax.jvp(function, (jnp.asarray(block.inputs),), (directions,))

"""A user's own residuals, whose mean square is the loss. Unlike a custom loss, they give LM its equations."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from evojax_nn.core.derivatives import has_derivative
from evojax_nn.network.blocks import Rows
from evojax_nn.network.custom_loss import CustomLoss, LossFunction
from evojax_nn.network.device import DeviceNetwork


@dataclass(frozen=True)
class Squared:
    """The loss function that goes with `residuals`, a function of (predictions, targets)."""

    residuals: LossFunction

    def __call__(self, predictions: Array, targets: Array) -> Array:
        values = jnp.asarray(self.residuals(predictions, targets))
        if values.shape != targets.shape:
            raise ValueError(
                f"residuals must return a value for each cell of y. For y of {targets.shape} it gave "
                f"{values.shape}."
            )
        return jnp.square(values)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class CustomResiduals(CustomLoss):
    """A custom loss whose function is `Squared`."""

    def linearised(self, network: DeviceNetwork, weights: Array, rows: Rows) -> Rows:
        """The rows with, in place of their targets, the S and r that `stored_squares` reads.

        The user's function gets all rows at once, while the normal equations are summed in blocks of them.
        """
        squared: Any = self.inspected.function
        shape = rows.weights.shape if self.inspected.is_vector else rows.targets.T.shape

        def residuals(outputs: Array) -> Array:
            values = squared.residuals(
                self._in_user_units(outputs).reshape(shape), rows.targets.T.reshape(shape)
            )
            return jnp.asarray(values, outputs.dtype).reshape(outputs.shape).T

        outputs = self._outputs(network, weights, rows)
        values, linear = jax.linearize(residuals, outputs)
        # No row depends on another, so one pass for each output finds its slopes in all rows.
        tangents = jnp.eye(len(values), dtype=values.dtype)[:, None] * jnp.ones_like(outputs)[None]
        slopes = jax.vmap(linear, out_axes=1)(tangents)
        root = jnp.sqrt(rows.weights / (len(values) * self.unit))
        return rows._replace(targets=root * jnp.concatenate([slopes, values[:, None]], axis=1))


def stored_squares(outputs: Array, rows: Rows) -> tuple[Array, Array]:
    """`RowLoss.as_squares` for rows from `CustomResiduals.linearised`, whose row weights are in S and r."""
    counts = rows.weights > 0  # A block that overlaps the one before it gives the shared rows a weight of 0.
    return jnp.where(counts, rows.targets[:, :-1], 0), jnp.where(counts, rows.targets[:, -1], 0)


def has_row_slopes(squared: Squared, targets: np.ndarray) -> bool:
    """Whether the residuals have derivatives. A `ValueError` says if one row's prediction affects another."""
    predictions = targets + 0.1 * targets.std(axis=0) * np.random.default_rng(0).normal(size=targets.shape)
    with jax.enable_x64(True), jax.disable_jit():

        def residuals(predictions: Array) -> Array:
            return jnp.asarray(squared.residuals(predictions, jnp.asarray(targets)))

        if not has_derivative(jax.jacfwd, residuals, predictions):
            return False
        is_moved = np.random.default_rng(1).permutation(len(targets)) % 2 == 0
        tangent = np.zeros_like(predictions)
        tangent[is_moved] = predictions[is_moved] - targets[is_moved]
        changes = np.asarray(jax.jvp(residuals, (predictions,), (tangent,))[1])
    if np.nan_to_num(changes[~is_moved]).any():
        raise ValueError(
            "Each row's residuals may depend only on that row's predictions. To compare rows, pass `loss=`."
        )
    return True

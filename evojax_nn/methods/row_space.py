"""LM's step from a system with an equation for each residual, where those are at most half the weights.

It rests on the identity (J'J + damping I)⁻¹ J' = J' (JJ' + damping I)⁻¹.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from evojax_nn.core.objective import Candidate, ExplicitJacobian, LeastSquares
from evojax_nn.methods import curvature

MIN_WEIGHTS = 100  # Below this, a step is quick either way.


class RowSpace(NamedTuple):
    """The columns of J as rows, which are zero for inactive weights, then JJ' and r."""

    columns: Array
    products: Array
    residuals: Array


def blank(objective: LeastSquares, weights: Array) -> RowSpace | None:
    """Zeros in the shape of the system, or None if the usual one is the better choice."""
    if not isinstance(objective, ExplicitJacobian) or weights.size < max(
        MIN_WEIGHTS, 2 * objective.n_residuals
    ):
        return None
    size = objective.n_residuals
    return RowSpace(
        *(jnp.zeros(shape, weights.dtype) for shape in [(weights.size, size), (size, size), size])
    )


def equations(objective: LeastSquares, point: Candidate) -> tuple[RowSpace, Array]:
    """The system at `point`, and J'r."""
    assert isinstance(objective, ExplicitJacobian)
    columns, residuals = objective.jacobian(point.weights)
    columns = jnp.where(point.active[:, None], columns, 0)
    return RowSpace(columns, _product(columns.T, columns), residuals), _product(columns, residuals)


def solve(objective: LeastSquares, system: RowSpace, damping: Array) -> Array:
    columns, products, residuals = system
    ridge, everywhere = jnp.full_like(residuals, damping), jnp.ones_like(residuals, bool)
    divide = curvature.solver_for(objective, products, ridge, everywhere)
    multipliers = divide(residuals)
    change = _product(columns, multipliers)
    # Rounding in JJ' harms the step more than that in J'J would. One pass of iterative refinement mends it.
    return change + _product(columns, divide(residuals - _product(change, columns) - damping * multipliers))


def _product(a: Array, b: Array) -> Array:
    return jnp.matmul(a, b, precision=lax.Precision.HIGHEST)

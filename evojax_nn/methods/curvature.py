"""Linear algebra with J'J + diag(ridge). `curvature` is J'J or, where that is too large, its diagonal.

Inactive weights are left with only their ridge and no slope, so they get a change of exactly 0.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.linalg import cho_solve, solve_triangular
from jax.scipy.sparse.linalg import cg

from evojax_nn.core.objective import Candidate, LeastSquares

CG_STEPS, CG_TOLERANCE = 25, 0.03
ROUNDINGS = 16
# A user's problem of up to this many parameters is often one of thousands under `vmap`. LAPACK would take
# those one at a time, while sums that are written out vectorise across them.
MAX_UNROLLED = 8
# A GPU's solver calls return to the host, which keeps a loop out of a CUDA graph. Elimination needs no such
# call, but it takes a pass over the matrix for each weight.
MAX_ELIMINATED = 32


def solve(objective: LeastSquares, point: Candidate, curvature: Array, ridge: Array, slope: Array) -> Array:
    slope = jnp.where(point.active, slope, 0)
    if curvature.ndim == 2:
        return solver_for(objective, curvature, ridge, point.active)(slope)

    def times(vector: Array) -> Array:
        return jnp.where(point.active, objective.curvature_times(point.weights, vector), 0) + ridge * vector

    return cg(times, slope, tol=CG_TOLERANCE, maxiter=CG_STEPS, M=lambda v: v / (curvature + ridge))[0]


def solver_for(
    objective: LeastSquares, matrix: Array, ridge: Array, active: Array
) -> Callable[[Array], Array]:
    """The function that multiplies a vector by the inverse of matrix + diag(ridge)."""
    if len(ridge) <= MAX_UNROLLED and not objective.is_standardised:
        return partial(_solve_unrolled, _with_ridge(matrix, ridge, active))
    if len(ridge) <= MAX_ELIMINATED and objective.backend.is_accelerator:
        return partial(_solve_by_elimination, _with_ridge(matrix, ridge, active))
    return partial(cho_solve, (_factor(matrix, ridge, active), True))


class Posterior(NamedTuple):
    """With A = J'J + diag(ridge): the diagonal of A's inverse, and log det A / det diag(ridge)."""

    ridge: Array
    variances: Array
    log_determinant: Array


def posterior(curvature: Array, decays: Array, active: Array, n_values: Array) -> Posterior:
    if curvature.ndim == 1:
        return _mean_field(jnp.where(active, curvature, 0), decays, n_values)

    # To the decays it adds as many roundings of J'J's diagonal as it takes for Cholesky to succeed.
    def attempt(last: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        ridge = decays + last[0] * jnp.diag(curvature)
        return 8 * last[0], ridge, _factor(curvature, ridge, active)

    first = jnp.asarray(ROUNDINGS * jnp.finfo(decays.dtype).eps), decays, jnp.full_like(curvature, jnp.nan)
    _, ridge, factor = lax.while_loop(lambda last: jnp.isnan(last[2][-1, -1]) & (last[0] < 1), attempt, first)
    inverse = solve_triangular(factor, jnp.eye(len(ridge), dtype=ridge.dtype), lower=True)
    log_determinant = jnp.log(jnp.square(jnp.diag(factor)) / ridge).sum(where=active)
    return Posterior(ridge, jnp.square(inverse).sum(axis=0), log_determinant)


def _mean_field(diagonal: Array, decays: Array, n_values: Array) -> Posterior:
    """As if J's columns pointed in random directions (Marchenko and Pastur).

    Each weight then sees only the share of its curvature that the others leave free, which is the share of
    the values that no weight is determined by.
    """

    def bisect(step: Array, exponent: Array) -> Array:
        seen = jnp.exp(exponent) * diagonal
        is_high = jnp.exp(exponent) > 1 - (seen / (seen + decays)).sum() / n_values
        return exponent + jnp.where(is_high, -4, 4) * 0.5 ** step.astype(exponent.dtype)

    exponent = lax.fori_loop(0, 24, bisect, jnp.full_like(n_values, -8))
    seen = jnp.exp(exponent) * diagonal
    log_determinant = jnp.log1p(seen / decays).sum() + n_values * (jnp.expm1(exponent) - exponent)
    return Posterior(decays, 1 / (seen + decays), log_determinant)


def _with_ridge(curvature: Array, ridge: Array, active: Array) -> Array:
    matrix = jnp.where(active[:, None] & active[None], curvature, 0)
    return matrix + ridge[None] * jnp.eye(len(ridge), dtype=ridge.dtype)


def _factor(curvature: Array, ridge: Array, active: Array) -> Array:
    # The transpose of a symmetric matrix is itself, in the column order that LAPACK wants.
    return lax.linalg.cholesky(_with_ridge(curvature, ridge, active).T, symmetrize_input=False)


def _solve_by_elimination(matrix: Array, vector: Array) -> Array:
    """Gauss-Jordan elimination. A positive definite matrix needs no pivoting, and any other gives NaN."""
    rest, rows = jnp.column_stack([matrix, vector]), jnp.arange(len(vector))[:, None]
    for k in range(len(vector)):  # Each pass uses up the first column.
        pivot_row = rest[k : k + 1, 1:] / jnp.where(rest[k, 0] > 0, rest[k, 0], jnp.nan)
        rest = jnp.where(rows == k, pivot_row, rest[:, 1:] - rest[:, :1] * pivot_row)
    return rest[:, 0]


def _solve_unrolled(matrix: Array, vector: Array) -> Array:
    """Cholesky without square roots, entry by entry. Like LAPACK's, it gives NaN for an indefinite matrix."""
    rows, x = [list(jnp.unstack(row)) for row in jnp.unstack(matrix)], list(jnp.unstack(vector))
    for k, pivot_row in enumerate(rows):
        pivot_row[k] = jnp.where(pivot_row[k] > 0, pivot_row[k], jnp.nan)
        for i in range(k + 1, len(x)):
            factor = pivot_row[i] / pivot_row[k]
            x[i] -= factor * x[k]
            for j in range(i, len(x)):
                rows[i][j] -= factor * pivot_row[j]
    for k in reversed(range(len(x))):
        x[k] = (x[k] - sum(rows[k][j] * x[j] for j in range(k + 1, len(x)))) / rows[k][k]
    return jnp.stack(x)

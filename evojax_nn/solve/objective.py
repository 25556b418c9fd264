"""A user's function as an objective. `core.objective` describes each member, and autodiff supplies them."""

from collections.abc import Callable, Sequence
from functools import cached_property

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from evojax_nn.core import noise
from evojax_nn.core.backend import Backend
from evojax_nn.core.derivatives import has_derivative
from evojax_nn.core.objective import Genes
from evojax_nn.network.blocks import map_blocks
from evojax_nn.network.device import matmul
from evojax_nn.solve.variables import Variables, power_of_two

_STREAM = 1000  # Clear of the streams that methods draw from the same key.
# How many random vectors estimate the diagonal of J'J, where J is too large to form.
N_PROBES = 16


class FunctionLoss:
    """`function` as a multiple of its value at the start, so that rates and dampings suit any units.

    It is built inside the compiled program, so it need not be a pytree.
    """

    has_curvature = False
    is_least_squares = False
    is_standardised = False

    def __init__(
        self,
        function: Callable[[Sequence[Array]], Sequence[Array]],
        largest_array: int,
        variables: Variables,
        tolerance: Array | None,
        backend: Backend,
    ) -> None:
        self._function, self._largest_array, self._variables = function, largest_array, variables
        self.backend, self.allowed = backend, jnp.ones(variables.start.shape, bool)
        first = self._outputs(variables.flat_parameters(variables.start))
        self._n_outputs, self._unit = first.size, power_of_two(jnp.abs(first).max())
        self.tolerance = (
            None if tolerance is None else tolerance / self.in_user_units(jnp.ones_like(self._unit))
        )
        # XLA drops this evaluation unless a method weighs size against error.
        trivial = jnp.abs(self.loss(jnp.zeros_like(variables.start)))
        self.baseline = jnp.where((trivial > 0) & jnp.isfinite(trivial), trivial, 1)

    def in_user_units(self, loss: Array) -> Array:
        return loss * self._unit

    @property
    def is_differentiable(self) -> bool:
        return self._has_reverse_mode or self._has_forward_mode

    @property
    def rounding_loss(self) -> Array:
        return jnp.array(-jnp.inf)

    @property
    def n_rows(self) -> Array:
        """No observations can be counted, so a method's price for size is that of all parameters together."""
        return jnp.asarray(self.allowed.size, self._unit.dtype)

    @property
    def genes(self) -> Genes:
        """Each parameter has a gate of its own, and each array shares a decay."""
        size, forms = self.allowed.size, self._variables.forms
        own, arrays = np.arange(size), np.repeat(np.arange(len(forms)), [form.size for form in forms])
        return Genes(own, np.full(size, size), arrays, own, np.arange(size + 1) < size)

    def sample(self, key: Array) -> Array:
        """Uniform between two finite bounds, and otherwise around the start."""
        start, limits = self._variables.start, self._variables.limits
        near = start + noise.triangular(noise.bits(key, _STREAM, start.shape), start.dtype)
        if limits is None:
            return near
        anywhere = limits[0] + (limits[1] - limits[0]) * noise.uniform(key, _STREAM, start.shape, start.dtype)
        return jnp.where(jnp.isfinite(anywhere), anywhere, self.project(near))

    def project(self, weights: Array) -> Array:
        limits = self._variables.limits
        return weights if limits is None else jnp.clip(weights, *limits)

    def connect(self, switches: Array) -> Array:
        """A parameter whose bounds exclude zero cannot be pruned."""
        return switches | (self._variables.origin != 0)

    def loss(self, weights: Array) -> Array:
        return self._loss_of(self._variables.flat_parameters(weights))

    def losses(self, population: Array) -> Array:
        return map_blocks(jax.vmap(self.loss), population, self.backend.block_elements // self._largest_array)

    def loss_and_gradient(self, weights: Array) -> tuple[Array, Array]:
        parameters = self._variables.inner_parameters(weights)
        if self._has_reverse_mode:
            loss, gradient = jax.value_and_grad(self._loss_of)(parameters)
        else:
            loss, gradient = self._loss_of(parameters), jax.jacfwd(self._loss_of)(parameters)
        gradient *= self._variables.scale
        gradient = jnp.where(self._is_free(weights, gradient), gradient, 0)
        # A point without a finite gradient is of no use to a method that follows one.
        return jnp.where(jnp.isfinite(gradient).all(), loss, jnp.nan), gradient

    def errors(self, weights: Array, loss: Array) -> Array:
        return loss[None]

    def validation_errors(self, weights: Array) -> None:
        return None

    def within_tolerance(self, population: Array, losses: Array) -> Array:
        return jnp.zeros(losses.shape, bool) if self.tolerance is None else losses <= self.tolerance

    def _loss_of(self, parameters: Array) -> Array:
        return self._outputs(parameters)[0] / self._unit

    def _outputs(self, parameters: Array) -> Array:
        leaves = self._function(self._variables.split(parameters))
        return jnp.concatenate([jnp.ravel(leaf).astype(parameters.dtype) for leaf in leaves])

    def _is_free(self, weights: Array, gradient: Array) -> Array:
        """False for a weight on a bound that the gradient pushes it against. It is then held there."""
        if (limits := self._variables.limits) is None:
            return self.allowed
        return ~(((weights <= limits[0]) & (gradient >= 0)) | ((weights >= limits[1]) & (gradient <= 0)))

    @cached_property
    def _has_reverse_mode(self) -> bool:
        """A `while_loop` has none."""
        return has_derivative(jax.jacrev, self._outputs, self._variables.start)

    @cached_property
    def _has_forward_mode(self) -> bool:
        """A `custom_vjp`, as most ODE solvers use, has none."""
        return has_derivative(jax.jacfwd, self._outputs, self._variables.start)


class FunctionResiduals(FunctionLoss):
    """The sum of the squares of `function`. They are scaled first, so that no square overflows."""

    is_least_squares = True

    @property
    def has_curvature(self) -> bool:  # type: ignore[override]
        return self.is_differentiable

    @property
    def rounding_loss(self) -> Array:
        return jnp.asarray(jnp.finfo(self._unit.dtype).tiny)

    @property
    def n_rows(self) -> Array:
        return jnp.asarray(self._n_outputs, self._unit.dtype)

    @property
    def n_values(self) -> Array:
        return self.n_rows

    def in_user_units(self, loss: Array) -> Array:
        return loss * self._n_outputs * self._unit * self._unit

    def normal_equations(self, weights: Array) -> tuple[Array, Array]:
        columns, residuals = self._linearised(weights)
        slope = matmul(columns, residuals)
        is_free = self._is_free(weights, slope)
        curvature = jnp.where(is_free[:, None] & is_free[None], matmul(columns, columns.T), 0)
        return curvature, jnp.where(is_free, slope, 0)

    def diagonal_equations(self, weights: Array) -> tuple[Array, Array]:
        """The diagonal is estimated from random signs (Hutchinson, 1989), since J is never formed."""
        _, transposed_times, slope = self._products(weights)
        words = noise.bits(noise.as_key(np.ones(2, np.uint32)), 0, (N_PROBES, self._n_outputs))
        probes = jax.vmap(transposed_times)(jnp.where(words & 1, 1, -1).astype(weights.dtype))
        is_free = self._is_free(weights, slope)
        return jnp.where(is_free, jnp.square(probes).mean(axis=0), 0), jnp.where(is_free, slope, 0)

    def curvature_times(self, weights: Array, vector: Array) -> Array:
        times, transposed_times, slope = self._products(weights)
        is_free = self._is_free(weights, slope)
        return jnp.where(is_free, transposed_times(times(jnp.where(is_free, vector, 0))), 0)

    def _loss_of(self, parameters: Array) -> Array:
        residuals = self._residuals(parameters)
        return matmul(residuals, residuals)

    def _residuals(self, parameters: Array) -> Array:
        return self._outputs(parameters) * (self._n_outputs**-0.5 / self._unit)

    def _linearised(self, weights: Array) -> tuple[Array, Array]:
        """The columns of J, as rows, and r. Each mode takes a pass for each entry on its side of J."""
        parameters = self._variables.inner_parameters(weights)
        if self._has_forward_mode and (weights.size <= self._n_outputs or not self._has_reverse_mode):
            # Without the barrier, XLA evaluates the function's sines and cosines again for every column.
            residuals, linear = lax.optimization_barrier(jax.linearize(self._residuals, parameters))
            columns = jax.vmap(linear)(jnp.eye(weights.size, dtype=weights.dtype))
        else:
            residuals, columns = self._residuals(parameters), jax.jacrev(self._residuals)(parameters).T
        return columns * self._variables.scale[:, None], residuals

    def _products(self, weights: Array) -> tuple[Callable[[Array], Array], Callable[[Array], Array], Array]:
        """The functions that multiply by J and by J', and J'r. They need both modes to do without J."""
        if not (self._has_forward_mode and self._has_reverse_mode):
            columns, residuals = self._linearised(weights)
            return lambda v: matmul(v, columns), lambda u: matmul(columns, u), matmul(columns, residuals)
        scale = self._variables.scale
        residuals, linear = jax.linearize(self._residuals, self._variables.inner_parameters(weights))
        transposed = jax.linear_transpose(linear, weights)
        return (
            lambda v: linear(scale * v),
            lambda u: scale * transposed(u)[0],
            scale * transposed(residuals)[0],
        )

"""A network on a table, as the objective that methods minimise. `core.objective` describes each member."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from evojax_nn.core.arrays import AnyArray
from evojax_nn.core.backend import Backend
from evojax_nn.core.objective import Genes, meets_tolerance
from evojax_nn.network import normal_equations, squared_error, start, structure
from evojax_nn.network.architecture import Architecture
from evojax_nn.network.blocks import Rows, map_blocks, rows_per_block
from evojax_nn.network.cross_entropy import CrossEntropy
from evojax_nn.network.custom_loss import CustomLoss
from evojax_nn.network.custom_residuals import CustomResiduals, stored_squares
from evojax_nn.network.device import DeviceNetwork, PartlyFused
from evojax_nn.network.genes import genes_of
from evojax_nn.network.normal_equations import AsSquares
from evojax_nn.network.row_loss import RowLoss
from evojax_nn.network.squared_error import SquaredError


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class NetworkObjective:
    architecture: Architecture = field(metadata={"static": True})
    criterion: SquaredError | CrossEntropy | CustomLoss
    rows: Rows
    validation: Rows | None
    allowed: AnyArray
    n_rows: AnyArray
    baseline: AnyArray
    tolerance: AnyArray | None
    start_range: AnyArray | None  # None asks for Nguyen-Widrow.
    backend: Backend = field(default_factory=Backend.current, metadata={"static": True})

    is_standardised = True

    @property
    def is_least_squares(self) -> bool:
        return isinstance(self.criterion, SquaredError | CustomResiduals)

    @property
    def has_curvature(self) -> bool:
        return isinstance(self.criterion, RowLoss | CustomResiduals)

    @property
    def n_values(self) -> Array:
        return self.n_rows * (self.architecture.sizes[-1] if self.is_least_squares else 1)

    @property
    def n_residuals(self) -> int:
        return self.table_length * self.architecture.sizes[-1]

    @property
    def genes(self) -> Genes:
        return genes_of(self.architecture)

    @property
    def is_differentiable(self) -> bool:
        return self.criterion.is_differentiable

    @property
    def rounding_loss(self) -> Array:
        rounding = 4 * jnp.finfo(self.baseline.dtype).eps
        return self.baseline * rounding**2 if self.is_least_squares else jnp.array(-jnp.inf)

    @property
    def has_user_code(self) -> bool:
        """Whether a program holds a user's function."""
        return self.criterion.has_user_code

    @property
    def wide_vectors(self) -> bool:
        """As for a method: whether it holds only operations that are safe on 512-bit vectors."""
        return not isinstance(self.criterion, CustomLoss) or self.criterion.inspected.is_plain

    @property
    def table_length(self) -> int:
        """The rows that a pass goes over, padding included."""
        return self.rows.weights.shape[-1]

    def working_elements(self, passes: int) -> int:
        sizes = self.architecture.sizes
        nodes = min(passes * self.table_length * sum(sizes[1:]), 4 * self.backend.block_elements)
        return nodes + self.table_length * (sizes[0] + sizes[-1]) + 8 * passes * self.architecture.n_weights

    def sample(self, key: Array) -> Array:
        if self.start_range is None:
            return start.nguyen_widrow(self.architecture, self.allowed, key, self.baseline.dtype)
        return self.start_range * start.uniform(self.allowed, key, self.baseline.dtype)

    def project(self, weights: Array) -> Array:
        return weights

    def connect(self, switches: Array) -> Array:
        is_output_bias = np.zeros(self.architecture.n_weights, bool)
        self.architecture.split(is_output_bias)[-1][:, -1] = True
        return structure.connect(self.architecture, (switches | is_output_bias) & self.allowed)

    def loss(self, weights: Array) -> Array:
        return self.criterion.value(self._network, weights, self.rows)

    def losses(self, population: Array) -> Array:
        network = self._network.for_population()
        loss = partial(self.criterion.value, network, rows=self.rows)
        stores_nodes = network == self._network or isinstance(network.arithmetic, PartlyFused)
        return self._for_each(loss, population, fused=not stores_nodes)

    def loss_and_gradient(self, weights: Array) -> tuple[Array, Array]:
        return self.criterion.value_and_gradient(self._network, weights, self.rows)

    def normal_equations(self, weights: Array) -> tuple[Array, Array]:
        return normal_equations.normal_equations(self._network, weights, *self._squares(weights))

    def jacobian(self, weights: Array) -> tuple[Array, Array]:
        return normal_equations.jacobian(self._network, weights, *self._squares(weights))

    def diagonal_equations(self, weights: Array) -> tuple[Array, Array]:
        return normal_equations.diagonal_equations(self._network, weights, *self._squares(weights))

    def curvature_times(self, weights: Array, vector: Array) -> Array:
        return normal_equations.curvature_times(self._network, weights, *self._squares(weights), vector)

    def errors(self, weights: Array, loss: Array) -> Array:
        return self._errors(weights, self.rows) if self._has_parts else loss[None]

    def validation_errors(self, weights: Array) -> Array | None:
        return None if self.validation is None else self._errors(weights, self.validation)

    def within_tolerance(self, population: Array, losses: Array) -> Array:
        if self.tolerance is None or not self._has_parts:
            return jax.vmap(partial(meets_tolerance, self))(losses[:, None])
        errors = self._for_each(lambda weights: self._errors(weights, self.rows), population, fused=False)
        return jax.vmap(partial(meets_tolerance, self))(errors)

    def _for_each(self, function: Callable[[Array], Array], population: Array, fused: bool) -> Array:
        sizes, n_rows = self.architecture.sizes, self.table_length
        elements = min(n_rows, rows_per_block(sum(sizes), self.backend)) * (1 if fused else max(sizes[1:]))
        if not isinstance(self.criterion, SquaredError):
            elements = max(elements, n_rows * sizes[-1])
        return map_blocks(jax.vmap(function), population, self.backend.block_elements // elements)

    @property
    def _network(self) -> DeviceNetwork:
        return DeviceNetwork.single(self.architecture, self.backend)

    def _squares(self, weights: Array) -> tuple[AsSquares, Rows]:
        if isinstance(self.criterion, CustomResiduals):
            return stored_squares, self.criterion.linearised(self._network, weights, self.rows)
        assert isinstance(self.criterion, RowLoss)
        return self.criterion.as_squares, self.rows

    @property
    def _has_parts(self) -> bool:
        return isinstance(self.criterion, SquaredError) and self.architecture.sizes[-1] > 1

    def _errors(self, weights: Array, rows: Rows) -> Array:
        if self._has_parts:
            return squared_error.errors_by_output(self._network, weights, rows)
        return self.criterion.value(self._network, weights, rows)[None]

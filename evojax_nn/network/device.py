"""The arithmetic of a network in JAX: by matrix products or, for a population, term by term."""

from dataclasses import dataclass, replace
from functools import partial, reduce

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from evojax_nn.core.arrays import AnyArray
from evojax_nn.core.backend import Backend
from evojax_nn.network.architecture import Architecture, join
from evojax_nn.network.forward import Arithmetic, Function

# Above these, the fused form takes seconds to compile and is no faster than matrix products.
MAX_FUSED_WEIGHTS, MAX_FUSED_INPUTS = 600, 48
# With one hidden layer, a product is faster from this many inputs on, and the rest still fuses.
FEW_INPUTS, MAX_FUSED_NODES = 16, 256

# tanh(x) / x as a ratio of polynomials in x², highest power first: a minimax fit up to |x| = 8.
_NUMERATOR = (1.14751475e-05, 0.00295581085, 0.129303577, 1.0)
_DENOMINATOR = (2.47324342e-07, 0.00023931537, 0.0238357982, 0.462636119, 1.0)


@partial(jax.jit, static_argnames="clips")
def short_tanh(x: Array, clips: bool = False) -> Array:
    """Within 5e-7 of tanh, in fewer operations than XLA's own. That is too coarse for float64."""
    if x.dtype != np.float32:
        return lax.tanh(x)
    if clips:  # A GPU would store the comparisons' results, and a CPU takes longer to clip and pass NaN on.
        x = jnp.clip(x, -8, 8)
    else:
        x = jnp.where(x > 8, 8, x)
        x = jnp.where(x < -8, -8, x)
    above, below = (
        reduce(lambda total, term: total * (x * x) + term, terms) for terms in (_NUMERATOR, _DENOMINATOR)
    )
    return x * above / below


def matmul(a: Array, b: Array) -> Array:
    """By default, GPUs and TPUs round the factors of a float32 product to 10 bits or fewer."""
    return jnp.matmul(a, b, precision=lax.Precision.HIGHEST)


@dataclass(frozen=True)
class Products(Arithmetic):
    """Each layer is a matrix product or, up to a number of weights, a reduction, which fuses on a GPU."""

    max_reduced_weights: int = 0

    def layer(self, matrix: Array, inputs: Array, activation: Function) -> Array:
        if not 0 < matrix[:, :-1].size <= self.max_reduced_weights:
            return super().layer(matrix, inputs, activation)
        return activation((matrix[:, :-1, None] * inputs[None]).sum(axis=1) + matrix[:, -1:])


class Fused(Arithmetic):
    """Sums written out term by term, which XLA fuses into one pass that keeps the nodes in registers.

    A layer's values are a list, with an array of rows for each node.
    """

    def forward(self, architecture: Architecture, weights: Array, inputs: Array) -> list[AnyArray]:
        return super().forward(architecture, weights, list(inputs))

    def layer(self, matrix: Array, inputs: list[Array], activation: Function) -> list[Array]:
        nodes = []
        for row in jnp.unstack(matrix):
            *weights, total = jnp.unstack(row)
            for weight, value in zip(weights, inputs, strict=True):
                total = lax.add(total, lax.mul(weight, value))
            nodes.append(activation(total))
        return nodes


class PartlyFused(Fused):
    """For a large first layer: its sums are a matrix product, and all that follows them is one pass."""

    def forward(self, architecture: Architecture, weights: Array, inputs: Array) -> list[AnyArray]:
        return Arithmetic.forward(self, architecture, weights, inputs)

    def layer(self, matrix: Array, inputs: AnyArray, activation: Function) -> list[Array]:
        if isinstance(inputs, list):
            return super().layer(matrix, inputs, activation)
        sums, biases = jnp.unstack(self.matmul(matrix[:, :-1], inputs)), jnp.unstack(matrix[:, -1])
        return [activation(total + bias) for total, bias in zip(sums, biases, strict=True)]


DEVICE = Products(matmul, jnp.tanh)


@dataclass(frozen=True)
class DeviceNetwork:
    """An architecture, with the arithmetic that suits one back end."""

    architecture: Architecture
    backend: Backend
    arithmetic: Arithmetic

    @classmethod
    def single(cls, architecture: Architecture, backend: Backend) -> "DeviceNetwork":
        """The fastest form for one weight vector."""
        return cls(architecture, backend, Products(matmul, jnp.tanh, backend.max_reduced_weights))

    def for_population(self) -> "DeviceNetwork":
        """The fastest form under a `vmap` over weights."""
        (n_inputs, n_nodes, *later), backend = self.architecture.sizes, self.backend
        # XLA stops fusing the longer expression when a node has several readers, or nodes are many.
        is_shallow, tanh = later == [1], lax.tanh
        if is_shallow and n_nodes <= 64:
            tanh = partial(short_tanh, clips=backend.is_accelerator)
        is_large = self.architecture.n_weights > MAX_FUSED_WEIGHTS or n_inputs > MAX_FUSED_INPUTS
        if is_shallow and not backend.is_accelerator and (is_large or n_inputs > FEW_INPUTS):
            return replace(self, arithmetic=PartlyFused(matmul, tanh)) if n_nodes <= MAX_FUSED_NODES else self
        if is_large:
            return self
        if is_shallow and backend.max_reduced_weights:  # A GPU's reductions fuse as well, and compile sooner.
            return replace(self, arithmetic=Products(matmul, tanh, backend.max_reduced_weights))
        return replace(self, arithmetic=Fused(matmul, tanh))

    @property
    def is_fused_on_cpu(self) -> bool:
        return isinstance(self.arithmetic, Fused) and not self.backend.is_accelerator

    @property
    def n_nodes(self) -> int:
        """The values that one row takes in a forward pass, the inputs included."""
        return sum(self.architecture.sizes)

    def outputs(self, weights: Array, inputs: Array) -> AnyArray:
        return self.arithmetic.forward(self.architecture, weights, inputs)[-1]

    def gradient(self, weights: Array, values: list[Array], seed: Array) -> Array:
        """By the weights, from every layer's values and the derivative by the outputs in each row."""
        derivatives = self.arithmetic.backward(self.architecture, weights, values, seed)[1:]
        return join([self._summed_products(*pair) for pair in zip(derivatives, values, strict=False)])

    def _summed_products(self, derivatives: Array, values: Array) -> Array:
        """A layer's gradient. With a row of ones, the one product gives that of the biases too."""
        carried = jnp.vstack([values, jnp.ones_like(values, shape=(1, values.shape[1]))])
        if len(derivatives) * len(values) <= self.backend.max_reduced_weights:
            return (derivatives[:, None] * carried[None]).sum(axis=-1)
        if len(derivatives) == 1:  # XLA does not vectorise a product with a single row, so it gets two.
            return jnp.append(matmul(values, jnp.tile(derivatives, (2, 1)).T)[:, 0], derivatives.sum())
        return matmul(derivatives, carried.T)

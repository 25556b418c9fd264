"""The one forward pass and its derivative. Rows lie on the last axis, where they vectorise."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax

from evojax_nn.core.objective import AnyArray
from evojax_nn.network.architecture import Architecture


class Activation(NamedTuple):
    apply: Callable[[AnyArray], AnyArray]
    slope: Callable[[AnyArray], AnyArray]  # In terms of the node's output.


def _tanh(x: AnyArray) -> AnyArray:
    return np.tanh(x) if isinstance(x, np.ndarray) else lax.tanh(x)


ACTIVATIONS = {
    "linear": Activation(lambda x: x, lambda y: y.__array_namespace__().ones_like(y)),
    "tanh": Activation(_tanh, lambda y: 1 - y * y),
    "logistic": Activation(lambda x: 0.5 + 0.5 * _tanh(0.5 * x), lambda y: y * (1 - y)),
}


def matmul(a: AnyArray, b: AnyArray) -> AnyArray:
    """By default, GPUs and TPUs round the factors of a float32 product to 10 bits or fewer."""
    return a @ b if isinstance(a, np.ndarray) else jnp.matmul(a, b, precision=lax.Precision.HIGHEST)


def forward(architecture: Architecture, weights: AnyArray, inputs: AnyArray) -> list[AnyArray]:
    """Every layer's values, from the inputs to the outputs.

    `inputs` is a matrix of inputs by rows, or a list of its rows. Given a list, the sums are written out
    term by term, and XLA fuses the whole network into one pass that keeps the nodes in registers.
    """
    values = [inputs]
    for matrix, name in zip(architecture.split(weights), architecture.activations, strict=True):
        values.append(_layer(matrix, values[-1], ACTIVATIONS[name].apply))
    return values


def _layer(matrix: AnyArray, inputs: AnyArray, activation: Callable[[AnyArray], AnyArray]) -> AnyArray:
    if not isinstance(inputs, list):
        return activation(matmul(matrix[:, :-1], inputs) + matrix[:, -1:])
    nodes = []
    for row in jnp.unstack(matrix):
        *weights, total = jnp.unstack(row)
        for weight, value in zip(weights, inputs, strict=True):
            total = lax.add(total, lax.mul(weight, value))
        nodes.append(activation(total))
    return nodes


def backward(
    architecture: Architecture, weights: AnyArray, values: list[AnyArray], seed: AnyArray
) -> list[AnyArray]:
    """The derivative of the outputs' sum, weighted by `seed`, in each row.

    The first item is by the inputs. Each later one is by the weighted sums of one layer's nodes.
    """
    layers = zip(architecture.split(weights), architecture.activations, values[1:], strict=True)
    derivatives: list[AnyArray] = []
    for matrix, name, value in reversed(list(layers)):
        derivatives.insert(0, seed * ACTIVATIONS[name].slope(value))
        # With one node the product is an outer product, which fuses only when written as a broadcast.
        product = matrix[:, :-1].T
        seed = product * derivatives[0] if len(matrix) == 1 else matmul(product, derivatives[0])
    return [seed, *derivatives]

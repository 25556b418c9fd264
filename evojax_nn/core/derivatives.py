"""Which derivatives JAX can take of a user's function. Finding out compiles nothing."""

from collections.abc import Callable
from typing import Any

import jax
from jax import Array
from jax.custom_derivatives import SymbolicZero


def has_derivative(mode: Callable[..., Any], function: Callable[..., Array], *arguments: Any) -> bool:
    """Whether `mode`, which is `jax.jacfwd` or `jax.jacrev`, works by the first argument.

    It is also false if JAX knows that the derivative is zero, as it does after rounding or counting.
    """
    reached = []

    @jax.custom_jvp
    def probe(value: Array) -> Array:
        return value

    def note_tangent(values: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
        reached.append(not isinstance(tangents[0], SymbolicZero))
        return values[0], tangents[0]

    probe.defjvp(note_tangent, symbolic_zeros=True)
    try:
        jax.eval_shape(mode(lambda *given: probe(function(*given).sum(dtype=given[0].dtype))), *arguments)
    except (TypeError, ValueError, NotImplementedError):
        return False
    return any(reached)

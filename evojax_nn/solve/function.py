"""A user's function, traced, with its code kept apart from the arrays that it reads."""

import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from evojax_nn.core import fingerprint
from evojax_nn.core.backend import full_precision
from evojax_nn.solve.parameters import Parameters

# Data must keep this many distinct values over its range, unless that range is only its own rounding.
FEWEST_STEPS, LEAST_SPAN = 100, 1e-13


@dataclass(frozen=True)
class TracedFunction:
    """Two of these are equal if one compiled program serves both.

    `jit` knows a function only by its identity, and would miss a change to a variable that it reads. So the
    function is traced in every call, and its code is compared too. The identity still counts, because the
    code does not show what a callback or a custom derivative does.
    """

    identity: int
    fingerprint: str
    reference: Any = field(compare=False)  # While this is held, nothing else can get its `id`, the identity.
    program: Any = field(compare=False)

    def __call__(self, values: Sequence[Array], data: tuple[list[Any], list[Any]]) -> list[Array]:
        constants, arguments = data
        return jax.core.eval_jaxpr(self.program, [], *constants, *values, *arguments)

    @property
    def outputs(self) -> list[Any]:
        """The shape and type of each leaf of the result."""
        return [var.aval for var in self.program.outvars]

    @property
    def largest_array(self) -> int:
        """The size of the largest array that one call makes."""
        equations = (equation for each in fingerprint.nested(self.program) for equation in each.eqns)
        return max((getattr(var.aval, "size", 1) for each in equations for var in each.outvars), default=1)


def trace(
    name: str, function: Callable[..., Any], parameters: Parameters, args: tuple[Any, ...]
) -> tuple[TracedFunction, tuple[list[Any], list[Any]]]:
    """The function, and the data to call it with: the arrays that it closes over, and those in `args`."""
    if not callable(function):
        raise ValueError(f"{name} must be a function of (params, *args), not {function!r}.")
    if not isinstance(args, tuple):
        raise ValueError(f"args must be a tuple, such as (x, y) or (x,), not a {type(args).__name__}.")

    args = jax.tree.map(_as_array_if_column, args)

    def call(values: list[Array], arguments: list[Any]) -> Any:
        traced = iter(arguments)
        given = jax.tree.map(lambda leaf: next(traced) if _is_data(leaf) else leaf, args)
        return function(parameters.with_values(values), *given)

    arguments = list(filter(_is_data, jax.tree.leaves(args)))
    for argument in arguments:
        _check_narrowing(argument)
    try:
        with full_precision():
            program = jax.make_jaxpr(call)(parameters.forms, arguments)
    except (jax.errors.JAXTypeError, jax.errors.JAXIndexError) as error:
        raise ValueError(
            f"{name} must be written with jax.numpy, and with no `if` on the values of its arguments. "
            f"Tracing it failed: {str(error).splitlines()[0]}"
        ) from error
    if any(jnp.issubdtype(output.dtype, jnp.complexfloating) for output in program.out_avals):
        raise ValueError(f"{name} must return real numbers. Return the real and imaginary parts separately.")
    # What is kept must hold none of the user's arrays, which may be large, or the caller's tracers.
    code = program.jaxpr.replace(constvars=[], invars=[*program.jaxpr.constvars, *program.jaxpr.invars])
    reference = _reference_to(getattr(function, "__self__", function))  # A method is new at each look-up.
    return TracedFunction(id(reference), fingerprint.of_program(code), reference, code), (
        program.consts,
        arguments,
    )


def _reference_to(owner: Any) -> Any:
    """Python gives the same weak reference every time. Some objects, such as tuples, can have none."""
    try:
        return weakref.ref(owner)
    except TypeError:
        return owner


def _as_array_if_column(leaf: Any) -> Any:
    return leaf.to_numpy() if hasattr(leaf, "to_numpy") and len(getattr(leaf, "shape", ())) == 1 else leaf


def _check_narrowing(data: Any) -> None:
    """JAX silently casts to 32 bits, which wraps large integers and flattens values such as timestamps."""
    if not isinstance(data, np.ndarray | np.number) or data.dtype.kind not in "iuf":
        return
    if (narrow := jax.dtypes.canonicalize_dtype(data.dtype)) == data.dtype:
        return
    finite = np.extract(np.isfinite(data), data)
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0, 0)
    size, limits = max(-low, high), np.finfo(narrow) if data.dtype.kind == "f" else np.iinfo(narrow)
    is_flattened = data.dtype.kind == "f" and LEAST_SPAN * size < high - low < FEWEST_STEPS * 2.0**-23 * size
    if is_flattened or float(limits.max) < size:
        raise ValueError(
            f"args holds values from {low!r} to {high!r}, which {narrow} cannot represent. Subtract their "
            "offset or change their units, or make the call inside `with jax.enable_x64(True):`."
        )


def _is_data(leaf: Any) -> bool:
    """Python's whole numbers, flags and text stay as they are, so that they can set shapes and branches."""
    return isinstance(leaf, float | complex | np.number | np.ndarray | jax.Array)

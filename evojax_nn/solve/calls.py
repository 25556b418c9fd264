"""`minimize` and `least_squares`: they check their arguments, and call the compiled program."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from evojax_nn.core.backend import Backend
from evojax_nn.core.method import Method, as_methods
from evojax_nn.core.settings import Number, refuse_listed_pairs
from evojax_nn.methods import CG, LM, RGA
from evojax_nn.problem.options import SEED
from evojax_nn.solve.function import trace
from evojax_nn.solve.objective import FunctionLoss, FunctionResiduals
from evojax_nn.solve.parameters import Parameters
from evojax_nn.solve.program import Inputs, Solution, program

_TOLERANCE = Number(-math.inf, math.inf, "None or a number", optional=True)


def minimize(
    loss: Callable[..., Any],
    start: Any,
    args: tuple[Any, ...] = (),
    bounds: tuple[Any, Any] | None = None,
    stages: Method | Sequence[Method] = (RGA(), CG()),
    seed: Any = 0,
    *,
    scale: Any = None,
    tolerance: Any = None,
) -> Solution:
    """Find the parameters that minimise a JAX function.

    The call is pure, so it works inside `jax.jit` and `jax.vmap`.

    Args:
        loss: A function of `(params, *args)` that returns one number. It is written with `jax.numpy`.
        start: The initial parameters, as any pytree of arrays. It sets the result's structure and type.
        args: A tuple of further arguments for the function. New arrays and floats do not compile again.
        bounds: `(low, high)`, where each is a number or a pytree like `start`. The function is never called
            outside them, and a start that lies outside is moved onto them.
        stages: The methods to run. Each starts from the best parameters of the one before it.
        seed: Sets all random draws.
        scale: The typical size of each parameter, as a number or a pytree like `start`. By default it is read
            from the bounds and the start. Pass it if those say nothing of the size, as a start of zero does.
        tolerance: A loss that is good enough. Stages stop at it, except that `BGA` and `Memetic` go on to
            look for the fewest parameters that meet it.

    Raises:
        ValueError: If an argument is invalid, or a method cannot use the function.

    Examples:
        >>> import evojax_nn as enn
        >>> solution = enn.minimize(lambda p: (p["x"] - 3) ** 2, {"x": 0.0}, bounds=(-2, 2))
        >>> float(solution.params["x"]), float(solution.loss)
        (2.0, 1.0)
    """
    return _solve(FunctionLoss, "loss", loss, start, args, bounds, stages, seed, scale, tolerance)


def least_squares(
    residuals: Callable[..., Any],
    start: Any,
    args: tuple[Any, ...] = (),
    bounds: tuple[Any, Any] | None = None,
    stages: Method | Sequence[Method] = (LM(),),
    seed: Any = 0,
    *,
    scale: Any = None,
    tolerance: Any = None,
) -> Solution:
    """Find the parameters at which the sum of the squares of a JAX function is lowest.

    `residuals` is a function of `(params, *args)` that returns an array, or any pytree of arrays. Every
    method can be a stage, including `LM`, which takes the Jacobian by automatic differentiation. The other
    arguments are described under `minimize`.

    Examples:
        >>> import numpy as np, evojax_nn as enn
        >>> x, y = np.array([0.0, 1, 2]), np.array([1.0, 3, 5])
        >>> solution = enn.least_squares(lambda p, x, y: p[0] + p[1] * x - y, np.zeros(2), args=(x, y))
        >>> np.allclose(solution.params, [1, 2])
        True
    """
    return _solve(
        FunctionResiduals, "residuals", residuals, start, args, bounds, stages, seed, scale, tolerance
    )


def _solve(
    kind: Any,
    name: str,
    function: Callable[..., Any],
    start: Any,
    args: tuple[Any, ...],
    bounds: Any,
    stages: Any,
    seed: Any,
    scale: Any,
    tolerance: Any,
) -> Solution:
    parameters = Parameters.of(start)
    traced, data = trace(name, function, parameters, args)
    n_outputs, shapes = sum(each.size for each in traced.outputs), [each.shape for each in traced.outputs]
    if not kind.is_least_squares and n_outputs != 1:
        raise ValueError(
            f"loss must return one number, not arrays of {shapes}. For residuals, use least_squares."
        )
    if not n_outputs:
        raise ValueError("residuals must return at least one number.")
    inputs = Inputs(
        start=parameters.values,
        bounds=None if bounds is None else _as_bounds(bounds, parameters),
        scale=None if scale is None else _as_scale(scale, parameters),
        data=data,
        stages=as_methods(stages),
        tolerance=_TOLERANCE.checked("tolerance", tolerance),
        seed=np.uint32(seed) if isinstance(seed := SEED.checked("seed", seed), int) else seed,
    )
    solution = program(kind, traced, parameters.forms, Backend.current(), jax.tree.structure(inputs))(inputs)
    return solution._replace(params=parameters.with_values(solution.params))


def _as_bounds(bounds: Any, parameters: Parameters) -> tuple[list[Any], list[Any]]:
    if not isinstance(bounds, tuple | list) or len(bounds) != 2:
        raise ValueError("bounds must be a pair (low, high), where each is a number or a pytree like start.")
    refuse_listed_pairs(bounds)
    lows, highs = (
        parameters.matched("The low bound", bounds[0]),
        parameters.matched("The high bound", bounds[1]),
    )
    for low, high in zip(lows, highs, strict=True):
        if _is_known(low, high) and not np.all(np.asarray(low) <= np.asarray(high)):
            raise ValueError(
                f"In bounds=(low, high), no low may be above its high, but they are {low} and {high}."
            )
    return lows, highs


def _as_scale(scale: Any, parameters: Parameters) -> list[Any]:
    for size in (sizes := parameters.matched("scale", scale)):
        if _is_known(size) and not np.all(np.isfinite(size) & (np.asarray(size) > 0)):
            raise ValueError(f"scale must be finite and above 0, not {size}.")
    return sizes


def _is_known(*values: Any) -> bool:
    return not any(isinstance(value, jax.core.Tracer) for value in values)

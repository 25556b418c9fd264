"""The compiled program that takes a function through its stages, and the bounded cache of such programs."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from evojax_nn.core import loop
from evojax_nn.core.backend import Backend
from evojax_nn.core.method import Method
from evojax_nn.core.objective import Candidate
from evojax_nn.solve.function import TracedFunction
from evojax_nn.solve.objective import FunctionLoss
from evojax_nn.solve.variables import Variables

# A compiled program holds hundreds of memory maps, of which a process may have only so many.
MAX_PROGRAMS = 16


class Solution(NamedTuple):
    """The result of `minimize` or `least_squares`. It is a pytree, so it passes through `jit` and `vmap`.

    Attributes:
        params: The best parameters that were found, in the structure of `start`.
        loss: The loss there. For `least_squares`, it is the sum of the squared residuals.
        steps: The steps of all stages together.
        status: Why the last stage stopped, as an integer. Compare it with the members of `Status`, or read
            `Status(int(status)).message`.
    """

    params: Any
    loss: Array
    steps: Array
    status: Array


class Inputs(NamedTuple):
    """What may change from call to call without a new program. The lists have an entry for each array."""

    start: list[Any]
    bounds: tuple[list[Any], list[Any]] | None
    scale: list[Any] | None
    data: Any
    stages: tuple[Method, ...]
    tolerance: Any
    seed: Any


@lru_cache(maxsize=MAX_PROGRAMS)
def program(
    kind: type[FunctionLoss],
    function: TracedFunction,
    forms: tuple[jax.ShapeDtypeStruct, ...],
    backend: Backend,
    structure: Any,
) -> Callable[[Inputs], Solution]:
    """`structure` is that of the inputs. It gives each list of stages its own place in the cache."""

    def solve(inputs: Inputs) -> Solution:
        variables = Variables.of(forms, inputs.start, inputs.bounds, inputs.scale)
        call = partial(function, data=inputs.data)
        objective = kind(call, function.largest_array, variables, inputs.tolerance, backend)
        for method in inputs.stages:
            method.check(objective)
        candidate, steps = Candidate(variables.start, objective.allowed), jnp.int32(0)
        for position, method in enumerate(jax.tree.map(partial(_like, variables.start), inputs.stages)):
            run = loop.begin(method, objective, candidate, jnp.uint32(inputs.seed), jnp.uint32(position))
            run, _ = loop.advance(method, objective, run, jnp.int32(method.steps), history_length=0)
            weights, active = run.best.candidate
            candidate, steps = Candidate(objective.project(weights), active), steps + run.step
        params = variables.split(variables.flat_parameters(candidate.weights))
        return Solution(params, objective.in_user_units(run.best.record.errors[0]), steps, run.status)

    return jax.jit(solve)


def _like(weights: Array, setting: Array) -> Array:
    """A traced setting may have a wider type than the weights, which would spread to them."""
    return setting.astype(weights.dtype) if jnp.issubdtype(setting.dtype, jnp.floating) else setting

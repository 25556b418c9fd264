"""The compiled programs that refine many starts at once. A model needs each of them only once."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from evojax_nn.core.backend import Backend
from evojax_nn.methods import CG, LM
from evojax_nn.model import Model
from evojax_nn.model.export.record import Record
from evojax_nn.solve import least_squares, minimize

# Every call of a program refines this many points, so that no goal or batch has a shape of its own.
N_RUNS = 32
# A compiled program holds hundreds of memory maps, of which a process may have only so many.
MAX_MODELS = 8


class Task(NamedTuple):
    """The problem of each run, on the first axis.

    An input is `origin + width * point`, or the exponential of that if it is `logged`. A scaled output's
    residuals are its distances from the ranges from `low` to `high`, times their `weights`.
    """

    origin: Any
    width: Any
    logged: Any
    signs: Any
    low: Any
    high: Any
    weights: Any


Refine = Callable[[np.ndarray, Task], np.ndarray]


class Refiners:
    """`solve` lowers the sum of the squared residuals, and `descend` adds the signed outputs to that."""

    def __init__(self, model: Model, backend: Backend) -> None:
        switches = dict.fromkeys(model.schema.input_coding.switches, (0.0, 1.0))
        self.codes = Record(model.networks, model.schema, model.predict_rows).codes | switches
        self._has_float64 = backend.has_float64
        # In standard deviations of an output, how close counts as equal.
        self.tolerance = 10 * float(np.sqrt(np.finfo("float64" if backend.has_float64 else "float32").eps))
        self._predict, self._scaling = model.to_jax(), model.schema.target_scaling
        self.solve = self._program(least_squares, self._residuals, LM(steps=100), (self.tolerance / 10) ** 2)
        self.descend = self._program(minimize, self._loss, CG(steps=200), None)

    def _program(
        self, call: Callable[..., Any], function: Callable[..., Any], method: Any, tolerance: float | None
    ) -> Refine:
        @jax.jit
        @jax.vmap
        def refined(start: jax.Array, task: Task) -> jax.Array:
            return call(function, start, (task,), (0.0, 1.0), method, tolerance=tolerance).params

        def refine(points: np.ndarray, task: Task) -> np.ndarray:
            chunks = np.resize(np.arange(len(points)), (-(-len(points) // N_RUNS), N_RUNS))
            with jax.enable_x64(self._has_float64):
                parts = [refined(points[runs], Task(*(each[runs] for each in task))) for runs in chunks]
            return np.concatenate(parts, dtype=float)[: len(points)]

        return refine

    def _outputs(self, point: jax.Array, task: Task) -> jax.Array:
        inputs, scaling = task.origin + task.width * point, self._scaling
        outputs = self._predict(jnp.where(task.logged, jnp.exp(jnp.where(task.logged, inputs, 0)), inputs))
        outputs = outputs.reshape(-1)
        if scaling.floors:
            outputs = jnp.where(scaling.logged, jnp.log(jnp.where(scaling.logged, outputs, 1)), outputs)
        return (outputs - scaling.centre) / scaling.spread

    def _residuals(self, point: jax.Array, task: Task) -> jax.Array:
        return _weighted_excess(self._outputs(point, task), task)

    def _loss(self, point: jax.Array, task: Task) -> jax.Array:
        outputs = self._outputs(point, task)
        return jnp.sum(task.signs * outputs) + jnp.square(_weighted_excess(outputs, task)).sum()


def _weighted_excess(outputs: jax.Array, task: Task) -> jax.Array:
    return task.weights * (outputs[None] - jnp.clip(outputs[None], task.low, task.high))


refiners_of = lru_cache(maxsize=MAX_MODELS)(Refiners)

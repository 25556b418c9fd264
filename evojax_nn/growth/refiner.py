"""LM on the device for growing networks. Nodes and patterns are padded, so that few programs serve."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import jax
import numpy as np

from evojax_nn.core import noise
from evojax_nn.core.arrays import AnyArray, Arrays
from evojax_nn.core.objective import Candidate
from evojax_nn.engine.buckets import padded_width
from evojax_nn.engine.controls import Controls
from evojax_nn.engine.execute import execute
from evojax_nn.engine.program import MAX_PROGRAMS
from evojax_nn.engine.spec import RunSpec
from evojax_nn.growth.nodes import n_nodes
from evojax_nn.growth.patterns import Patterns
from evojax_nn.methods import LM
from evojax_nn.network.blocks import Rows
from evojax_nn.network.network import Network
from evojax_nn.network.objective import NetworkObjective
from evojax_nn.network.structure import first_nodes
from evojax_nn.problem.build import cast, device_tolerance
from evojax_nn.problem.problem import Problem

# A local minimum, for the purposes of growth, is ten steps that gain less than a hundredth.
METHOD = LM(steps=250, patience=10, min_gain=0.01)
SHORTEST_TABLE, TABLE_GROWTH = 256, 8


@dataclass(frozen=True)
class Refiner:
    problem: Problem
    patterns: Patterns
    population: int

    def objective(self, width: int, count: int) -> tuple[NetworkObjective, np.ndarray]:
        """That of `width` nodes on the first `count` patterns, and where their weights lie in the padding."""
        padded = self.problem.objective.architecture.with_hidden((padded_width(width),))
        switches = first_nodes(padded, (width,))
        table, dtype = self.patterns.first(count), self.problem.options.dtype
        rows = Rows(
            *(
                cast(each, dtype)
                for each in (table.inputs, table.targets, table.weights / table.weights.sum())
            )
        )
        objective = self.problem.objective_for(padded, switches)
        return replace(objective, rows=rows, tolerance=device_tolerance(table.tolerance, dtype)), switches

    def draw(self, width: int, seed: Sequence[int]) -> list[Network]:
        """A population of random networks."""
        objective, switches = self.objective(width, 1)
        key_data = np.random.SeedSequence(seed).generate_state(2 * self.population).reshape(-1, 2)
        with jax.enable_x64(self.problem.options.dtype == np.float64):
            draw = _drawer(objective.architecture, self.problem.options.dtype, self.population)
            weights = np.asarray(draw(objective, key_data), np.float64)
        return [
            Network.dense(objective.architecture.with_hidden((width,)), each[switches]) for each in weights
        ]

    def refine(self, nets: Sequence[Network], count: int) -> tuple[list[Network], np.ndarray]:
        """Train networks of one size together on the first `count` patterns.

        Also returns, for each step, the errors of the network that was then the best.
        """
        objective, switches = self.objective(n_nodes(nets[0]), count)
        weights = np.zeros((len(nets), len(switches)))
        weights[:, switches] = [net.weights for net in nets]
        start = Candidate(weights * objective.allowed, objective.allowed)
        length = SHORTEST_TABLE * TABLE_GROWTH ** max(
            math.ceil(math.log(count / SHORTEST_TABLE, TABLE_GROWTH)), 0
        )
        length = max(min(length, len(self.patterns)), count)
        spec = RunSpec(objective, (METHOD,), np.zeros(len(nets), np.uint32), start, length)
        (results,) = execute([spec], Controls(), history=True, max_runs=self.population)
        trained = [
            Network.dense(nets[0].architecture, each[switches].astype(float)) for each in results.weights
        ]
        return trained, _best_so_far(results.history(), results.steps)


@lru_cache(maxsize=MAX_PROGRAMS)
def _drawer(*shape: object) -> Callable[[NetworkObjective, AnyArray], AnyArray]:
    """A function of its own for each shape, since one jitted function would keep every program for good."""
    return jax.jit(lambda objective, key_data: jax.vmap(objective.sample)(noise.as_key(key_data)))


def _best_so_far(history: Arrays, steps: np.ndarray) -> np.ndarray:
    """Runs that ended early keep their last errors."""
    last = (steps.cumsum() - 1)[steps > 0]
    rows = np.minimum((last + 1 - steps[steps > 0])[:, None] + np.arange(steps.max()), last[:, None])
    errors = history["errors"][rows]
    return (
        errors[errors.mean(axis=2).argmin(axis=0), np.arange(steps.max())] if len(rows) else history["errors"]
    )

"""LM on the device for growing networks. Nodes and patterns are padded, so that few programs serve."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import jax
import numpy as np

from evojax_nn.core import noise
from evojax_nn.core.arrays import AnyArray
from evojax_nn.core.objective import Candidate
from evojax_nn.engine.batch import Layout
from evojax_nn.engine.buckets import padded_width
from evojax_nn.engine.capacity import prefers_lockstep
from evojax_nn.engine.driver import CHUNK_SECONDS
from evojax_nn.engine.pool import Pool, Runs, stacked
from evojax_nn.growth.patterns import Patterns
from evojax_nn.growth.shallow import Shallow
from evojax_nn.methods import LM
from evojax_nn.network.blocks import Rows
from evojax_nn.network.objective import NetworkObjective
from evojax_nn.network.structure import connect, first_nodes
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

    def objective(self, n_nodes: int) -> NetworkObjective:
        return self.problem.resized(
            self.problem.objective.architecture.with_hidden((padded_width(n_nodes),))
        ).objective

    def draw(self, n_nodes: int, seed: Sequence[int]) -> list[Shallow]:
        """A population of random networks."""
        objective = self.objective(n_nodes)
        switches = first_nodes(objective.architecture, (n_nodes,))
        key_data = np.random.SeedSequence(seed).generate_state(2 * self.population).reshape(-1, 2)
        with jax.enable_x64(self.problem.options.dtype == np.float64):
            weights = np.asarray(_draw(self._on_first(objective, 1), switches, key_data), np.float64)
        return [Shallow(objective.architecture.with_hidden((n_nodes,)), each[switches]) for each in weights]

    def refine(self, nets: Sequence[Shallow], count: int) -> tuple[list[Shallow], np.ndarray]:
        """Train networks of one size together on the first `count` patterns.

        Also returns, for each step, the errors of the network that was then the best.
        """
        objective, dtype = self._on_first(self.objective(nets[0].n_nodes), count), self.problem.options.dtype
        switches = first_nodes(objective.architecture, (nets[0].n_nodes,))
        active = connect(objective.architecture, switches & objective.allowed)
        weights = np.zeros((len(nets), len(switches)))
        weights[:, switches] = [net.weights for net in nets]
        runs = Runs(stacked([(METHOD,)] * len(nets), dtype), np.zeros(len(nets), np.uint32))
        layout = Layout(lockstep=prefers_lockstep(), history_length=METHOD.steps)
        pool = Pool(objective, runs, layout, [self.population], Candidate(weights * active, active))
        while not pool.is_finished:
            pool.advance(CHUNK_SECONDS)
        trained = [
            Shallow(nets[0].architecture, each[switches].astype(float)) for each in pool.ledger.weights
        ]
        return trained, _best_so_far(pool.ledger.history(), pool.ledger.steps)

    def _on_first(self, objective: NetworkObjective, count: int) -> NetworkObjective:
        length = SHORTEST_TABLE * TABLE_GROWTH ** max(
            math.ceil(math.log(count / SHORTEST_TABLE, TABLE_GROWTH)), 0
        )
        table, dtype = self.patterns.first(max(length, count)), self.problem.options.dtype
        weights = table.weights * (np.arange(len(table)) < count)
        rows = Rows(*(cast(each, dtype) for each in (table.inputs, table.targets, weights / weights.sum())))
        return replace(objective, rows=rows, tolerance=device_tolerance(table.tolerance, dtype))


@jax.jit
def _draw(objective: NetworkObjective, switches: AnyArray, key_data: AnyArray) -> AnyArray:
    return jax.vmap(objective.within(switches).sample)(noise.as_key(key_data))


def _best_so_far(history: dict[str, np.ndarray], steps: np.ndarray) -> np.ndarray:
    """Runs that ended early keep their last errors."""
    last = (steps.cumsum() - 1)[steps > 0]
    rows = np.minimum((last + 1 - steps[steps > 0])[:, None] + np.arange(steps.max()), last[:, None])
    errors = history["errors"][rows]
    return (
        errors[errors.mean(axis=2).argmin(axis=0), np.arange(steps.max())] if len(rows) else history["errors"]
    )

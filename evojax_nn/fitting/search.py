"""The searches of one `fit`: a run for each recipe, fold and repeat, and perhaps for each output."""

from dataclasses import dataclass, replace
from itertools import chain, product, zip_longest
from typing import NamedTuple

import numpy as np

from evojax_nn.core.objective import Candidate
from evojax_nn.core.status import Status
from evojax_nn.engine import capacity
from evojax_nn.engine.ledger import Ledger
from evojax_nn.engine.pool import Pool, Runs, stacked
from evojax_nn.fitting.budget import Recipe, Tier
from evojax_nn.fitting.relay import Relay
from evojax_nn.fitting.tables import Tables
from evojax_nn.network.architecture import Architecture
from evojax_nn.network.network import Network
from evojax_nn.network.objective import NetworkObjective
from evojax_nn.network.structure import first_nodes, side_by_side
from evojax_nn.problem.problem import Problem


class Task(NamedTuple):
    recipe: Recipe
    fold: int
    repeat: int


class Found(NamedTuple):
    """A task's network before it saw its fold's held-out rows, and after. Each has its search's score."""

    task: Task
    blind: Network
    blind_score: float
    final: Network
    final_score: float


@dataclass
class Search:
    """`folds` gives each row's fold."""

    problem: Problem
    tiers: list[Tier]
    folds: np.ndarray
    n_folds: int  # A table with few rows leaves some empty, and they only keep the programs' shapes.
    search_rows: int
    seed: int

    def __post_init__(self) -> None:
        self.layout = replace(capacity.sweep_layout(history=False), any_start=True)
        self._is_threaded = not (self.layout.lockstep or self.layout.devices)
        order = np.random.default_rng(self.seed).permutation(len(self.folds))
        subsets = [order[self.folds[order] != fold] for fold in range(self.n_folds)]
        self._tables = {
            n_parts: Tables(
                self.problem.by_output() if n_parts > 1 else [self.problem], subsets, order, self.search_rows
            )
            for n_parts in {tier.n_parts for tier in self.tiers}
        }
        # Each tier's first share comes early, so that the programs compile side by side. Where tiers take
        # turns, the cheap ones go first, so that a deadline finds something finished.
        tiers = self.tiers if self._is_threaded else self.tiers[::-1]
        self._shares = list(filter(None, chain(*zip_longest(*map(self._shares_of, tiers)))))
        self.relays = [self._relay(*share) for share in self._shares]

    def found(self) -> list[Found]:
        """Of the tasks that are at least half done on their fold or, if none is, of those that have begun.

        One that has not yet reached all rows keeps its blind network.
        """
        results, mature = [], []
        for (tier, tasks), relay in zip(self._shares, self.relays, strict=True):
            blind, final = relay.first.ledger, relay.second.ledger
            for task, runs in zip(tasks, np.arange(len(blind.steps)).reshape(len(tasks), -1), strict=True):
                if (blind.status[runs] == Status.NOT_STARTED).all():
                    continue
                last = blind if (final.status[runs] == Status.NOT_STARTED).any() else final
                results.append(Found(task, *_scored(tier, blind, runs), *_scored(tier, last, runs)))
                if ((blind.position[runs] > 0) | (2 * blind.steps[runs] >= task.recipe.search.steps)).all():
                    mature.append(results[-1])
        return mature or results

    def _shares_of(self, tier: Tier) -> list[tuple[Tier, list[Task]]]:
        """An accelerator takes all of a tier's runs at once. Cores take one fold's repeat at a time."""
        shares = [
            [Task(recipe, fold, repeat) for recipe in tier.recipes if repeat < recipe.repeats]
            for repeat in range(tier.recipes[0].repeats)
            for fold in range(self.folds.max() + 1)
        ]
        return [(tier, tasks) for tasks in (shares if self._is_threaded else [list(chain(*shares))])]

    def _relay(self, tier: Tier, tasks: list[Task]) -> Relay:
        tables, runs = self._tables[tier.n_parts], list(product(tasks, range(tier.n_parts)))
        own_table = np.array([task.fold * tier.n_parts + part for task, part in runs], np.int32)
        switches = np.stack([first_nodes(tier.architecture, task.recipe.hidden) for task, _ in runs])
        for (task, _), table, first_layer in zip(
            runs, own_table, tier.architecture.split(switches)[0], strict=True
        ):
            if task.recipe.n_inputs:
                first_layer[:, :-1] &= tables.ranks[table] < task.recipe.n_inputs

        def pool(start: Candidate | None) -> Pool:
            is_final = start is not None
            objective = tables.sized(tables.whole if is_final else tables.blind, tier.architecture)
            methods = [(task.recipe.final if is_final else task.recipe.search,) for task, _ in runs]
            seeds = np.array([_seed(self.seed, tier, task, part, is_final) for task, part in runs])
            which = own_table % tier.n_parts + len(objective.n_rows) - tier.n_parts if is_final else own_table
            own = Runs(stacked(methods, self.problem.options.dtype), seeds, which, switches)
            return Pool(objective, own, self.layout, [self._n_slots(tier, objective, len(runs))], start)

        return Relay(pool(None), pool)

    def _n_slots(self, tier: Tier, objective: NetworkObjective, n_runs: int) -> int:
        if self._is_threaded:
            return len(tier.recipes) * tier.n_parts
        most = capacity.n_slots(self.layout, tier.recipes[0].search, objective, n_runs)
        return most if self.layout.devices else min(most, n_runs)


def _scored(tier: Tier, ledger: Ledger, runs: np.ndarray) -> tuple[Network, float]:
    """One network from the runs of a task."""
    architecture, weights, active = side_by_side(tier.architecture, *ledger.candidate(runs))
    return _network(architecture, weights, active), ledger.score[runs].sum()


def _network(architecture: Architecture, weights: np.ndarray, active: np.ndarray) -> Network:
    """A network that has lost all its nodes is a linear one with no inputs."""
    network = Network.compacted(architecture, weights, active)
    if 0 not in network.architecture.hidden:
        return network
    blank = (len(network.weights), architecture.sizes[0])
    weights, active = (
        np.c_[np.zeros(blank, each.dtype), each].ravel() for each in (network.weights, network.active)
    )
    return Network(architecture.with_hidden(()), weights, active)


def _seed(seed: int, tier: Tier, task: Task, part: int, is_final: bool) -> np.uint32:
    words = [seed, is_final, task.fold, task.repeat, tier.recipes.index(task.recipe), *task.recipe.hidden]
    return np.random.SeedSequence(words).generate_state(part + 1)[part]

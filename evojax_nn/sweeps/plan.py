"""A sweep's runs, grouped by the programs that they share and dealt among processes and cores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import jax
import numpy as np

from evojax_nn.core import fingerprint
from evojax_nn.engine import capacity, hosts
from evojax_nn.engine.batch import Layout
from evojax_nn.engine.buckets import padded_width
from evojax_nn.engine.controls import Controls, stages_identity
from evojax_nn.engine.driver import drive
from evojax_nn.engine.ledger import Ledger, nested, under
from evojax_nn.engine.pool import Pool, Runs, stacked
from evojax_nn.network.architecture import Architecture
from evojax_nn.network.objective import NetworkObjective, stack_objectives
from evojax_nn.network.structure import first_nodes
from evojax_nn.problem.options import as_architecture
from evojax_nn.problem.problem import Problem
from evojax_nn.sweeps.grid import Setting

MAX_STORED_WEIGHTS = 2_000_000_000


class Group(NamedTuple):
    """Settings that share their programs, with a problem for each fold at their padded size."""

    settings: np.ndarray
    problems: list[Problem]


class Part(NamedTuple):
    """Some runs' results: their numbers in the plan, and their group's problems."""

    runs: np.ndarray
    ledger: Ledger
    problems: list[Problem]


@dataclass(frozen=True)
class Plan:
    """Runs are numbered by setting, then seed, then fold. `problems` has one item a fold."""

    settings: Sequence[Setting]
    seeds: np.ndarray
    problems: Sequence[Problem]

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.settings), len(self.seeds), len(self.problems)

    def execute(self, controls: Controls, history: bool, across_hosts: bool = True) -> list[Part]:
        layout, groups = capacity.sweep_layout(history), self._groups()
        rank, n_hosts = (jax.process_index(), jax.process_count()) if across_hosts else (0, 1)
        if n_hosts > 1:
            hosts.check_agreement(self._identity(history))
        checkpoint = controls.checkpoint(lambda: self._identity(history))
        n_shares = n_workers = capacity.n_workers(layout)
        if checkpoint:  # A file from a machine with other cores decides how the runs were dealt.
            n_shares = checkpoint.n_shares = checkpoint.n_shares or n_workers

        shares = self._shares(groups, rank, n_hosts, n_shares)
        pools = [self._pool(groups[index], runs, layout) for index, runs in shares]
        drive(pools, n_workers, controls.progress, controls.deadline, checkpoint)
        if n_hosts == 1:
            return [
                Part(runs, pool.ledger, groups[i].problems)
                for (i, runs), pool in zip(shares, pools, strict=True)
            ]

        own = {"shares": np.array(n_shares)}
        for number, pool in enumerate(pools):
            own |= nested(number, pool.ledger.to_arrays())
        return [
            Part(runs, Ledger.from_arrays(under(number, arrays)), groups[index].problems)
            for host, arrays in enumerate(hosts.exchange(own))
            for number, (index, runs) in enumerate(self._shares(groups, host, n_hosts, int(arrays["shares"])))
        ]

    def _groups(self) -> list[Group]:
        first = self.problems[0]
        members: dict[tuple[Architecture, Any], list[int]] = {}
        for index, setting in enumerate(self.settings):
            shape = first.objective.architecture
            architecture = as_architecture(
                first.data, list(map(padded_width, setting.hidden)), shape.activation, shape.output
            )
            members.setdefault((architecture, jax.tree.structure(setting.methods)), []).append(index)
        runs_each = len(self.seeds) * len(self.problems)
        stored = runs_each * sum(key[0].n_weights * len(found) for key, found in members.items())
        if stored > MAX_STORED_WEIGHTS:
            raise ValueError(
                f"A sweep keeps every run's model, up to {MAX_STORED_WEIGHTS:,} weights in all. "
                f"This one has {stored:,}. Split it."
            )
        groups = [
            Group(np.array(found), [each.resized(key[0]) for each in self.problems])
            for key, found in members.items()
        ]
        for group in groups:
            for method in self.settings[group.settings[0]].methods:
                method.check(group.problems[0].objective)
        return groups

    def _shares(
        self, groups: list[Group], rank: int, n_hosts: int, n_shares: int
    ) -> list[tuple[int, np.ndarray]]:
        """One process's runs, as the index of a group and the numbers of some of its runs."""
        each, dealt, shares = len(self.seeds) * len(self.problems), 0, []
        for index, group in enumerate(groups):
            runs = (group.settings[:, None] * each + np.arange(each)).ravel()
            own, dealt = runs[(rank - dealt) % n_hosts :: n_hosts], dealt + len(runs)
            shares += [(index, own[share::n_shares]) for share in range(min(n_shares, len(own)))]
        return shares

    def _pool(self, group: Group, runs: np.ndarray, layout: Layout) -> Pool:
        setting, seed, fold = np.unravel_index(runs, self.shape)
        distinct, which = np.unique(setting, return_inverse=True)
        settings, objective = [self.settings[index] for index in distinct], group.problems[0].objective
        methods = stacked([each.methods for each in settings], objective.baseline.dtype)
        switches = np.stack([first_nodes(objective.architecture, each.hidden) for each in settings])
        own = Runs(jax.tree.map(lambda leaf: leaf[which], methods), self.seeds[seed], None, switches[which])
        n_slots = [capacity.n_slots(layout, method, objective, len(runs)) for method in own.methods]
        if len(self.problems) > 1:
            allowed = np.stack([problem.objective.allowed for problem in group.problems])
            objective = replace(self._all_folds, architecture=objective.architecture, allowed=allowed)
            own = replace(own, tables=fold.astype(np.int32))
        return Pool(objective, own, layout, n_slots)

    @cached_property
    def _all_folds(self) -> NetworkObjective:
        return stack_objectives(problem.objective for problem in self.problems)

    def _identity(self, history: bool) -> dict[str, str]:
        identities = [problem.identity() for problem in self.problems]
        values = str([setting.values for setting in self.settings]).encode()
        return {
            "call": "sweep",
            **identities[0],
            **stages_identity(self.settings[0].methods),
            "folds": f"{len(identities)} {fingerprint.of_arrays(str(identities).encode())}",
            "grid": fingerprint.of_arrays(values),
            "seeds": fingerprint.of_arrays(self.seeds),
            "history": str(history),
        }

"""The runs that share their compiled programs, as arrays with a row for each."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import Any

import jax
import numpy as np

from evojax_nn.engine.program import Jobs
from evojax_nn.engine.results import Results
from evojax_nn.engine.spec import Capacity, RunSpec
from evojax_nn.engine.transfer import forms_of
from evojax_nn.network.blocks import Rows
from evojax_nn.network.objective import NetworkObjective


class Pool:
    """The runs of some specs, end to end.

    Attributes:
        ranks: The place of each spec in the caller's list. Earlier ones run first.
        spans: The runs of each spec.
        owner: For each run, the index of its spec.
        tables: The distinct tables, as one objective without a mask. If there are several, they are stacked.
        has_start: Which runs start their first stage from their row of `results`, and not at random.
        is_local: Which runs this process trains.
        is_in_series: Whether its programs must serve other calls of the same capacity too.
    """

    def __init__(self, specs: Sequence[RunSpec], ranks: Sequence[int], capacity: Capacity | None) -> None:
        self.specs, self.ranks, first = specs, ranks, specs[0].objective
        counts = [len(spec.seeds) for spec in specs]
        self.spans = [slice(*ends) for ends in pairwise(accumulate(counts, initial=0))]
        self.owner = np.arange(len(specs)).repeat(counts)
        self.results = Results.blank(len(self.owner), first.architecture.n_weights, first.baseline.dtype)
        self.has_start = np.array([spec.start is not None for spec in specs])[self.owner]
        self.is_local = np.ones(len(self.owner), bool)
        for spec, runs in zip(specs, self.spans, strict=True):
            if spec.start is not None:
                self.results.weights[runs], self.results.active[runs] = spec.start

        def column(*values: Any) -> np.ndarray:
            return np.array(values, np.int32 if isinstance(values[0], int) else first.baseline.dtype)

        self.stages = jax.tree.map(column, *(spec.stages for spec in specs))
        self.seeds = np.concatenate([spec.seeds for spec in specs])
        self._allowed = np.array([spec.objective.allowed for spec in specs])
        self.tables, self.table_of = _tables(specs, capacity.tables if capacity else 1)
        self.most_runs = capacity.runs if capacity else len(self.owner)
        self.is_in_series = capacity is not None

    @property
    def example(self) -> NetworkObjective:
        """An objective of the size that the runs have, to judge their cost by."""
        return replace(self.tables, allowed=self._allowed[0])

    def is_due(self, position: int) -> np.ndarray:
        """Which runs are in that stage, or are ready to enter it."""
        return (self.results.position == position) & self.is_local

    def jobs(self, position: int, runs: np.ndarray, is_new: np.ndarray, n_steps: np.ndarray) -> Jobs:
        """What the program needs to know of those runs, in that stage."""
        owner, has_start = self.owner[runs], self.has_start | (position > 0)
        method, table = jax.tree.map(lambda leaf: leaf[owner], (self.stages[position], self.table_of))
        is_mixed = self.is_in_series or has_start.any() != has_start.all()
        return Jobs(
            method=method,
            seed=self.seeds[runs],
            position=np.full(len(runs), position, np.uint32),
            table=table,
            allowed=self._allowed[owner],
            start=self.results.candidate(runs) if is_mixed or has_start.all() else None,
            is_random=~has_start[runs] if is_mixed else None,
            is_new=is_new,
            n_steps=n_steps.astype(np.int32),
        )


def pools_of(specs: Sequence[RunSpec], capacity: Capacity | None) -> list[Pool]:
    groups: dict[Any, list[int]] = {}
    for rank, spec in enumerate(specs):
        rest = replace(spec.objective, rows=None)  # type: ignore[arg-type]
        shape = spec.padded_rows or spec.objective.table_length, forms_of(jax.tree.leaves(rest))
        groups.setdefault((jax.tree.structure((rest, spec.stages)), shape), []).append(rank)
    return [Pool([specs[rank] for rank in ranks], ranks, capacity) for ranks in groups.values()]


def _tables(specs: Sequence[RunSpec], fewest: int) -> tuple[NetworkObjective, np.ndarray | None]:
    """The distinct tables and, if there are several, the index of each spec's."""
    tables: list[NetworkObjective] = []
    known: dict[tuple[int, ...], int] = {}
    indices = []
    for spec in specs:
        table = replace(spec.objective, allowed=None)
        indices.append(known.setdefault(tuple(map(id, jax.tree.leaves(table))), len(tables)))
        if indices[-1] == len(tables):
            tables.append(replace(table, rows=_padded(table.rows, spec.padded_rows)))
    tables += tables[:1] * (fewest - len(tables))
    if len(tables) == 1:
        return tables[0], None
    return jax.tree.map(lambda *leaves: np.stack(leaves), *tables), np.array(indices, np.int32)


def _padded(rows: Rows, length: int | None) -> Rows:
    """The last row is repeated with a weight of 0, so that any loss stays finite on the padding."""
    if length in (None, n_rows := len(rows.weights)):
        return rows
    padded = jax.tree.map(lambda column: column.take(np.arange(length), axis=-1, mode="clip"), rows)
    padded.weights[n_rows:] = 0
    return padded

"""Runs that share compiled programs, moved through their stages a batch at a time.

Each stage has a fixed number of slots. After every chunk of steps, finished runs leave theirs and waiting
runs take them, so that a few slow runs never hold up a batch.
"""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from time import perf_counter
from typing import Any

import jax
import numpy as np
from jax.sharding import PartitionSpec as Spec

from evojax_nn.core.method import Method
from evojax_nn.core.objective import Candidate
from evojax_nn.core.status import Status
from evojax_nn.engine import blas
from evojax_nn.engine.batch import Jobs, Layout, blank_stages, program
from evojax_nn.engine.capacity import first_pace, prefers_lockstep
from evojax_nn.engine.ledger import Arrays, Ledger, nested, under
from evojax_nn.engine.slots import EMPTY, Slots
from evojax_nn.engine.transfer import forms_of
from evojax_nn.network.objective import NetworkObjective

MAX_CHUNK_STEPS = 1024


@dataclass(frozen=True)
class Runs:
    """A row a run, in each array and in each leaf of `methods`. `Jobs` describes them."""

    methods: tuple[Method, ...]
    seeds: np.ndarray
    tables: np.ndarray | None = None
    switches: np.ndarray | None = None


def stacked(recipes: Sequence[tuple[Method, ...]], dtype: np.dtype) -> tuple[Method, ...]:
    """Recipes that differ only in their numbers, as one whose leaves have a row for each."""
    return jax.tree.map(
        lambda *values: np.array(values, np.int32 if isinstance(values[0], int) else dtype), *recipes
    )


class Pool:
    def __init__(
        self,
        objective: NetworkObjective,
        runs: Runs,
        layout: Layout,
        n_slots: list[int],
        start: Candidate | None = None,
    ) -> None:
        self.objective, self.runs, self.layout = objective, runs, layout
        self.ledger = Ledger.blank(len(runs.seeds), objective.allowed.shape[-1], objective.baseline.dtype)
        self._has_start = start is not None
        if start is not None:
            self.ledger.weights[:], self.ledger.active[:] = start
        self._slots = [
            Slots.empty(count, first_pace(method, objective))
            for method, count in zip(runs.methods, n_slots, strict=True)
        ]
        self._chunks, self._resident = 0, objective

    @property
    def is_finished(self) -> bool:
        return bool(self.ledger.position.min() == len(self._slots))

    def progress(self) -> tuple[int, int]:
        """The steps taken or skipped, and the steps planned."""
        planned = np.array([method.steps for method in self.runs.methods], np.int64)
        passed = planned[np.arange(len(planned))[:, None] < self.ledger.position].sum()
        return int(passed + sum(slots.steps.sum() for slots in self._slots)), int(planned.sum())

    def advance(self, seconds: float) -> None:
        """Run one stage's batch for about that long."""
        position, started = self._next_stage(), perf_counter()
        slots = self._slots[position]
        is_new = slots.fill(self.ledger.position == position, len(self.layout.devices) or 1)
        occupied = slots.occupied
        most = self.layout.history_length or MAX_CHUNK_STEPS
        n_steps = min(max(int(slots.pace * seconds / occupied.sum()), 1), most)
        self._chunks += 1
        with jax.enable_x64(self.ledger.weights.dtype == np.float64), self._threads(position):
            # On one device, a short run is over sooner without this copy, and a long one with it.
            if self._chunks == (1 if self.layout.devices else 2):
                self._resident = self.layout.placed(self.objective, Spec())
            jobs = self._jobs(position, is_new, n_steps * occupied)
            batch = jobs, blank_stages(self.objective, jobs) if slots.stages is None else slots.stages
            if self.layout.devices:
                batch = self.layout.placed(batch, Spec("runs"))
            slots.stages, records = program(self.layout, jobs.method, self.objective)(self._resident, *batch)
            taken = self._collect(position, records)
        slots.pace = max(taken, 1) / (perf_counter() - started)
        if self.is_finished:
            self._resident = self.objective

    def _threads(self, position: int) -> AbstractContextManager[None]:
        is_small = self.ledger.weights.shape[1] < blas.MIN_THREADED_WEIGHTS
        is_crowded = self.runs.methods[position].uses_lapack and (is_small or not self.layout.alone)
        return blas.one_thread() if is_crowded and not prefers_lockstep() else nullcontext()

    def _next_stage(self) -> int:
        """The last stage with runs enough to fill its slots, or else the first with any."""
        loads = np.bincount(self.ledger.position, minlength=len(self._slots))
        full = [position for position, slots in enumerate(self._slots) if loads[position] >= len(slots.runs)]
        return full[-1] if full else int(np.flatnonzero(loads)[0])

    def _jobs(self, position: int, is_new: np.ndarray, n_steps: np.ndarray) -> Jobs:
        rows = self._slots[position].runs  # An empty slot gets the last run's, and takes no step.
        own = self.runs.methods[position], self.runs.seeds, self.runs.tables, self.runs.switches
        method, seed, table, switches = jax.tree.map(lambda leaf: leaf[rows], own)
        has_start = (self.ledger.status[rows] != Status.NOT_STARTED.value) | self._has_start
        # Only a first stage that a checkpoint could not restore has new runs of both kinds.
        is_mixed = self.layout.any_start or (not (position or self._has_start) and has_start[is_new].any())
        start = self.ledger.candidate(rows) if position or self._has_start or is_mixed else None
        is_random = ~has_start if is_mixed else None
        positions = np.full_like(seed, position)
        return Jobs(
            method, seed, positions, table, switches, start, is_random, is_new, n_steps.astype(np.int32)
        )

    def _collect(self, position: int, records: Any) -> int:
        """Enter a chunk's results in the ledger, free the finished slots, and count the steps taken."""
        slots, ledger = self._slots[position], self.ledger
        occupied = np.flatnonzero(slots.occupied)
        runs = slots.runs[occupied]
        results = slots.stages.step, slots.stages.status, slots.stages.best[:2], records
        step, status, best, records = jax.tree.map(lambda leaf: np.asarray(leaf)[occupied], results)
        taken, ended = step - slots.steps[occupied], status != Status.RUNNING.value
        (ledger.weights[runs], ledger.active[runs]), ledger.score[runs] = best
        ledger.steps[runs] += taken
        ledger.position[runs] += ended
        ledger.status[runs] = status if position == len(self._slots) - 1 else Status.RUNNING.value
        if self.layout.history_length:
            ledger.record(runs, position, taken, records)
        slots.runs[occupied[ended]] = EMPTY
        slots.steps[occupied] = np.where(ended, 0, step)
        if ledger.position.min() > position:
            slots.stages = None
        return int(taken.sum())

    def to_arrays(self) -> Arrays:
        arrays = nested("ledger", self.ledger.to_arrays())
        for position, slots in enumerate(self._slots):
            arrays |= nested(position, slots.to_arrays())
        return arrays

    def restore(self, arrays: Arrays) -> None:
        """Go on from `to_arrays`. Runs whose slots no longer fit begin their stage anew, from their best."""
        ledger = Ledger.from_arrays(under("ledger", arrays))
        is_in_range = 0 <= ledger.position.min() <= ledger.position.max() <= len(self._slots)
        if forms_of(ledger.columns().values()) != forms_of(self.ledger.columns().values()) or not is_in_range:
            raise ValueError("its runs are not those of this call")
        self.ledger = ledger
        for position, slots in enumerate(self._slots):
            if not (saved := under(position, arrays)):
                continue
            with jax.enable_x64(self.ledger.weights.dtype == np.float64):
                blank = blank_stages(self.objective, self._jobs(position, slots.runs > 0, slots.steps))
            slots.restore(saved, blank, len(ledger.steps))

"""One stage of a pool, and the batches in which its runs take their steps.

A batch has a fixed number of slots. After every chunk of steps, finished runs leave theirs and waiting runs
take them, so that a few slow runs never hold up the rest.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import perf_counter
from typing import Any

import jax
import numpy as np

from evojax_nn.core.arrays import Arrays
from evojax_nn.core.backend import full_precision
from evojax_nn.core.status import Status
from evojax_nn.engine import transfer
from evojax_nn.engine.layout import MAX_CHUNK_STEPS, Layout
from evojax_nn.engine.pool import Pool
from evojax_nn.engine.program import Program, program_for

EMPTY = -1


class Batch:
    """The slots, with the run in each, the steps that it has taken in this stage, and its state."""

    def __init__(self, n_slots: int) -> None:
        self.runs, self.steps = np.full(n_slots, EMPTY), np.zeros(n_slots, np.int64)
        self.is_new = np.zeros(n_slots, bool)
        self.states: Any = None
        self.is_busy = False


class Queue:
    """The runs of a pool that are in the stage at `position`, or wait for it."""

    def __init__(self, pool: Pool, position: int, layout: Layout) -> None:
        self.pool, self.position, self.layout = pool, position, layout
        method = pool.specs[0].stages[position]
        self.n_slots = layout.n_slots(method, pool.example, pool.most_runs, pool.is_in_series)
        self.pace = layout.first_pace(method, pool.example)  # Steps in a second, over a batch's slots.
        self.batches: list[Batch] = []
        self.program: Program | None = None
        self._tables = pool.tables

    def available(self) -> np.ndarray:
        """The runs that a free worker could advance."""
        is_due = self.pool.is_due(self.position)
        for batch in self.batches:
            if batch.is_busy:
                is_due[batch.runs[batch.runs != EMPTY]] = False
        return np.flatnonzero(is_due)

    @property
    def has_runs_to_come(self) -> bool:
        return bool(((self.pool.results.position <= self.position) & self.pool.is_local).any())

    @property
    def is_compiling(self) -> bool:
        return self.program is not None and not self.program.is_compiled

    def start(self, seconds: float) -> tuple[Batch, Callable[[], Any]]:
        """A batch, and a function that any thread may call to advance it for about that long."""
        batch = self._filled()
        is_occupied = batch.runs != EMPTY
        n_steps = max(int(self.pace * seconds / is_occupied.sum()), 1)
        n_steps = min(n_steps, self.layout.history_length or MAX_CHUNK_STEPS)
        # An empty slot gets the last run's settings, and takes no step.
        jobs = self.pool.jobs(self.position, batch.runs, batch.is_new.copy(), n_steps * is_occupied)
        # On one device, a short run is over sooner without this copy, and a long one with it.
        if self._tables is self.pool.tables and (self.program or self.layout.is_sharded):
            with self._settings():
                self._tables = self.layout.placed(self._tables)
        self.program = program = self.program or program_for(self.layout, self.pool.tables, jobs)
        batch.is_busy, tables = True, self._tables

        def advance() -> Any:
            started, is_warm = perf_counter(), program.is_compiled
            with self._settings():
                states, records = program(tables, jobs, batch.states)
                news = transfer.fetch(
                    (states.step, states.status, states.best[:2], records), self.layout.backend
                )
            return states, news, perf_counter() - started if is_warm else None

        return batch, advance

    def collect(self, batch: Batch, states: Any, news: Any, seconds: float | None) -> None:
        """Enter a chunk in the pool's results, and free the slots of the runs that have ended."""
        results, slots = self.pool.results, np.flatnonzero(batch.runs != EMPTY)
        step, status, best, records = jax.tree.map(lambda leaf: leaf[slots], news)
        runs, taken, has_ended = batch.runs[slots], step - batch.steps[slots], status != Status.RUNNING.value
        (results.weights[runs], results.active[runs]), results.score[runs] = best
        results.steps[runs] += taken
        results.position[runs] += has_ended
        results.status[runs] = status if self.position == len(self.pool.stages) - 1 else Status.RUNNING.value
        if self.layout.history_length:
            results.record(runs, self.position, taken, records)
        batch.runs[slots[has_ended]], batch.steps[slots] = EMPTY, np.where(has_ended, 0, step)
        batch.states, batch.is_busy, batch.is_new[:] = states, False, False
        if seconds:
            self.pace = max(taken.sum(), 1) / seconds
        if results.position.min() > self.position:
            self.batches, self.program, self._tables = [], None, self.pool.tables

    def to_arrays(self) -> Arrays:
        """The runs in flight, and their states."""
        pieces = [
            {name: leaf[has_state] for name, leaf in (_named(batch.states) | {"runs": batch.runs}).items()}
            for batch in self.batches
            if (has_state := (batch.runs != EMPTY) & ~batch.is_new).any()
        ]
        return {name: np.concatenate([piece[name] for piece in pieces]) for name in (pieces or [{}])[0]}

    def restore(self, runs: np.ndarray, states: Arrays) -> bool:
        """Put runs back in flight, unless their states are not shaped as this release's are."""
        with self._settings():
            blank = self._future_program().blank_states()
        if _forms(states) != _forms(wanted := _named(blank)):
            return False
        for first in range(0, len(runs), self.n_slots):
            batch, own = Batch(self.n_slots), slice(first, first + self.n_slots)
            slots, leaves = self._dealt()[: len(runs[own])], [leaf.copy() for leaf in wanted.values()]
            for name, leaf in zip(wanted, leaves, strict=True):
                leaf[slots] = states[name][own]
            batch.states = jax.tree.unflatten(jax.tree.structure(blank), leaves)
            batch.runs[slots], batch.steps[slots] = runs[own], batch.states.step[slots]
            self.batches.append(batch)
        return True

    def compile_ahead(self) -> None:
        """Compile its program before its turn comes. Any thread may call this."""
        with self._settings():
            self._future_program().compile()

    def _future_program(self) -> Program:
        empty = Batch(self.n_slots)
        jobs = self.pool.jobs(self.position, empty.runs, empty.is_new, empty.steps)
        return program_for(self.layout, self.pool.tables, jobs)

    def _filled(self) -> Batch:
        """The fullest idle batch, with waiting runs in its free slots, up to one worker's share."""
        idle = [batch for batch in self.batches if not batch.is_busy]
        if not idle:
            self.batches += (idle := [Batch(self.n_slots)])
        batch = max(idle, key=lambda each: np.count_nonzero(each.runs != EMPTY))
        is_waiting = self.pool.is_due(self.position)
        share = min(-(-int(is_waiting.sum()) // self.layout.n_workers), self.n_slots)
        for each in self.batches:
            is_waiting[each.runs[each.runs != EMPTY]] = False
        free = (dealt := self._dealt())[batch.runs[dealt] == EMPTY]
        waiting = np.flatnonzero(is_waiting)[: max(share - self.n_slots + len(free), 0)]
        batch.runs[free[: len(waiting)]], batch.is_new[free[: len(waiting)]] = waiting, True
        return batch

    def _dealt(self) -> np.ndarray:
        """The slots, in an order that takes the devices in turn."""
        return np.arange(self.n_slots).reshape(len(self.layout.devices), -1).T.ravel()

    @contextmanager
    def _settings(self) -> Iterator[None]:
        """JAX keeps these for each thread, and a mesh of the caller's would clash with our own."""
        is_double = self.pool.results.weights.dtype == np.float64
        with (
            jax.enable_x64(is_double),
            jax.default_device(self.layout.devices[0]),
            jax.set_mesh(None),
            full_precision(),
        ):
            yield


def _named(states: Any) -> Arrays:
    return {jax.tree_util.keystr(path): np.asarray(leaf) for path, leaf in jax.tree.leaves_with_path(states)}


def _forms(arrays: Arrays) -> dict[str, Any]:
    return {name: (array.shape[1:], array.dtype) for name, array in arrays.items()}

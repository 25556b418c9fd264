"""Runs in a checkpoint. Each is stored under a key that comes from all that decides its result."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import jax
import numpy as np

from evojax_nn.core import fingerprint
from evojax_nn.core.arrays import Arrays, nested, under
from evojax_nn.engine.batch import Queue
from evojax_nn.engine.checkpoint import Checkpoint
from evojax_nn.engine.migration import migrated_runs
from evojax_nn.engine.pool import Pool
from evojax_nn.engine.results import Results

# Raise this only if stored runs must not be used any more, since each is then trained again.
ALGORITHM_VERSION = 1


class SavedRuns:
    """Each pool is one section of the file: its runs' keys and results, and the states of those in flight."""

    def __init__(self, queues: Sequence[list[Queue]]) -> None:
        self._queues, self._pools = queues, [own[0].pool for own in queues]

    def sections(self) -> dict[str, Arrays]:
        sections = {}
        for keys, queues in zip(self._keys, self._queues, strict=True):
            arrays = {"keys": keys} | queues[0].pool.results.to_arrays()
            for queue in queues:
                arrays |= nested(f"stage {queue.position}", queue.to_arrays())
            sections[f"runs {fingerprint.of_arrays(keys)}"] = arrays
        return sections

    def restore(self, checkpoint: Checkpoint) -> None:
        with checkpoint.reading():
            if checkpoint.old_runs:
                migrated_runs(checkpoint.old_runs, self._pools)
                for pool in self._pools:
                    pool.has_start |= pool.results.has_begun & (pool.results.position == 0)
            stored = [arrays for name, arrays in checkpoint.sections.items() if name.startswith("runs")]
            for keys, queues in zip(self._keys, self._queues, strict=True):
                _restore(keys, queues, stored)

    @cached_property
    def _keys(self) -> list[np.ndarray]:
        return [
            np.array([int(digest[1:], 16) for digest in _digests(pool)], np.uint64)[pool.owner] ^ pool.seeds
            for pool in self._pools
        ]


def _digests(pool: Pool) -> list[str]:
    """Of each spec, without its seeds."""
    first = pool.specs[0]
    shared = [ALGORITHM_VERSION, vars(first.objective.architecture), first.objective.criterion.fingerprint]
    tables: dict[int, str] = {}
    digests = []
    for index, spec in enumerate(pool.specs):
        if (table := 0 if pool.table_of is None else pool.table_of[index]) not in tables:
            tables[table] = fingerprint.of_arrays(*jax.tree.leaves(replace(spec.objective, allowed=None)))
        # Defaults are left out, so that a method can gain a setting and its runs keep their keys.
        text = str([shared, tables[table], [(each.name, each.changed_settings()) for each in spec.stages]])
        digests.append(fingerprint.of_arrays(text.encode(), spec.objective.allowed, *spec.start or ()))
    return digests


def _restore(keys: np.ndarray, queues: list[Queue], stored: list[Arrays]) -> None:
    pool = queues[0].pool
    # For each run, the section that it is furthest on in, and its row there.
    source, row_there = np.full(len(keys), -1), np.zeros(len(keys), int)
    for number, section in enumerate(stored):
        results = Results.from_arrays(section)
        if section["keys"].shape != results.steps.shape:
            raise ValueError("it does not have one key for each run")
        runs, rows = _matches(keys, section["keys"])
        if len(runs):
            if not 0 <= results.position.min() <= results.position.max() <= len(queues):
                raise ValueError("its runs are in stages that do not exist")
            is_taken = pool.results.adopt(runs, results, rows)
            source[runs[is_taken]], row_there[runs[is_taken]] = number, rows[is_taken]

    lacks_state = (source >= 0) & (pool.results.position == 0)
    for number in np.unique(source[source >= 0]):
        own = np.flatnonzero(source == number)
        for queue in queues:
            if states := under(f"stage {queue.position}", stored[number]):
                found, slots = _matches(row_there[own], states.pop("runs"))
                if queue.restore(own[found], {name: leaf[slots] for name, leaf in states.items()}):
                    lacks_state[own[found]] = False
    pool.has_start |= lacks_state  # These begin their stage again, from their best candidate.


def _matches(wanted: np.ndarray, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The indices of the wanted values that are known, and where each is among those."""
    found, order = np.flatnonzero(np.isin(wanted, known)), np.argsort(known)
    return found, order[np.searchsorted(known, wanted[found], sorter=order)]

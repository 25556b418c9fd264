"""The places in one stage's batch, and the state of the runs that are in them."""

from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from evojax_nn.core.loop import LoopState
from evojax_nn.engine.ledger import Arrays

EMPTY = -1


@dataclass
class Slots:
    runs: np.ndarray
    steps: np.ndarray
    pace: float  # Steps a second, over all slots.
    stages: Any = None

    @classmethod
    def empty(cls, count: int, pace: float) -> "Slots":
        return cls(np.full(count, EMPTY), np.zeros(count, np.int64), pace)

    @property
    def occupied(self) -> np.ndarray:
        return self.runs != EMPTY

    def fill(self, is_due: np.ndarray, n_devices: int) -> np.ndarray:
        """Give free slots to runs that are due and have none, dealing across devices. Marks those slots."""
        is_waiting = is_due.copy()
        is_waiting[self.runs[self.occupied]] = False
        dealt = np.arange(len(self.runs)).reshape(n_devices, -1).T.ravel()
        free = dealt[self.runs[dealt] == EMPTY]
        waiting = np.flatnonzero(is_waiting)[: len(free)]
        was_occupied = self.occupied
        self.runs[free[: len(waiting)]] = waiting
        return self.occupied & ~was_occupied

    def to_arrays(self) -> Arrays:
        return {"runs": self.runs, **_named(self.stages)} if self.occupied.any() else {}

    def restore(self, saved: Arrays, blank: LoopState, n_runs: int) -> None:
        """Go on from `to_arrays`. The slots stay empty if the saved stages are not shaped as `blank`."""
        runs, wanted = saved.pop("runs"), _named(blank)
        if _shapes(saved) != _shapes(wanted):
            return
        if runs.shape != self.runs.shape or not EMPTY <= runs.min() <= runs.max() < n_runs:
            raise ValueError("its slots hold runs that do not exist")
        self.stages = jax.tree.unflatten(jax.tree.structure(blank), [saved[name] for name in wanted])
        self.runs, self.steps = runs, np.where(runs == EMPTY, 0, self.stages.step).astype(np.int64)


def _named(tree: Any) -> Arrays:
    return {jax.tree_util.keystr(path): np.asarray(leaf) for path, leaf in jax.tree.leaves_with_path(tree)}


def _shapes(arrays: Arrays) -> dict[str, Any]:
    return {name: (array.shape, array.dtype) for name, array in arrays.items()}

"""The host's account of a set of runs: where each stands, its best candidate, and its history."""

from dataclasses import dataclass, field

import numpy as np

from evojax_nn.core.loop import Record
from evojax_nn.core.objective import Candidate
from evojax_nn.core.status import Status

Arrays = dict[str, np.ndarray]
_COLUMNS = ("position", "steps", "status", "weights", "active", "score")


@dataclass
class Ledger:
    """A row a run. `position` is the stage that it is in, or waits for; past the last, it has finished."""

    position: np.ndarray
    steps: np.ndarray
    status: np.ndarray
    weights: np.ndarray
    active: np.ndarray
    score: np.ndarray
    _sorted: Arrays = field(default_factory=dict)
    _recent: list[Arrays] = field(default_factory=list)

    @classmethod
    def blank(cls, n_runs: int, n_weights: int, dtype: np.dtype) -> "Ledger":
        counters = (
            np.zeros(n_runs, np.int32),
            np.zeros(n_runs, np.int64),
            np.full(n_runs, Status.NOT_STARTED.value),
        )
        best = np.zeros((n_runs, n_weights), dtype), np.zeros((n_runs, n_weights), bool)
        return cls(*counters, *best, np.full(n_runs, np.inf))

    def candidate(self, runs: np.ndarray | int) -> Candidate:
        return Candidate(self.weights[runs], self.active[runs])

    def record(self, runs: np.ndarray, position: int, n_steps: np.ndarray, records: Record) -> None:
        """Add each run's first `n_steps` records to the history."""
        taken = np.arange(records.n_weights.shape[1]) < n_steps[:, None]
        columns = {name: column[taken] for name, column in records._asdict().items() if column is not None}
        self._recent.append(
            {"run": runs.repeat(n_steps), "stage": np.full(n_steps.sum(), position), **columns}
        )

    def history(self) -> Arrays:
        """A row a step, by run and then in order. It has no columns if nothing was recorded."""
        if self._recent:
            pieces = [piece for piece in (self._sorted, *self._recent) if piece]
            joined = {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}
            order = np.argsort(joined["run"], kind="stable")
            self._sorted, self._recent = {name: column[order] for name, column in joined.items()}, []
        return self._sorted

    def history_of(self, run: int) -> Arrays:
        if not (history := self.history()):
            return {}
        steps = slice(*np.searchsorted(history["run"], [run, run + 1]))
        return {name: column[steps] for name, column in history.items()}

    def columns(self) -> Arrays:
        return {name: getattr(self, name) for name in _COLUMNS}

    def to_arrays(self) -> Arrays:
        return self.columns() | nested("history", self.history())

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Ledger":
        position, steps, status, weights, active = (arrays[name] for name in _COLUMNS[:-1])
        score = arrays.get("score", np.full(steps.size, np.inf))  # Only `fit` needs it.
        history = under("history", arrays)
        if len({len(column) for column in history.values()}) > 1:
            raise ValueError("the columns of its history differ in length")
        return cls(position, steps, status, weights, active, score, history)


def nested(prefix: object, arrays: Arrays) -> Arrays:
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def under(prefix: object, arrays: Arrays) -> Arrays:
    """The inverse of `nested`."""
    return {
        name.removeprefix(f"{prefix}/"): array
        for name, array in arrays.items()
        if name.startswith(f"{prefix}/")
    }

"""The host's account of some runs: where each stands, its best candidate, and its history."""

from dataclasses import dataclass, field

import numpy as np

from evojax_nn.core.arrays import Arrays, nested, under
from evojax_nn.core.loop import Record
from evojax_nn.core.objective import Candidate
from evojax_nn.core.status import Status

_COLUMNS = ("position", "steps", "status", "weights", "active", "score")


@dataclass
class Results:
    """Each array has a row for each run.

    `position` is the stage that a run is in or waits for. Once it is past the last, the run has finished.
    """

    position: np.ndarray
    steps: np.ndarray
    status: np.ndarray
    weights: np.ndarray
    active: np.ndarray
    score: np.ndarray
    _history: list[Arrays] = field(default_factory=list)

    @classmethod
    def blank(cls, n_runs: int, n_weights: int, dtype: np.dtype) -> "Results":
        return cls(
            position=np.zeros(n_runs, np.int32),
            steps=np.zeros(n_runs, np.int64),
            status=np.full(n_runs, Status.NOT_STARTED.value),
            weights=np.zeros((n_runs, n_weights), dtype),
            active=np.zeros((n_runs, n_weights), bool),
            score=np.full(n_runs, np.inf),
        )

    def __len__(self) -> int:
        return len(self.steps)

    def __getitem__(self, runs: slice) -> "Results":
        """Neighbouring runs. Their columns are views, and nothing is copied."""
        if runs.stop - runs.start == len(self):
            return self
        if history := self.history():
            steps = slice(*np.searchsorted(history["run"], [runs.start, runs.stop]))
            history = {name: column[steps] for name, column in history.items()}
            history["run"] = history["run"] - runs.start
        return Results.from_arrays({name: getattr(self, name)[runs] for name in _COLUMNS}, history)

    @property
    def has_begun(self) -> np.ndarray:
        return self.status != Status.NOT_STARTED.value

    @property
    def has_finished(self) -> np.ndarray:
        return self.has_begun & (self.status != Status.RUNNING.value)

    def candidate(self, runs: np.ndarray | slice | int) -> Candidate:
        return Candidate(self.weights[runs], self.active[runs])

    def record(self, runs: np.ndarray, position: int, n_steps: np.ndarray, records: Record) -> None:
        """Add each run's first `n_steps` records to the history."""
        order = runs.argsort()
        runs, n_steps = runs[order], n_steps[order]
        taken = np.arange(records.n_weights.shape[1]) < n_steps[:, None]
        columns = {
            name: column[order][taken] for name, column in records._asdict().items() if column is not None
        }
        self._history.append(
            {"run": runs.repeat(n_steps), "stage": np.full(n_steps.sum(), position), **columns}
        )

    def history(self) -> Arrays:
        """A row for each step, by run and then in order. It has no columns if nothing was recorded."""
        if len(self._history) > 1:  # Each piece is sorted in itself.
            pieces = [piece for piece in self._history if piece]
            joined = {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}
            order = np.argsort(joined["run"], kind="stable")
            self._history = [{name: column[order] for name, column in joined.items()}]
        return self._history[0] if self._history else {}

    def adopt(self, runs: np.ndarray, other: "Results", rows: np.ndarray) -> np.ndarray:
        """Replace those runs with `other`'s rows where these are further on, and mark where they were."""
        if any(_form(getattr(self, name)) != _form(getattr(other, name)) for name in _COLUMNS):
            raise ValueError("its runs are not those of this call")
        is_ahead = other.steps[rows] + other.position[rows] > self.steps[runs] + self.position[runs]
        runs, rows = runs[is_ahead], rows[is_ahead]
        for name in _COLUMNS:
            getattr(self, name)[runs] = getattr(other, name)[rows]
        if theirs := other.history():
            first, end = (np.searchsorted(theirs["run"], rows, side) for side in ("left", "right"))
            counts = end - first
            steps = np.arange(counts.sum()) + np.repeat(end - counts.cumsum(), counts)
            own = self.history()
            self._history = [
                {name: column[~np.isin(own["run"], runs)] for name, column in own.items()},
                {name: column[steps] for name, column in theirs.items()} | {"run": runs.repeat(counts)},
            ]
        return is_ahead

    def to_arrays(self) -> Arrays:
        return {name: getattr(self, name) for name in _COLUMNS} | nested("history", self.history())

    @classmethod
    def from_arrays(cls, arrays: Arrays, history: Arrays | None = None) -> "Results":
        position, steps, status, weights, active, score = columns = [arrays[name] for name in _COLUMNS]
        history = under("history", arrays) if history is None else history
        if any(len(set(map(len, each))) > 1 for each in (columns, history.values())):
            raise ValueError("its columns differ in length")
        return cls(position, steps, status, weights, active, score, [history])


def _form(column: np.ndarray) -> tuple[tuple[int, ...], np.dtype]:
    return column.shape[1:], column.dtype

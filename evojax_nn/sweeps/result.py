"""The result of a sweep."""

from collections.abc import Callable, Iterable
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from evojax_nn.core.outputs import PathLike, check_output
from evojax_nn.core.status import Status
from evojax_nn.problem.options import as_tolerance
from evojax_nn.problem.run import Run
from evojax_nn.sweeps import storage
from evojax_nn.sweeps.grid import shown_hidden
from evojax_nn.sweeps.record import SweepRecord
from evojax_nn.sweeps.selection import best_by_bic

if TYPE_CHECKING:
    import pandas as pd


class Sweep:
    """All runs of a sweep. `runs[i]` is the `Run` in row i of `runs.to_frame()`, with its model."""

    def __init__(self, record: SweepRecord, refit: Callable[[int], SweepRecord] | None = None) -> None:
        # With folds, `refit` gives the runs of one setting on all rows.
        self._record, self._refit = record, refit
        self._settings, self._seeds, self._outcomes = record.settings, record.seeds, record.outcomes
        self._shape = len(record.settings), len(record.seeds), record.n_folds
        self._setting, self._seed, self._fold = np.indices(self._shape).reshape(3, -1)

    def __len__(self) -> int:
        return len(self._setting)

    def __getitem__(self, index: int) -> Run:
        outcomes = self._outcomes[self._setting[index] * self._shape[2] + self._fold[index]]
        if outcomes.status[seed := int(self._seed[index])] == Status.NOT_STARTED:
            raise ValueError(f"Run {index} has no model. {Status.NOT_STARTED.message}")
        return outcomes.run(seed)

    def to_frame(self) -> "pd.DataFrame":
        """A row for each run. Losses are in the user's units, and `final_hidden` is what pruning left.

        The columns are `seed`, `hidden`, the grid's keys, `fold`, `loss`, `validation_loss` if there are
        folds, `steps`, `status`, `final_hidden`, `n_weights` and `bic`. A list of stages appears as text.
        """
        import pandas as pd

        frame = pd.DataFrame(self._settings).iloc[self._setting].reset_index(drop=True)
        frame.insert(0, "seed", self._seeds[self._seed].astype(np.int64))
        frame["fold"] = pd.array(self._fold if self._refit else [None] * len(self), dtype="Int64")
        frame["loss"] = self._errors.mean(axis=1)
        if self._refit:
            frame["validation_loss"] = self._validation_errors.mean(axis=1)
        frame["steps"] = self._by_run(each.results.steps for each in self._outcomes)
        status = self._by_run(each.status for each in self._outcomes)
        frame["status"] = np.array(list(map(str, Status)), object)[status]
        frame["final_hidden"] = _shown(self._hidden)
        frame["n_weights"], frame["bic"] = self._n_weights, self._by_run(self._record.bics)
        return frame

    def summary(self, tolerance: Any = None) -> "pd.DataFrame":
        """A row for each setting: medians over seeds and folds, with the interquartile range as the spread.

        `success_rate` is the share of runs that meet `tolerance`, by default the sweep's, or else NaN.
        """
        import pandas as pd

        runs, meets = self.to_frame(), self._meets(tolerance)
        runs["success"], started = np.nan if meets is None else meets, runs.status != str(Status.NOT_STARTED)
        by_setting = runs[started].groupby(self._setting[started])
        summary = pd.DataFrame(self._settings)
        summary["runs"] = np.bincount(self._setting[started], minlength=len(summary))
        summary["success_rate"] = by_setting.success.mean()
        for name in ("loss", "validation_loss") if self._refit else ("loss",):
            summary[f"median_{name}"] = by_setting[name].median()
            summary[f"{name}_spread"] = by_setting[name].quantile(0.75) - by_setting[name].quantile(0.25)
        if self._refit:
            summary["mean_validation_loss"] = by_setting.validation_loss.mean()
        return summary.assign(
            median_steps=by_setting.steps.median(), median_n_weights=by_setting.n_weights.median()
        )

    @property
    def best_setting(self) -> dict[str, Any]:
        """The hidden size and grid values of `best`."""
        return dict(self._settings[self._best_setting])

    @cached_property
    def best(self) -> Run:
        """The run to use.

        With folds, the setting with the lowest mean validation error is trained on all rows, from every seed,
        when this is first read. Among those runs, or without folds among all, BIC chooses.
        """
        return Sweep(self._refitted).best if self._refit else self[self._best_run]

    def save(self, path: PathLike, overwrite: bool = False) -> None:
        """Write every run to exactly `path`, for `load_sweep`.

        The file holds no rows of the table. With folds, this therefore first trains `best`, if it has not
        been read yet, and stores it too.

        Args:
            path: The file, such as `runs.npz`.
            overwrite: Replace a file that is not a saved sweep, too. A read-only file is never replaced.
        """
        check_output(path, storage.KIND, overwrite)
        refitted = {"refit": self._refitted} if self._can_refit else {}
        storage.write(path, {"sweep": self._record, **refitted})

    def __repr__(self) -> str:
        n_settings, n_seeds, n_folds = self._shape
        folds = f" x {n_folds} folds" if self._refit else ""
        table = self.summary().to_string(max_rows=30)
        return f"Sweep({len(self)} runs: {n_settings} settings x {n_seeds} seeds{folds})\n{table}"

    def _by_run(self, values: Iterable[Any]) -> np.ndarray:
        """From an array for each of the outcomes to a row for each run: by setting, then seed, then fold."""
        stack = np.array(list(values))
        return (
            stack.reshape(-1, self._shape[2], *stack.shape[1:]).swapaxes(1, 2).reshape(-1, *stack.shape[2:])
        )

    @cached_property
    def _errors(self) -> np.ndarray:
        return self._by_run(each.errors for each in self._outcomes)

    @cached_property
    def _validation_errors(self) -> np.ndarray:
        return self._by_run(each.validation_errors for each in self._outcomes)

    @cached_property
    def _n_weights(self) -> np.ndarray:
        return self._by_run(each.results.active.sum(axis=1) for each in self._outcomes)

    @cached_property
    def _hidden(self) -> np.ndarray:
        """The live nodes of each run in each layer. It is -1 past the last, and if the run never began."""
        depth = max(len(each.architecture.hidden) for each in self._outcomes)
        hidden = np.full((len(self._outcomes), len(self._seeds), depth), -1)
        for own, each in zip(hidden, self._outcomes, strict=True):
            for index, layer in enumerate(each.architecture.split(each.results.active)[:-1]):
                own[:, index] = np.where(each.results.has_begun, layer[..., -1].sum(axis=1), -1)
        return self._by_run(hidden)

    def _meets(self, tolerance: Any = None) -> np.ndarray | None:
        limits = as_tolerance(tolerance, self._errors.shape[1], -np.inf)
        limits = self._record.tolerance if limits is None else limits
        return None if limits is None else np.asarray((self._errors <= limits).all(axis=1))

    @cached_property
    def _best_run(self) -> int:
        meets = np.zeros(len(self), bool) if (meets := self._meets()) is None else meets
        has_nodes = self._hidden[:, 0] > 0
        return best_by_bic(
            self._by_run(self._record.bics), self._n_weights, has_nodes, self._record.n_values, meets
        )

    @cached_property
    def _best_setting(self) -> int:
        if not self._refit:
            return int(self._setting[self._best_run])
        if not self._can_refit:
            raise ValueError(
                "No setting has a validation error for every seed and fold, so none can be called the best. "
                "See the status column of to_frame(); if time ran out, raise max_seconds."
            )
        return int(self._setting_losses.argmin())

    @cached_property
    def _setting_losses(self) -> np.ndarray:
        """Each setting's mean validation error."""
        # Standardised, or the output with the largest units would choose alone.
        losses = (self._validation_errors / self._outcomes[0].error_scale).reshape(len(self._settings), -1)
        # A setting with a missing or failed run has no mean, since it may lack the hard folds.
        return np.where(np.isfinite(losses), losses, np.inf).mean(axis=1)

    @property
    def _can_refit(self) -> bool:
        return self._record.n_folds > 1 and bool(np.isfinite(self._setting_losses).any())

    @cached_property
    def _refitted(self) -> SweepRecord:
        assert self._refit
        return self._refit(self._best_setting)


def load_sweep(path: PathLike) -> Sweep:
    """Read a sweep that `Sweep.save` wrote. Loading runs no code from the file.

    Raises:
        ValueError: If the file is damaged, is not a saved sweep, or comes from a newer release.

    Examples:
        >>> import tempfile, numpy as np, evojax_nn as enn
        >>> x = np.linspace(0, 3, 20)
        >>> runs = enn.sweep(x, np.sin(x), hidden=2, stages=enn.LM(), seeds=range(3))
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     runs.save(f"{folder}/runs.npz")
        ...     len(enn.load_sweep(f"{folder}/runs.npz"))
        3
    """
    records = storage.read(path)
    if "sweep" not in records:
        raise storage.damaged(path, "it lacks its runs")
    record = records["sweep"]
    runs = Sweep(record, partial(_stored_refit, records) if record.n_folds > 1 else None)
    if runs._can_refit and "refit" not in records:
        raise storage.damaged(path, "it lacks the runs of its best setting on all rows")
    return runs


def _stored_refit(records: dict[str, SweepRecord], _setting: int) -> SweepRecord:
    return records["refit"]


def _shown(hidden: np.ndarray) -> Any:
    """A number for one layer, a tuple for several, and None for a run that never began."""
    if hidden.shape[1] == 1 and hidden.min() >= 0:
        return hidden[:, 0]
    return [shown_hidden(tuple(n for n in row if n >= 0)) if row[0] >= 0 else None for row in hidden.tolist()]

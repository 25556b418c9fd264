"""The result of a sweep."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from evojax_nn.core.status import Status
from evojax_nn.problem.options import as_tolerance
from evojax_nn.problem.run import Run
from evojax_nn.sweeps.grid import Setting, shown_hidden
from evojax_nn.sweeps.measures import Measures
from evojax_nn.sweeps.plan import Part, Plan
from evojax_nn.sweeps.selection import best_by_bic, bic

if TYPE_CHECKING:
    import pandas as pd


class Sweep:
    """All runs of a sweep. `runs[i]` is the `Run` in row i of `runs.to_frame()`, with its model."""

    def __init__(self, plan: Plan, parts: list[Part], refit: Callable[[Setting], "Sweep"] | None) -> None:
        self._plan, self._parts, self._refit = plan, parts, refit
        self._places = np.empty((len(self), 2), np.int64)
        for index, part in enumerate(parts):
            self._places[part.runs, 0], self._places[part.runs, 1] = index, np.arange(len(part.runs))
        self._setting, self._seed, self._fold = np.unravel_index(np.arange(len(self)), plan.shape)

    def __len__(self) -> int:
        return math.prod(self._plan.shape)

    def __getitem__(self, index: int) -> Run:
        if not self._has_started(index):
            raise ValueError(f"Run {index} has no model. {Status.NOT_STARTED.message}")
        part, row = self._places[index]
        return Run.from_ledger(self._parts[part].problems[self._fold[index]], self._parts[part].ledger, row)

    def to_frame(self) -> "pd.DataFrame":
        """A row a run. Losses are in the user's units, and `final_hidden` is what pruning left."""
        import pandas as pd

        found = self._measures
        frame = self._settings_frame().iloc[self._setting].reset_index(drop=True)
        frame.insert(0, "seed", self._plan.seeds[self._seed].astype(np.int64))
        frame["fold"] = pd.array(self._fold if self._refit else [None] * len(self), dtype="Int64")
        frame["loss"] = found.errors.mean(axis=1)
        if self._refit:
            frame["validation_loss"] = found.validation_errors.mean(axis=1)
        frame["steps"], frame["status"] = found.steps, np.array(list(map(str, Status)), object)[found.status]
        frame["final_hidden"] = _shown(found.hidden)
        frame["n_weights"], frame["bic"] = found.n_weights, self._bics
        return frame

    def summary(self, tolerance: Any = None) -> "pd.DataFrame":
        """A row a setting: medians over seeds and folds, with the interquartile range as the spread.

        `success_rate` is the share of runs that meet `tolerance`, by default the sweep's, or else NaN.
        """
        runs, meets = self.to_frame(), self._meets(tolerance)
        runs["success"], started = np.nan if meets is None else meets, runs.status != str(Status.NOT_STARTED)
        by_setting = runs[started].groupby(self._setting[started])
        summary = self._settings_frame()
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
        return dict(self._plan.settings[self._best_setting].values)

    @cached_property
    def best(self) -> Run:
        """The run to use.

        With folds, the setting with the lowest mean validation error is trained on all rows, from every seed,
        when this is first read. Among those runs, or without folds among all, BIC chooses.
        """
        return (
            self._refit(self._plan.settings[self._best_setting]).best if self._refit else self[self._best_run]
        )

    def __repr__(self) -> str:
        n_settings, n_seeds, n_folds = self._plan.shape
        folds = f" x {n_folds} folds" if self._refit else ""
        return f"Sweep({len(self)} runs: {n_settings} settings x {n_seeds} seeds{folds})\n{self.summary()}"

    def _has_started(self, index: int) -> bool:
        part, row = self._places[index]
        return bool(self._parts[part].ledger.status[row] != Status.NOT_STARTED.value)

    def _settings_frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame([setting.values for setting in self._plan.settings])

    @cached_property
    def _measures(self) -> Measures:
        n_layers = max(len(setting.hidden) for setting in self._plan.settings)
        found = Measures.unstarted(len(self), len(self._plan.problems[0].units), n_layers)
        for runs, ledger, problems in self._parts:
            folds = np.where(ledger.status == Status.NOT_STARTED.value, -1, self._fold[runs])
            for fold, problem in enumerate(problems):
                if len(rows := np.flatnonzero(folds == fold)):
                    found.enter(runs[rows], problem, ledger, rows)
        return found

    def _meets(self, tolerance: Any = None) -> np.ndarray | None:
        errors = self._measures.errors
        limits = as_tolerance(tolerance, errors.shape[1], -np.inf)
        limits = self._plan.problems[0].tolerance if limits is None else limits
        return None if limits is None else np.asarray((errors <= limits).all(axis=1))

    @cached_property
    def _bics(self) -> np.ndarray:
        n_rows = np.array([len(problem.data) for problem in self._plan.problems])[self._fold]
        return bic(self._measures.errors, self._measures.n_weights, n_rows, self._plan.problems[0])

    @cached_property
    def _best_run(self) -> int:
        found, meets = self._measures, self._meets()
        has_nodes = found.hidden[:, 0] > 0
        n_values = self._plan.problems[0].data.targets.values.size
        return best_by_bic(
            self._bics,
            found.n_weights,
            has_nodes,
            n_values,
            np.zeros(len(self), bool) if meets is None else meets,
        )

    @cached_property
    def _best_setting(self) -> int:
        if not self._refit:
            return int(self._setting[self._best_run])
        # Standardised, or the output with the largest units would choose alone.
        losses = self._measures.validation_errors / self._plan.problems[0].units
        losses = losses.reshape(len(self._plan.settings), -1)
        # A setting with a missing or failed run has no mean, since it may lack the hard folds.
        means = np.where(np.isfinite(losses), losses, np.inf).mean(axis=1)
        if np.isinf(means.min()):
            raise ValueError(
                "No setting has a validation error for every seed and fold, so none can be called the best. "
                "See the status column of to_frame(); if time ran out, raise max_seconds."
            )
        return int(means.argmin())


def _shown(hidden: np.ndarray) -> Any:
    """A number for one layer, a tuple for several, and None for a run that never began."""
    if hidden.shape[1] == 1 and hidden.min() >= 0:
        return hidden[:, 0]
    return [shown_hidden(tuple(n for n in row if n >= 0)) if row[0] >= 0 else None for row in hidden.tolist()]

"""The result of training."""

from dataclasses import dataclass

import numpy as np

from evojax_nn.core.arrays import Arrays
from evojax_nn.core.status import Status
from evojax_nn.data.dataset import Dataset
from evojax_nn.data.schema import Schema
from evojax_nn.engine.results import Results
from evojax_nn.model import Model
from evojax_nn.network.architecture import Architecture
from evojax_nn.network.network import Network
from evojax_nn.problem.problem import Problem

HISTORY = np.dtype(
    [
        ("step", np.int64),
        ("stage", np.int32),
        ("loss", float),
        ("validation_loss", float),
        ("n_weights", np.int32),
    ]
)


@dataclass(frozen=True, repr=False, eq=False)
class Run:
    """A trained model, and how it came about.

    Attributes:
        model: The last stage's best network, without what was pruned.
        errors: Its training error in the user's units: each output's mean squared error, or the custom loss.
        validation_loss: The mean of the same on the validation rows, or None.
        steps: The steps taken, over all stages.
        status: Why the last stage stopped.
    """

    model: Model
    errors: np.ndarray
    validation_loss: float | None
    steps: int
    status: Status
    _history: np.recarray | None

    @property
    def loss(self) -> float:
        """The training error of `model`, averaged over outputs, with no penalty in it."""
        return float(self.errors.mean())

    @property
    def history(self) -> np.recarray:
        """A NumPy record array with a row for each step, and from `grow` for each event."""
        if self._history is None:
            raise AttributeError("A sweep keeps its runs' histories only with history=True.")
        return self._history

    def __repr__(self) -> str:
        held_out = "" if self.validation_loss is None else f", validation loss {self.validation_loss:.4g}"
        return f"Run(loss {self.loss:.4g}{held_out}, {self.steps} steps, {self.model})\n{self.status.message}"


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Runs of one architecture on one table, with their errors in the user's units. It holds no table.

    `errors` and `validation_errors` have a row for each run, which is NaN if the run never began.
    """

    schema: Schema
    architecture: Architecture
    results: Results
    error_scale: np.ndarray
    errors: np.ndarray
    validation_errors: np.ndarray | None
    status: np.ndarray

    @classmethod
    def of(cls, problem: Problem, architecture: Architecture, results: Results) -> "Outcomes":
        def errors_on(data: Dataset) -> np.ndarray:
            errors = np.full((len(results), len(problem.error_scale)), np.nan)
            if (has_begun := results.has_begun).any():
                errors[has_begun] = problem.errors(architecture, results.weights[has_begun], data)
            return errors

        errors = errors_on(problem.data)
        held = None if problem.validation is None else errors_on(problem.validation)
        status = np.where(results.status == Status.RUNNING.value, Status.TIME_LIMIT.value, results.status)
        if problem.tolerance is not None:  # Rounding alone may have met it on the device.
            is_missed = (status == Status.TOLERANCE.value) & ~(errors <= problem.tolerance).all(axis=1)
            status[is_missed] = Status.PRECISION.value
        return cls(problem.schema, architecture, results, problem.error_scale, errors, held, status)

    def run(self, row: int) -> Run:
        results, held = self.results[row : row + 1], self.validation_errors
        return Run(
            model=Model((Network.compacted(self.architecture, *results.candidate(0)),), self.schema),
            errors=self.errors[row],
            validation_loss=None if held is None else float(held[row].mean()),
            steps=int(results.steps[0]),
            status=Status(int(self.status[row])),
            _history=_as_history(records, self.error_scale) if (records := results.history()) else None,
        )


def _as_history(records: Arrays, error_scale: np.ndarray) -> np.recarray:
    history = np.empty(len(records["stage"]), HISTORY)
    history["step"] = np.arange(1, len(history) + 1)
    history["stage"], history["n_weights"] = records["stage"], records["n_weights"]
    for column, name in (("loss", "errors"), ("validation_loss", "validation_errors")):
        history[column] = records[name] @ (error_scale / len(error_scale)) if name in records else np.nan
    return history.view(np.recarray)

"""The result of training."""

from dataclasses import dataclass

import numpy as np

from evojax_nn.core.objective import Candidate
from evojax_nn.core.status import Status
from evojax_nn.engine.ledger import Arrays, Ledger
from evojax_nn.model import Model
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

    @classmethod
    def of(
        cls, problem: Problem, best: Candidate, steps: int, status: Status, history: np.recarray | None
    ) -> "Run":
        """Report on what was found, in float64 and the user's units."""
        model, held = problem.model(best), problem.validation
        errors = problem.errors(model, problem.data)
        held_out = None if held is None else float(problem.errors(model, held).mean())
        status = Status(int(problem.reported(np.array(status), errors)))
        return cls(model, errors, held_out, steps, status, history)

    @classmethod
    def from_ledger(cls, problem: Problem, ledger: Ledger, row: int) -> "Run":
        records = ledger.history_of(row)
        history = _as_history(records, problem.units) if records else None
        return cls.of(
            problem, ledger.candidate(row), int(ledger.steps[row]), Status(int(ledger.status[row])), history
        )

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


def _as_history(records: Arrays, units: np.ndarray) -> np.recarray:
    history = np.empty(len(records["stage"]), HISTORY)
    history["step"] = np.arange(1, len(history) + 1)
    history["stage"], history["n_weights"] = records["stage"], records["n_weights"]
    for column, name in (("loss", "errors"), ("validation_loss", "validation_errors")):
        history[column] = records[name] @ (units / len(units)) if name in records else np.nan
    return history.view(np.recarray)

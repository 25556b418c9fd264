"""The result of training."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evojax_nn.core.loop import Record
from evojax_nn.core.objective import AnyArray, Candidate
from evojax_nn.core.status import Status
from evojax_nn.model import Model
from evojax_nn.training.problem import Problem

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
        loss: Its training error: the mean squared error in the user's units, or the custom loss.
        validation_loss: The same on the validation rows, or None.
        status: Why the last stage stopped.
        history: A NumPy record array with a row for each step taken. `pandas.DataFrame` accepts it.
    """

    model: Model
    loss: float
    validation_loss: float | None
    status: Status
    history: np.recarray

    @classmethod
    def of(
        cls, problem: Problem, best: Candidate, status: AnyArray, records: Sequence[tuple[int, Record]]
    ) -> "Run":
        """Report on what the device found, in float64 and the user's units."""
        model = problem.model(best)
        errors = problem.errors(model, problem.data)
        held_out = (
            None if problem.validation is None else float(problem.errors(model, problem.validation).mean())
        )
        reason = problem.confirmed(Status(int(status)), errors)
        return cls(model, float(errors.mean()), held_out, reason, _as_history(records, problem.units))

    @property
    def steps(self) -> int:
        """The steps taken, over all stages."""
        return len(self.history)

    def __repr__(self) -> str:
        held_out = "" if self.validation_loss is None else f", validation loss {self.validation_loss:.4g}"
        return f"Run(loss {self.loss:.4g}{held_out}, {self.steps} steps, {self.model})\n{self.status.message}"


def _as_history(chunks: Sequence[tuple[int, Record]], units: np.ndarray) -> np.recarray:
    """The device's records, each with its stage's position, as one table in the user's units."""

    def in_units(errors: AnyArray) -> AnyArray:
        return np.nan if errors is None else errors @ (units / len(units))

    history = np.empty(sum(len(record.errors) for _, record in chunks), HISTORY)
    history["step"] = np.arange(1, len(history) + 1)
    rest = history
    for position, record in chunks:
        rows, rest = rest[: len(record.errors)], rest[len(record.errors) :]
        rows["stage"], rows["n_weights"] = position, record.n_weights
        rows["loss"], rows["validation_loss"] = in_units(record.errors), in_units(record.validation_errors)
    return history.view(np.recarray)

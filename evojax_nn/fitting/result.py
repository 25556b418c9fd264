"""What `fit` returns."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from evojax_nn.core.status import Status
from evojax_nn.model import Model
from evojax_nn.network.architecture import spelled

if TYPE_CHECKING:
    import pandas as pd

SHOWN_INPUTS = 12


class HeldOut(NamedTuple):
    """Predictions for rows that were held out, shaped as those of `predict` or `predict_proba`.

    If the network learned from a larger predictor, they are that one's, moved by their difference.
    """

    rows: np.ndarray
    predictions: np.ndarray


class FrontRow(NamedTuple):
    """One size's model, and its expected `errors` on new rows: an RMSE an output, or the log loss."""

    model: Model
    errors: np.ndarray

    @property
    def hidden(self) -> tuple[int, ...]:
        return self.model.hidden

    @property
    def n_weights(self) -> int:
        return self.model.n_weights

    @property
    def error(self) -> float:
        return _overall(self.errors)


class Front(tuple[FrontRow, ...]):
    """Size against error, from the smallest model to the most accurate."""

    def to_records(self) -> list[dict[str, Any]]:
        return [
            {
                "hidden": row.hidden,
                "n_weights": row.n_weights,
                "n_inputs": len(row.model.inputs_used),
                "error": row.error,
            }
            for row in self
        ]

    def to_frame(self) -> "pd.DataFrame":
        """A row a size, with its model."""
        import pandas as pd

        return pd.DataFrame(self.to_records()).assign(model=[row.model for row in self])

    def __repr__(self) -> str:
        lines = [f"{'nodes':>10} {'weights':>8} {'inputs':>7} {'error':>11}"]
        for row in self.to_records():
            nodes = spelled(row["hidden"])
            lines.append(f"{nodes:>10} {row['n_weights']:>8} {row['n_inputs']:>7} {row['error']:>11.4g}")
        return "\n".join(lines)


@dataclass(frozen=True, repr=False, eq=False)
class Fit:
    """The models that `fit` found, and what to expect of them.

    Attributes:
        model: The smallest network that is as good as the best single one, within noise. Given a tolerance,
            the smallest that meets it.
        ensemble: The predictor that is expected to be the most accurate. An average is the safer guess, so it
            is kept even if its stated error is slightly higher.
        front: Size against error. Each row has its model.
        errors: The expected error of `model` on new rows: each output's RMSE in its units, or the log loss.
        ensemble_errors: The same for `ensemble`.
        importance: Each input's share of the change in `model`'s predictions when inputs are shuffled,
            from the largest down. The inputs of an array are named x0, x1 and so on.
        held_out: The cross-validated predictions behind `errors`.
        status: How the search ended.
        held_out_targets: The targets of `held_out`'s rows, as a matrix. Classes are indicators.
        largest_errors: Each output's largest absolute error on any row, or estimated for a held-out one.
            A classifier has None.
        relative_errors: The expected RMSE as a share of the target, for each target whose logarithm is
            fitted, and NaN for the others. It is None if there is no such target.
        suspect_rows: The positions of the rows that were left out, because a cell in them looks wrong.
        notes: What was noticed about the table, what was done about it, and what the stated error means.
    """

    model: Model
    ensemble: Model
    front: Front
    errors: np.ndarray
    ensemble_errors: np.ndarray
    importance: dict[str, float]
    held_out: HeldOut
    status: Status
    held_out_targets: np.ndarray
    largest_errors: np.ndarray | None = None
    relative_errors: np.ndarray | None = None
    suspect_rows: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    notes: tuple[str, ...] = ()

    @property
    def error(self) -> float:
        """`errors` as one number: over several outputs, their geometric mean."""
        return _overall(self.errors)

    @property
    def ensemble_error(self) -> float:
        return _overall(self.ensemble_errors)

    def to_dict(self) -> dict[str, Any]:
        """The summary, as values that JSON can hold."""
        models = {"model": (self.model, self.errors), "ensemble": (self.ensemble, self.ensemble_errors)}
        described = {
            name: {
                "networks": len(model.networks),
                "hidden": model.hidden,
                "n_weights": model.n_weights,
                "inputs_used": [model.schema.input_coding.name(index) for index in model.inputs_used],
                "errors": errors.tolist(),
            }
            for name, (model, errors) in models.items()
        }
        rest = {"importance": self.importance, "front": self.front.to_records(), "status": str(self.status)}
        for name in ("largest_errors", "relative_errors"):
            values = getattr(self, name)
            described["model"][name] = (
                None if values is None else [None if np.isnan(each) else each for each in values.tolist()]
            )
        noticed = {"suspect_rows": self.suspect_rows.tolist(), "notes": list(self.notes)}
        return {"measure": self.measure, **described, **rest, **noticed}

    def __repr__(self) -> str:
        used = [f"{name!r} {share:.0%}" for name, share in self.importance.items() if share > 0]
        more = [f"and {len(used) - SHOWN_INPUTS} more"] * (len(used) > SHOWN_INPUTS)
        errors = [", ".join(f"{error:.4g}" for error in each) for each in (self.errors, self.ensemble_errors)]
        return "\n".join(
            [
                f"model:    {self.model}",
                f"ensemble: {self.ensemble}",
                f"Expected {self.measure} on new rows: {errors[0]} (ensemble: {errors[1]})",
                *(f"{title}: {', '.join(cells)}" for title, cells in self.further_errors().items()),
                f"Inputs that matter: {', '.join(used[:SHOWN_INPUTS] + more) or 'none'}",
                repr(self.front),
                *self.notes,
                self.status.message,
            ]
        )

    def further_errors(self) -> dict[str, list[str]]:
        """The model's relative and largest errors, where it has them, as text for each output."""
        found = {}
        if self.relative_errors is not None:
            found["Relative error"] = [
                "-" if np.isnan(each) else f"{100 * each:.3g}%" for each in self.relative_errors
            ]
        if self.largest_errors is not None:
            found["Largest error"] = [f"{each:.4g}" for each in self.largest_errors]
        return found

    def without_rows(self) -> "Fit":
        """A copy that holds nothing of the training rows, so its `held_out` is empty."""
        held_out = HeldOut(*(each[:0].copy() for each in self.held_out))
        return replace(self, held_out=held_out, held_out_targets=self.held_out_targets[:0].copy())

    @property
    def measure(self) -> str:
        """What the errors are."""
        return "RMSE" if self.model.classes is None else "log loss"


def _overall(errors: np.ndarray) -> float:
    """A geometric mean, since each output has its own units. A constant output has no error, and no say."""
    return float(np.exp(np.log(errors[errors > 0]).mean()) if np.count_nonzero(errors) > 1 else errors.max())

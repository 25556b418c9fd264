"""The bridge between the user's units on the host and the scaled objective on the device."""

from dataclasses import dataclass, replace

import jax
import jax.numpy as jnp
import numpy as np

from evojax_nn.core import fingerprint
from evojax_nn.core.objective import Candidate
from evojax_nn.core.status import Status
from evojax_nn.data.dataset import Dataset
from evojax_nn.data.schema import Schema
from evojax_nn.model import Model
from evojax_nn.network.architecture import Architecture
from evojax_nn.network.custom_loss import CustomLoss, InspectedLoss
from evojax_nn.network.network import Network
from evojax_nn.network.objective import NetworkObjective
from evojax_nn.network.probability import all_classes
from evojax_nn.network.structure import connect
from evojax_nn.problem.options import Options


@dataclass(frozen=True)
class Problem:
    """`units` times the objective's errors are the errors in the user's units."""

    data: Dataset
    validation: Dataset | None
    options: Options
    schema: Schema
    objective: NetworkObjective
    units: np.ndarray
    tolerance: np.ndarray | None
    input_varies: np.ndarray
    output_learns: np.ndarray

    def resized(self, architecture: Architecture) -> "Problem":
        allowed = allowed_weights(architecture, self.input_varies, self.output_learns)
        return replace(self, objective=replace(self.objective, architecture=architecture, allowed=allowed))

    def by_output(self) -> list["Problem"]:
        """For each standardised output, a problem whose objective has that output alone."""

        def alone(output: slice) -> Problem:
            rows = self.objective.rows._replace(targets=self.objective.rows.targets[output])
            objective = replace(self.objective, rows=rows, baseline=np.ones_like(self.objective.baseline))
            return replace(self, objective=objective, output_learns=self.output_learns[output])

        return [alone(slice(index, index + 1)) for index in range(len(self.output_learns))]

    @property
    def resolution(self) -> float:
        """The relative error that training in this type cannot be expected to go below."""
        return 100 * float(np.finfo(self.options.dtype).eps)

    def rounding_error(self) -> np.ndarray | None:
        """Each output's squared error that is as good as exact, or None under any other loss."""
        return (
            self.units * float(self.objective.baseline) * self.resolution**2
            if self.objective.is_least_squares
            else None
        )

    def identity(self) -> dict[str, str]:
        """All that defines this problem, by the names that users know."""
        objective, held = self.objective, self.validation
        return {
            "X": fingerprint.of_arrays(self.data.inputs.values),
            "y": fingerprint.of_arrays(self.data.targets.values),
            "sample_weight": fingerprint.of_arrays(self.data.weights),
            "validation": fingerprint.of_arrays(held.inputs.values, held.targets.values) if held else "None",
            "activation": objective.architecture.activation,
            "output": objective.architecture.output,
            "scale": str(self.options.scale),
            "dtype": self.options.dtype.name,
            "init": str(self.options.start_range or "nguyen-widrow"),
            "tolerance": str(None if self.tolerance is None else self.tolerance.tolist()),
            "loss": objective.criterion.fingerprint,
        }

    def model(self, candidate: Candidate) -> Model:
        return Model((Network.compacted(self.objective.architecture, *candidate),), self.schema)

    def reported(self, status: np.ndarray, errors: np.ndarray) -> np.ndarray:
        """The device's status of each run, unless time ran out or only rounding met the tolerance."""
        if self.tolerance is not None:
            missed = (status == Status.TOLERANCE) & ~(errors <= self.tolerance).all(axis=-1)
            status = np.where(missed, Status.PRECISION, status)
        return np.where(status == Status.RUNNING, Status.TIME_LIMIT, status)

    def errors(self, model: Model, data: Dataset) -> np.ndarray:
        """In the user's units: each output's mean squared error, or the one cross-entropy or custom loss."""
        predictions = model.predict_rows(data.inputs.values)
        if isinstance(self.objective.criterion, CustomLoss):
            return np.array([custom_value(self.objective.criterion.inspected, predictions, data)])
        return data.weights @ self.row_errors(predictions, data.targets.values)

    def row_errors(self, predictions: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Rows by parts: each output's squared error, or the cross-entropy."""
        if self.schema.classes is None:
            return np.square(predictions - targets)
        chances = (predictions * all_classes(targets.T, 1).T).sum(axis=1, keepdims=True)
        return -np.log(np.maximum(chances, np.finfo(float).tiny))


def allowed_weights(
    architecture: Architecture, input_varies: np.ndarray, output_learns: np.ndarray
) -> np.ndarray:
    """Nothing can be learned from a constant input, and a constant target's scaling already predicts it."""
    allowed = np.ones(architecture.n_weights, bool)
    if input_varies.all() and output_learns.all():
        return allowed
    layers = architecture.split(allowed)
    layers[0][:, :-1] = input_varies
    layers[-1][~output_learns] = False
    return connect(architecture, allowed)


def custom_value(loss: InspectedLoss, predictions: np.ndarray, data: Dataset) -> float:
    if not loss.is_per_row and np.ptp(data.weights) > 0:
        raise ValueError("With sample_weight, the loss must return a value for each row, not their mean.")
    # JAX fails to trace a function in float64 while a float32 trace holds a NumPy array that it reads.
    with jax.enable_x64(True), jax.disable_jit():
        return float(loss(*map(jnp.asarray, (predictions, data.targets.values, data.weights))))

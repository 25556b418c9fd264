"""The bridge between the user's units on the host and the scaled objective on the device."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from evojax_nn.core import fingerprint
from evojax_nn.core.method import Method
from evojax_nn.data.dataset import Dataset
from evojax_nn.data.schema import Schema
from evojax_nn.model import Model
from evojax_nn.model.blocks import CACHED_VALUES
from evojax_nn.model.model import as_predictions
from evojax_nn.network.architecture import Architecture
from evojax_nn.network.blocks import Rows
from evojax_nn.network.custom_loss import CustomLoss, InspectedLoss
from evojax_nn.network.host import HOST
from evojax_nn.network.network import Network
from evojax_nn.network.objective import NetworkObjective
from evojax_nn.network.probability import all_classes
from evojax_nn.network.slopes import VALUE, SlopeObjective, SlopeRows
from evojax_nn.network.structure import connect
from evojax_nn.problem.options import Options


@dataclass(frozen=True)
class Problem:
    """`error_scale` times the objective's errors are the errors in the user's units."""

    data: Dataset
    validation: Dataset | None
    options: Options
    schema: Schema
    objective: NetworkObjective
    error_scale: np.ndarray
    tolerance: np.ndarray | None
    input_varies: np.ndarray
    output_learns: np.ndarray

    def objective_for(
        self, architecture: Architecture, switches: np.ndarray | None = None
    ) -> NetworkObjective:
        """The objective of another network on this table. `switches` picks a smaller one inside it."""
        allowed = allowed_weights(architecture, self.input_varies, self.output_learns)
        if switches is not None and not switches.all():
            allowed = connect(architecture, allowed & switches)
        return replace(self.objective, architecture=architecture, allowed=allowed)

    def on(self, rows: Rows) -> "Problem":
        """A problem whose objective has other scaled rows. It keeps the scaling, so weights carry over."""
        total, dtype = max(rows.weights.sum(), np.finfo(float).tiny), self.options.dtype
        table = Rows(
            *(np.ascontiguousarray(each, dtype) for each in rows._replace(weights=rows.weights / total))
        )
        return replace(
            self, objective=replace(self.objective, rows=table, n_rows=np.array(len(rows.weights), dtype))
        )

    def with_slopes(self, slopes: SlopeRows, are_bounds: bool = False) -> "Problem":
        """A problem whose objective has these rows too. Their weights are beside a total of 1 for its own."""
        own = self.objective.rows
        both = zip((*own, np.full(len(own.weights), VALUE, np.int32)), slopes, strict=True)
        rows = SlopeRows(*(np.concatenate(pair, axis=-1, dtype=pair[0].dtype) for pair in both))
        fields: dict[str, Any] = vars(self.objective) | {"rows": rows, "slopes_are_bounds": are_bounds}
        return replace(self, objective=SlopeObjective(**fields))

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
            self.error_scale * float(self.objective.baseline) * self.resolution**2
            if self.objective.is_least_squares
            else None
        )

    def described(self, call: str, stages: Sequence[Method] = (), **options: Any) -> dict[str, str]:
        """A call on this problem, by the names that users know. A checkpoint must agree with all of it."""
        objective, held = self.objective, self.validation
        described = {
            "call": call,
            **fingerprints(self.data),
            "validation": fingerprint.of_arrays(held.inputs.values, held.targets.values) if held else None,
            "activation": objective.architecture.activation,
            "output": objective.architecture.output,
            "scale": self.options.scale,
            "dtype": self.options.dtype.name,
            "init": self.options.start_range or "nguyen-widrow",
            "tolerance": None if self.tolerance is None else self.tolerance.tolist(),
            "loss": objective.criterion.fingerprint,
            "stages": ", ".join(method.name for method in stages) or "the default",
        }
        for position, method in enumerate(stages):
            described |= {f"stage {position}'s {name}": value for name, value in method.described().items()}
        return {name: str(value) for name, value in (described | options).items()}

    def errors(self, architecture: Architecture, weights: np.ndarray, data: Dataset) -> np.ndarray:
        """For each row of `weights`, each output's mean squared error in its units, or the one loss."""
        criterion, size = self.objective.criterion, CACHED_VALUES // (len(data) * max(architecture.sizes))
        if size < 2 or len(weights) == 1 or isinstance(criterion, CustomLoss):
            networks = (Network(architecture, each.astype(float), each != 0) for each in weights)
            return np.array([self.errors_of(network, data) for network in networks])
        # Many networks at once, since a model for each would cost more than a tiny run's training.
        inputs, blocks = self.schema.input_scaling.apply(data.inputs.values), []
        for first in range(0, len(weights), size):
            outputs = HOST.forward(architecture, weights[first : first + size].astype(float), inputs)[-1]
            predictions = as_predictions(self.schema, outputs.swapaxes(0, 1).reshape(outputs.shape[1], -1))
            errors = self.row_errors(predictions, np.tile(data.targets.values, (len(outputs), 1)))
            blocks.append(data.weights @ errors.reshape(len(outputs), len(data), -1))
        return np.concatenate(blocks)

    def errors_of(self, network: Network, data: Dataset) -> np.ndarray:
        """The same for one network."""
        predictions = Model((network,), self.schema).predict_rows(data.inputs.values)
        if isinstance(self.objective.criterion, CustomLoss):
            return np.array([custom_value(self.objective.criterion.inspected, predictions, data)])
        return data.weights @ self.row_errors(predictions, data.targets.values)

    def row_errors(self, predictions: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Rows by parts: each output's squared error, or the cross-entropy."""
        if self.schema.classes is None:
            return np.square(predictions - targets)
        chances = (predictions * all_classes(targets.T, 1).T).sum(axis=1, keepdims=True)
        return -np.log(np.maximum(chances, np.finfo(float).tiny))


def fingerprints(data: Dataset) -> dict[str, str]:
    columns = {"X": data.inputs.values, "y": data.targets.values, "sample_weight": data.weights}
    return {name: fingerprint.of_arrays(values) for name, values in columns.items()}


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
        values = np.asarray(loss.values(jnp.asarray(predictions), jnp.asarray(data.targets.values)))
    return float(data.weights @ values.reshape(len(data), -1).mean(axis=1) if loss.is_per_row else values)

"""From checked data and options to a `Problem`: scaling, masks and the cast to the device's type."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from evojax_nn.data.dataset import Dataset
from evojax_nn.data.scaling import Columns, Scaling
from evojax_nn.data.schema import Schema
from evojax_nn.data.splits import Split
from evojax_nn.model import Model
from evojax_nn.network.architecture import Architecture
from evojax_nn.network.blocks import Rows
from evojax_nn.network.cross_entropy import CrossEntropy
from evojax_nn.network.custom_loss import CustomLoss, InspectedLoss, inspect_loss
from evojax_nn.network.custom_residuals import CustomResiduals, Squared, has_row_slopes
from evojax_nn.network.objective import NetworkObjective
from evojax_nn.network.probability import all_classes
from evojax_nn.network.squared_error import SquaredError
from evojax_nn.problem.options import Options, as_tolerance
from evojax_nn.problem.problem import Problem, allowed_weights, custom_value

# The device aims a little below the tolerance, so that the float64 error meets it despite rounding.
TOLERANCE_MARGIN = 1e-3
# A custom loss must be able to fall by this factor before it underflows.
SMALLEST_LOSS = 1e6


def build_problem(
    data: Dataset,
    validation: Dataset | None,
    architecture: Architecture,
    options: Options,
    start: Model | None = None,
    logged: np.ndarray | None = None,
) -> Problem:
    """Scale the data and build the objective. A `start` model keeps its own scaling.

    `logged` says, for each of the network's inputs and then each target, whether to take its logarithm.
    """
    dtype, scale, loss = options.dtype, options.scale, options.loss
    inputs, targets = Columns(data.inputs.values), Columns(data.targets.values)
    if start:
        schema, (first,) = start.schema.widened(inputs), start.networks
    else:
        schema = _fit_schema(data, inputs, targets, architecture.output, scale, logged)
    scaling = schema.target_scaling
    sizes = np.concatenate([targets.span, scaling.spread])
    if sizes.min() < 1e-150 or sizes.max() > 1e150:
        raise ValueError("To be squared in float64, y must range over 1e-150 to 1e150. Change its units.")
    # Unscaled or under a custom loss, the best output for a constant target need not be the network's zero.
    is_centred = scale and loss is None and start is None and schema.classes is None
    learns = targets.varies if is_centred else np.ones_like(targets.varies)
    allowed = allowed_weights(architecture, inputs.varies, learns)
    if start and first.architecture == architecture:
        allowed |= first.active

    criterion: SquaredError | CrossEntropy | CustomLoss
    if schema.classes is not None:
        if loss is not None or architecture.output != "linear":
            raise ValueError("Classes are fitted by cross-entropy. Leave loss, residuals and output out.")
        shares = all_classes(targets.values @ data.weights, 1)
        criterion, error_scale = CrossEntropy(), np.ones(1)
        baseline = float(-shares @ np.log(np.where(shares > 0, shares, 1))) or 1.0
    elif loss is None:
        # An error in a logarithm costs most at the highest target, so a tolerance is converted there.
        criterion, error_scale = SquaredError(), np.square(scaling.slopes(targets.high[None])[0])
        values = scaling.transformed(data.targets.values)
        baseline = (
            float(np.mean(data.weights @ np.square((values - data.weights @ values) / scaling.spread))) or 1.0
        )
    else:
        axes = 1 if schema.target_coding.is_vector else 2
        inspected, *_ = [
            inspect_loss(loss, part.targets.values.shape[:axes], dtype) for part in (data, validation) if part
        ]
        error_scale, baseline = np.array([_custom_unit(inspected, data)]), 1.0
        if error_scale[0] < SMALLEST_LOSS * np.finfo(dtype).tiny:
            raise ValueError(f"The loss is too small for {dtype}. Change the units, or pass dtype='float64'.")
        targets_as_given = data.targets.values if axes == 2 else data.targets.values[:, 0]
        is_residual = isinstance(loss, Squared) and has_row_slopes(loss, targets_as_given)
        criterion = (CustomResiduals if is_residual else CustomLoss)(
            inspected, *(cast(a, dtype) for a in (scaling.centre, scaling.spread, error_scale[0]))
        )
        criterion = replace(criterion, logged=tuple(dict(scaling.floors)))

    def as_rows(part: Dataset) -> Rows:
        goal = scaling.apply(part.targets.values) if loss is None else part.targets.values.T
        return Rows(
            *(cast(a, dtype) for a in (schema.input_scaling.apply(part.inputs.values), goal, part.weights))
        )

    tolerance = as_tolerance(options.tolerance, len(error_scale), lowest=0 if loss is None else -np.inf)
    objective = NetworkObjective(
        architecture=architecture,
        criterion=criterion,
        rows=as_rows(data),
        validation=None if validation is None else as_rows(validation),
        allowed=allowed,
        n_rows=cast(len(data), dtype),
        baseline=cast(baseline, dtype),
        tolerance=None if tolerance is None else device_tolerance(tolerance / error_scale, dtype),
        start_range=None if options.start_range is None else cast(options.start_range, dtype),
    )
    return Problem(
        data, validation, options, schema, objective, error_scale, tolerance, inputs.varies, learns
    )


def build_fold_problems(
    splits: Sequence[Split], architecture: Architecture, options: Options
) -> list[Problem]:
    """A problem for each split. Its objective never sees the validation rows."""
    problems = [
        replace(build_problem(own, None, architecture, options), validation=held) for own, held in splits
    ]
    if not isinstance(first := problems[0].objective.criterion, CustomLoss):
        return problems
    if not first.inspected.is_per_row:
        raise ValueError("With folds, the loss must return a value for each row, not their mean.")

    def sharing_the_loss(objective: NetworkObjective) -> NetworkObjective:
        """Each fold traced the loss on its own number of rows, and would otherwise get its own program."""
        criterion = jax.tree.unflatten(jax.tree.structure(first), jax.tree.leaves(objective.criterion))
        return replace(objective, criterion=criterion)

    return [replace(problem, objective=sharing_the_loss(problem.objective)) for problem in problems]


def _fit_schema(
    data: Dataset, inputs: Columns, targets: Columns, output: str, scale: bool, logged: np.ndarray | None
) -> Schema:
    of_inputs, of_targets = (None, None) if logged is None else np.split(logged, [len(inputs.values)])
    if not scale and output == "logistic" and not 0 <= targets.values.min() <= targets.values.max() <= 1:
        raise ValueError("A logistic output cannot reach targets outside 0 to 1. Leave scale=True.")
    if not scale or data.targets.coding.has_levels:
        target_scaling = Scaling.identity(len(targets.values))
    elif output == "logistic":
        target_scaling = Scaling.into_unit_interval(targets)
    else:
        target_scaling = Scaling.standard(targets, data.weights, of_targets)
    input_scaling = (
        Scaling.standard(inputs, data.weights, of_inputs) if scale else Scaling.identity(len(inputs.values))
    )
    return Schema(
        data.inputs.coding,
        data.targets.coding,
        input_scaling,
        target_scaling,
        np.array([inputs.low, inputs.high]),
    )


def _custom_unit(loss: InspectedLoss, data: Dataset) -> float:
    """The loss of a constant prediction."""
    targets = data.targets.values
    constants = [np.broadcast_to(data.weights @ targets, targets.shape)]
    if isinstance(loss.function, Squared):  # Under a relative or a robust error, the mean is a poor constant.
        constants += [
            np.broadcast_to(each, targets.shape) for each in np.quantile(targets, [0, 0.5, 1], axis=0)
        ]
    sizes = (abs(custom_value(loss, constant, data)) for constant in constants)
    return min((size for size in sizes if 0 < size < np.inf), default=1.0)


def device_tolerance(scaled: np.ndarray, dtype: np.dtype) -> np.ndarray:
    aim = scaled * (1 - TOLERANCE_MARGIN * np.sign(scaled))
    return aim.clip(np.finfo(dtype).min, np.finfo(dtype).max).astype(dtype)


def cast(values: Any, dtype: np.dtype) -> np.ndarray:
    try:
        with np.errstate(over="raise"):
            return np.asarray(values, dtype, order="C")
    except FloatingPointError:
        raise ValueError(f"The data or its loss is too large for {dtype}. Pass dtype='float64'.") from None

"""Checks of the arguments that only `fit` has."""

from numbers import Real
from typing import Any

import numpy as np

from evojax_nn.core.settings import DIRECTIONS, MAX_COUNT, Number
from evojax_nn.data.coding import by_column, is_sequence
from evojax_nn.data.dataset import Dataset
from evojax_nn.data.frames import unpack
from evojax_nn.fitting.gradients import as_labelled
from evojax_nn.fitting.logarithms import named_logarithms
from evojax_nn.fitting.recipes import Limits
from evojax_nn.model import Model
from evojax_nn.network.architecture import Architecture
from evojax_nn.problem.options import as_tolerance, check_positions

MAX_COLUMNS, MAX_OUTPUTS = 20_000, 200
_MAX_HIDDEN = Number(0, 4096, "None or a whole number from 0 to 4,096", whole=True, optional=True)


def linear_architecture(data: Dataset, start: Model | None) -> Architecture:
    sizes = data.inputs.n_columns, data.targets.n_columns
    if sizes[0] > MAX_COLUMNS or sizes[1] > MAX_OUTPUTS:
        raise ValueError(
            f"fit is limited to {MAX_COLUMNS:,} inputs and {MAX_OUTPUTS} outputs, and this table has "
            f"{sizes[0]:,} and {sizes[1]:,}. Use fewer, or `train` with CG."
        )
    if len(data) < 2:
        raise ValueError("fit needs at least 2 rows, to hold one out. X has 1 sample.")
    if start and start.networks[0].architecture.output != "linear":
        raise ValueError("fit needs a start with a linear output. Go on from this one with `train`.")
    return start.networks[0].architecture.with_hidden(()) if start else Architecture(sizes)


def checked_limits(
    data: Dataset, max_hidden: Any, max_weights: Any, tolerance: Any, max_error: Any
) -> Limits:
    has_classes, n_outputs = data.targets.coding.has_levels, data.targets.n_columns
    if has_classes and max_error is not None:
        raise ValueError("max_error is for numeric targets. For classes, tolerance limits the log loss.")
    fewest = Number(
        n_outputs, MAX_COUNT, f"None or a whole number of at least {n_outputs}", whole=True, optional=True
    )
    return Limits(
        _MAX_HIDDEN.checked("max_hidden", max_hidden),
        fewest.checked("max_weights", max_weights),
        as_tolerance(tolerance, 1 if has_classes else n_outputs, 0),
        as_tolerance(max_error, n_outputs, 0, "max_error"),
    )


def checked_signs(monotone: Any, data: Dataset) -> np.ndarray | None:
    """The sign that each slope must have, or 0, as outputs by the network's inputs."""
    coding, n_outputs = data.inputs.coding, data.targets.n_columns
    names, signs = coding.input_names, np.zeros((n_outputs, len(coding.levels)))
    for column, own in by_column("monotone", monotone, names, "inputs").items():
        if data.targets.coding.has_levels:
            raise ValueError("monotone is for numeric targets, and y holds classes.")
        if coding.levels[column] is not None:
            raise ValueError(f"monotone names {names[column]!r}, which holds categories and has no slope.")
        given = own
        if hasattr(own, "items"):
            by_target = by_column("monotone", own, data.targets.coding.target_names, "targets")
            own = [by_target.get(target, 0) for target in range(n_outputs)]
        values = list(own) if is_sequence(own) else [own]
        if len(values) not in (1, n_outputs) or None in (values := list(map(_sign, values))):
            each_target = f", or a list of {n_outputs} of those" * (n_outputs > 1)
            raise ValueError(
                f"monotone must give {names[column]!r} 1 to rise, -1 to fall or 0{each_target}, "
                f'not {given!r}. You may also write "rising", "falling" or "free".'
            )
        signs[:, column] = values
    return signs[:, coding.sources] if signs.any() else None


def _sign(value: Any) -> Any:
    if isinstance(value, str):
        return DIRECTIONS.get(value)
    return value if isinstance(value, Real) and not isinstance(value, bool) and value in (-1, 0, 1) else None


def check_column_orders(
    X: Any, y: Any, data: Dataset, monotone: Any, gradients: Any, tolerance: Any, max_error: Any
) -> None:
    """For a fit with a start."""
    directions = dict(monotone) if hasattr(monotone, "items") else {}
    has_bare_gradients = gradients is not None and unpack(as_labelled(gradients), "gradients")[0] is None
    counts_inputs = _counts_columns(directions, data.inputs.coding.input_names)
    check_positions(X, "X", data.inputs.coding, monotone=counts_inputs, gradients=has_bare_gradients)
    lists = {"tolerance": [tolerance], "max_error": [max_error], "monotone": directions.values()}
    counts_targets = {
        name: any(
            _counts_columns(each, data.targets.coding.target_names * (name == "monotone")) for each in values
        )
        for name, values in lists.items()
    }
    check_positions(y, "y", data.targets.coding, **counts_targets, gradients=has_bare_gradients)


def _counts_columns(given: Any, names: list[str]) -> bool:
    """Whether it has a value for each of several columns, and does not give them by those names."""
    if hasattr(given, "items"):
        return any(str(key) not in names for key, _ in given.items())
    return is_sequence(given) and len(given) > 1


def fixed_logarithms(data: Dataset, log: Any, start: Model | None) -> np.ndarray | None:
    """The logarithms that the user or the start has decided on. None leaves them to the data."""
    named = named_logarithms(log, data)
    if start is None:
        return named
    if named is not None:
        raise ValueError("A start keeps its own logarithms. Leave log out.")
    # A logged input may have gone below its floor, where the start has no plain logarithm.
    inputs = start.schema.input_scaling.logged & (data.inputs.values.min(axis=0) > 0)
    start.schema.target_scaling.apply(data.targets.values)  # This refuses a target that has no logarithm.
    return np.concatenate([inputs, start.schema.target_scaling.logged])

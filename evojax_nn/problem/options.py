"""Checks of the options that the recipes share."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from evojax_nn.core.backend import Backend
from evojax_nn.core.method import Method, as_methods
from evojax_nn.core.settings import POSITIVE, Number, as_dtype, as_flag
from evojax_nn.data.coding import Coding, listed
from evojax_nn.data.dataset import Dataset
from evojax_nn.data.frames import unpack
from evojax_nn.data.table import as_table, as_targets
from evojax_nn.model import Model
from evojax_nn.network.architecture import Architecture
from evojax_nn.network.custom_loss import LossFunction
from evojax_nn.network.custom_residuals import Squared
from evojax_nn.network.objective import NetworkObjective

MAX_WEIGHTS = 10_000_000
MAX_LAYERS = 100

_NODES = Number(
    1, MAX_WEIGHTS, f"a whole number of nodes from 1 to {MAX_WEIGHTS:,}, or one a layer", whole=True
)
SEED = Number(0, 2**32 - 1, f"a whole number from 0 to {2**32 - 1:,}", whole=True)


@dataclass(frozen=True)
class Options:
    """How a problem is posed. `train` describes each."""

    dtype: np.dtype
    scale: bool
    loss: LossFunction | None
    tolerance: Any
    start_range: float | None

    @classmethod
    def checked(
        cls, dtype: Any, scale: Any, loss: Any, tolerance: Any, init: Any, residuals: Any = None
    ) -> "Options":
        for name, given in (("loss", loss), ("residuals", residuals)):
            if not (given is None or callable(given)):
                raise ValueError(
                    f"{name} must be a function of (predictions, targets), or None, not {given!r}."
                )
        if residuals is not None:
            if loss is not None:
                raise ValueError(
                    "Pass loss or residuals, not both. With residuals, the loss is their mean square."
                )
            loss = Squared(residuals)
        return cls(_as_dtype(dtype), as_flag("scale", scale), loss, tolerance, _as_start_range(init))


def checked_data(X: Any, y: Any, task: Any, sample_weight: Any, groups: Any, start: Any) -> Dataset:
    """The user's table. With a model to start from, it must have that model's columns."""
    if start is None:
        return Dataset.checked(as_table(X, "X"), as_targets(y, task), sample_weight, groups)
    if not isinstance(start, Model):
        raise ValueError(f"start must be a Model, such as run.model, not a {type(start).__name__}.")
    if len(start.networks) > 1:
        raise ValueError("start must be one network, such as result.model, not an ensemble.")
    if task not in (None, own_task := "regression" if start.classes is None else "classification"):
        raise ValueError(f"task is {task!r}, but the start model has {own_task!r}. Leave task out.")
    return Dataset.checked(start.schema.inputs(X), start.schema.targets(y), sample_weight, groups)


def check_positions(given: Any, label: str, coding: Coding, **is_positional: bool) -> None:
    """A start puts named columns into its own order, so an argument that counts columns could mean either."""
    for argument in (name for name, counts in is_positional.items() if counts):
        if coding.names and (names := unpack(given, label)[0]) and names[: len(coding.names)] != coding.names:
            raise ValueError(
                f"{argument} refers to columns by their position, but {label} has them in another order than "
                f"the start. Put them in the order {listed(list(coding.names))}."
            )


def as_hidden(hidden: Any) -> tuple[int, ...]:
    layers = hidden if isinstance(hidden, list | tuple) or getattr(hidden, "ndim", 0) == 1 else [hidden]
    if not 1 <= len(layers) <= MAX_LAYERS:
        raise ValueError(f"hidden must have from 1 to {MAX_LAYERS} layers, not {len(layers)}.")
    return tuple(_NODES.checked("hidden", nodes) for nodes in layers)


def as_architecture(data: Dataset, hidden: Any, activation: str, output: str) -> Architecture:
    architecture = Architecture(
        (data.inputs.n_columns, *as_hidden(hidden), data.targets.n_columns), activation, output
    )
    if architecture.n_weights > MAX_WEIGHTS:
        raise ValueError(
            f"Networks are limited to {MAX_WEIGHTS:,} weights, and this has {architecture.n_weights:,}. "
            "Use fewer nodes."
        )
    return architecture


def as_stages(stages: Any, objective: NetworkObjective) -> tuple[Method, ...]:
    """Methods that can all work on `objective`."""
    for method in (methods := as_methods(stages)):
        method.check(objective)
    return methods


def _as_dtype(dtype: Any) -> np.dtype:
    if as_dtype(dtype) == np.float64 and not Backend.current().has_float64:
        raise ValueError("A TPU has no float64. Use dtype='float32'.")
    return as_dtype(dtype)


def _as_start_range(init: Any) -> float | None:
    if isinstance(init, str) and init == "nguyen-widrow":
        return None
    return POSITIVE.checked("init, unless it is 'nguyen-widrow',", init)


def as_tolerance(tolerance: Any, n_parts: int, lowest: float, name: str = "tolerance") -> np.ndarray | None:
    if tolerance is None:
        return None
    try:
        values = np.broadcast_to(np.asarray(tolerance, dtype=float), n_parts)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be one number, or a list of {n_parts}, not {tolerance!r}.") from None
    if not (values >= lowest).all():
        raise ValueError(f"{name} must be at least {lowest}, not {tolerance!r}.")
    return values

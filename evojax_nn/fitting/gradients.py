"""The derivatives that a user gives to `fit`, as further rows of its tables."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from evojax_nn.data.coding import listed
from evojax_nn.data.dataset import Dataset, check_order
from evojax_nn.data.frames import unpack
from evojax_nn.data.schema import Schema
from evojax_nn.model import Model
from evojax_nn.network.slopes import SlopeRows

# A slope's row repeats its inputs. This bounds the size of all those copies.
MOST_CELLS = 2**22
# The given slopes by an input disagree with a model that misses them by this share of their size.
MISMATCH, CHECKED_ROWS = 0.5, 2000


def checked_gradients(gradients: Any, data: Dataset, X: Any) -> np.ndarray:
    """For the rows that `data` has kept of `X`: rows by outputs by the network's inputs."""
    inputs, targets, n_rows = data.inputs.coding, data.targets.coding, len(X)
    if targets.has_levels:
        raise ValueError("gradients is for numeric targets, and y holds classes.")
    if hasattr(X, "iloc") and hasattr(gradients, "iloc"):
        check_order(X.index, gradients.index, "gradients")
    names, values = unpack(as_labelled(gradients), "gradients")
    if names and inputs.names and not (getattr(gradients, "ndim", 2) == 1 == len(inputs.names)):
        if unknown := [name for name in names if name not in inputs.names]:
            raise ValueError(f"gradients has the columns {listed(unknown)}, which X does not have.")
        values = np.asarray(values)[:, [names.index(each) if each in names else 0 for each in inputs.names]]
        values = np.where(np.isin(inputs.names, names), values, np.nan)
    try:
        values = np.asarray(values, float)
    except (TypeError, ValueError):
        raise ValueError(
            "gradients must be an array or a frame of numbers, with NaN where unknown."
        ) from None
    shape = n_rows, len(targets.levels), len(inputs.levels)
    # An axis of length 1 may be left out.
    if values.shape[:1] != (n_rows,) or [n for n in values.shape if n > 1] != [n for n in shape if n > 1]:
        wanted = shape[::2] if shape[1] == 1 else shape
        raise ValueError(
            f"gradients must have the shape {wanted}, like `model.gradient(X)`, not {values.shape}."
        )
    values = values.reshape(shape)
    if np.isnan(values).all():
        raise ValueError("gradients holds no known slope, since all of its values are NaN or empty.")
    if np.isinf(values).any():
        row = np.argwhere(np.isinf(values))[0, 0]
        raise ValueError(f"gradients has an infinite value in row {row} (counted from 0). Put NaN there.")
    for column, levels in enumerate(inputs.levels):
        if levels is not None and not np.isnan(values[..., column]).all():
            raise ValueError(f"{inputs.name(column)!r} holds categories, so its gradients must be NaN.")
    return values[data.rows][..., inputs.sources]


def as_labelled(gradients: Any) -> Any:
    """A pandas column with a name, as a frame."""
    is_named = hasattr(gradients, "iloc") and gradients.ndim == 1 and gradients.name
    return gradients.to_frame() if is_named else gradients


def n_slopes(data: Dataset, most: int) -> int:
    """How many rows of slopes a table of all the data gets."""
    if data.gradients is None:
        return 0
    known = int(np.count_nonzero(~np.isnan(data.gradients).all(axis=1)))
    return min(known, most, MOST_CELLS // data.inputs.n_columns)


def slope_rows(data: Dataset, schema: Schema, most: int) -> SlopeRows:
    """The first `most` known slopes, in the network's units."""
    assert data.gradients is not None
    # The network cannot use an input that has one value, whatever its slope is.
    is_known = ~np.isnan(data.gradients).all(axis=1) & (np.ptp(data.inputs.values, axis=0) > 0)
    rows, by = (each[:most] for each in np.nonzero(is_known))
    inputs = data.inputs.values[rows]
    slopes = data.gradients[rows, :, by] / schema.target_scaling.slopes(data.targets.values[rows])
    slopes *= schema.input_scaling.slopes(inputs)[np.arange(len(rows)), by, None]
    # A typical gradient counts as much as a typical value, however wavy the function is.
    squared_length = np.nansum(np.square(slopes)) / max(len(np.unique(rows)), 1) / slopes.shape[1]
    weights = data.weights[rows] / max(squared_length, 1)
    return SlopeRows(schema.input_scaling.apply(inputs), slopes.T, weights, by.astype(np.int32))


def gradient_notes(model: Model, data: Dataset) -> Iterator[str]:
    """Slopes in the wrong units, or of the wrong sign, cannot be fitted together with the values."""
    if data.gradients is None:
        return
    rows = slice(None, None, len(data) // CHECKED_ROWS + 1)
    given, spans = data.gradients[rows], np.ptp(data.inputs.values, axis=0)
    misses, sizes = (
        np.nansum(np.square(each * spans), axis=0)
        for each in (model.gradient_of_rows(data.inputs.values[rows]) - given, given)
    )
    # An input with little effect beside the others is not worth a note.
    is_wrong = (misses > MISMATCH**2 * sizes) & (misses > 0.01 * sizes.sum(axis=1, keepdims=True))
    if is_wrong.any():
        coding = data.inputs.coding
        names = listed([coding.name(source) for source in coding.sources[is_wrong.any(axis=0)]])
        yield (
            f"The model's slopes by {names} are far from the given gradients. Check that those have the "
            "right sign and are in the units of the table, or fit without them."
        )

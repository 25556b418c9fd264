"""Predictions against the truth. Given a `Fit`, they are those for rows that were held out."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from evojax_nn.fitting.result import Fit
from evojax_nn.model import Model
from evojax_nn.network.probability import all_classes
from evojax_nn.plots.canvas import drawing, largest, model_of, name_x_ticks, plain, position, some_rows

MAX_CLASSES = 12


def predicted(source: Model | Fit, X: Any, y: Any, *, output: int | str = 0, ax: Axes | None = None) -> Axes:
    """Predicted against actual values, for up to 2,000 rows.

    Args:
        source: A model. Or a fit, with the table that it was given, for its held-out predictions.
        X: The inputs.
        y: The targets.
        output: Which target, by name or index.
        ax: Where to draw.
    """
    name, actual, predictions = _one_output(source, X, y, output)
    with drawing(ax) as ax:
        _scatter(ax, actual, predictions)
        ends = [min(actual.min(), predictions.min()), max(actual.max(), predictions.max())]
        ax.plot(ends, ends, color="black", linewidth=0.8)
        ax.set(xlabel=f"actual {name}", ylabel="predicted")
    return ax


def residuals(source: Model | Fit, X: Any, y: Any, *, output: int | str = 0, ax: Axes | None = None) -> Axes:
    """Actual minus predicted values, against the predictions. The arguments are those of `predicted`."""
    name, actual, predictions = _one_output(source, X, y, output)
    with drawing(ax) as ax:
        _scatter(ax, predictions, actual - predictions)
        ax.axhline(0, color="black", linewidth=0.8)
        ax.set(xlabel=f"predicted {name}", ylabel="actual - predicted")
    return ax


def confusion(source: Model | Fit, X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """How often each class is taken for each, for the 12 commonest. Its arguments are as for `predicted`."""
    model, targets, chances = _outcomes(source, X, y)
    if (classes := model.schema.classes) is None:
        raise ValueError("This model predicts numbers. Use `predicted` or `residuals`.")
    counts = np.zeros((len(classes), len(classes)), int)
    np.add.at(counts, (all_classes(targets.T, 1).argmax(axis=0), chances.argmax(axis=1)), 1)
    shown = largest(counts.sum(axis=1), MAX_CLASSES)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    block, labels = np.ix_(shown, shown), [plain(classes[index]) for index in shown]
    with drawing(ax) as ax:
        # The darkest blues are left out, so that black figures can be read on every cell.
        ax.imshow(shares[block], cmap="Blues", vmin=0, vmax=1.7, aspect="auto", interpolation="none")
        for (row, column), count in np.ndenumerate(counts[block]):
            ax.text(column, row, f"{count:,}", ha="center", va="center", fontsize="small")
        name_x_ticks(ax, labels)
        ax.set_yticks(range(len(shown)), labels, fontsize="small")
        part = f" ({len(shown)} of {len(classes)} classes)" if len(shown) < len(classes) else ""
        ax.set(xlabel=f"predicted{part}", ylabel="actual", title=f"{counts.trace() / counts.sum():.1%} right")
    return ax


def _outcomes(source: Model | Fit, X: Any, y: Any) -> tuple[Model, np.ndarray, np.ndarray]:
    """The model, and the targets and predictions as matrices."""
    model = model_of(source)
    targets = model.schema.targets(y).values
    if not 0 < len(targets) == len(X):
        raise ValueError(
            f"X and y must have the same rows, at least 1. They have {len(X)} and {len(targets)}."
        )
    if not isinstance(source, Fit):
        return model, targets, model.predict_rows(model.schema.inputs(X).values)
    rows, predictions = source.held_out
    if not len(rows):
        raise ValueError("A stored estimator keeps no held-out rows. Pass its `model_` and other rows.")
    if rows.max() >= len(targets) or not np.allclose(targets[rows], source.held_out_targets, atol=0):
        raise ValueError("X and y must be the table that `fit` was given. For other rows, pass its `model`.")
    return model, targets[rows], predictions.reshape(len(rows), -1)


def _one_output(source: Model | Fit, X: Any, y: Any, output: int | str) -> tuple[str, np.ndarray, np.ndarray]:
    model, targets, predictions = _outcomes(source, X, y)
    if model.classes is not None:
        raise ValueError("This model predicts classes. Use `confusion`.")
    column, rows = position(output, model.schema.target_names, "output"), some_rows(len(targets))
    return plain(model.schema.target_names[column]), targets[rows, column], predictions[rows, column]


def _scatter(ax: Axes, x: np.ndarray, y: np.ndarray) -> None:
    ax.scatter(x, y, s=12, alpha=0.7 if len(x) < 500 else 0.3, linewidths=0, rasterized=True)
    ax.ticklabel_format(scilimits=(-2, 5))  # Longer labels run into each other.

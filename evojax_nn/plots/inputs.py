"""Which inputs matter, and how."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from evojax_nn.data.coding import Coding, Levels
from evojax_nn.fitting.result import Fit
from evojax_nn.model import Model
from evojax_nn.network.probability import all_classes
from evojax_nn.plots.canvas import drawing, largest, model_of, name_x_ticks, plain, position, some_rows

MAX_BARS, MAX_CURVES, GRID = 15, 6, 200


def importance(result: Fit, *, ax: Axes | None = None) -> Axes:
    """The shares of the 15 inputs that matter most."""
    names, shares = zip(*list(result.importance.items())[:MAX_BARS], strict=True)
    with drawing(ax) as ax:
        bars = ax.barh(range(len(names)), shares)
        ax.bar_label(
            bars, [f"{share:.1%}" if share else "unused" for share in shares], padding=3, size="small"
        )
        ax.set_yticks(range(len(names)), list(map(plain, names)), fontsize="small")
        ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=None))
        part = f" ({len(names)} of {len(result.importance)} inputs)" * (len(names) < len(result.importance))
        ax.set(xlabel=f"importance{part}", xlim=(0, 1.2 * shares[0] or 1), ylim=(len(names) - 0.5, -0.5))
    return ax


def effect(
    model: Model,
    X: Any,
    column: int | str,
    *,
    output: int | str = 0,
    level: float = 0.9,
    ax: Axes | None = None,
) -> Axes:
    """The prediction as one input varies, with the others at their median or commonest category.

    Args:
        model: If it is from `fit`, its interval is drawn. A classifier shows the 6 classes that vary most.
        X: Rows that give the input's range and the others' values. Ticks along the bottom mark them.
        column: Which input, by name or index.
        output: Which target, by name or index.
        level: The share of new targets that the interval should hold.
        ax: Where to draw.
    """
    model = model_of(model)
    schema, coding = model.schema, model.schema.input_coding
    column = position(column, schema.input_names, "input")
    output = position(output, schema.target_names, "output")
    values = schema.inputs(X).values
    if not len(values):
        raise ValueError("X has no rows. At least 1 is needed.")
    levels, own = coding.levels[column], values[:, coding.sources == column]
    if levels is None:
        grid = places = np.linspace(own.min(), own.max(), GRID)
    else:
        grid = np.array(levels, object)[largest(_counts(own, levels), MAX_BARS)]
        places = np.arange(len(grid))
    rows = np.tile(_typical_row(values, coding), (len(grid), 1))
    rows[:, column] = grid
    with drawing(ax) as ax:
        if model.classes is None:
            _predictions(ax, model, rows, places, output, level)
        else:
            _probabilities(ax, model, rows, places)
        if levels is None:
            marks = own[some_rows(len(own), 200), 0]
            ax.vlines(marks, 0, 0.025, color="black", linewidth=0.4, transform=ax.get_xaxis_transform())
        else:
            name_x_ticks(ax, list(map(plain, grid)))
            ax.set_xlim(-0.5, len(places) - 0.5)
        ax.set_xlabel(plain(schema.input_names[column]))
    return ax


def _predictions(
    ax: Axes, model: Model, rows: np.ndarray, places: np.ndarray, output: int, level: float
) -> None:
    """Whole `places` stand for categories, which no line may join."""
    are_categories = places.dtype == int
    bounds = model.predict_interval(rows, level) if model.calibration else ()
    centre, *ends = (each.reshape(len(rows), -1)[:, output] for each in (model.predict(rows), *bounds))
    ax.plot(places, centre, "C0o" if are_categories else "C0-")
    if ends and are_categories:
        ax.vlines(places, ends[0], ends[1], color="C0", alpha=0.2, linewidth=8)
    elif ends:
        ax.fill_between(places, ends[0], ends[1], color="C0", alpha=0.2, linewidth=0)
    ax.set_ylabel(plain(model.schema.target_names[output]))


def _probabilities(ax: Axes, model: Model, rows: np.ndarray, places: np.ndarray) -> None:
    chances, classes = model.predict_proba(rows), model.schema.classes or ()
    shown = largest(np.ptp(chances, axis=0), MAX_CURVES)
    if places.dtype == int:  # Side by side, since many probabilities are equally near 0 or 1.
        lines = ax.plot(places[:, None] + np.linspace(-0.2, 0.2, len(shown)), chances[:, shown], "o")
    else:
        lines = ax.plot(places, chances[:, shown])
    labels = [plain(classes[index]) for index in shown]
    above: dict[str, Any] = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderpad": 0, "frameon": False}
    ax.legend(lines, labels, ncols=3 if max(map(len, labels)) < 8 else 1, fontsize="small", **above)
    ax.set(ylabel="probability", ylim=(-0.05, 1.05))


def _typical_row(values: np.ndarray, coding: Coding) -> np.ndarray:
    row = np.empty(len(coding.levels), object)
    for column, levels in enumerate(coding.levels):
        own = values[:, coding.sources == column]
        row[column] = np.median(own) if levels is None else levels[_counts(own, levels).argmax()]
    return row


def _counts(indicators: np.ndarray, levels: Levels) -> np.ndarray:
    """The rows of each level."""
    return all_classes(indicators.sum(axis=0), len(indicators))[-len(levels) :]

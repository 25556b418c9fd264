"""How a model was found: a run's steps, a fit's sizes and a sweep's settings."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from evojax_nn.fitting.result import Fit
from evojax_nn.network.architecture import spelled
from evojax_nn.plots.canvas import drawing, largest, some_rows
from evojax_nn.problem.run import Run
from evojax_nn.sweeps.result import Sweep

MAX_SETTINGS, MAX_RUNS_A_SETTING = 25, 200
_EVENTS = {"pattern added": ".", "stall": "x", "scaling": "v", "node added": "*", "pruning": "d"}


def history(run: Run, *, stages: Sequence[str] = (), ax: Axes | None = None) -> Axes:
    """The loss at each step, in a colour a stage, with the validation loss dashed. For `grow`, its events.

    Args:
        run: From `train` or `grow`, or from a sweep with `history=True`.
        stages: Their names for the legend, in place of their numbers.
        ax: Where to draw.
    """
    if not isinstance(run, Run):
        raise ValueError(
            f"Only a run from `train`, `grow` or `sweep` has a history, not a {type(run).__name__}."
        )
    steps = run.history
    with drawing(ax) as ax:
        if "event" in (steps.dtype.names or ()):
            ax.plot(steps.step, steps.loss, color="0.6", linewidth=1)
            for event, marker in _EVENTS.items():
                if len(rows := steps[steps.event == event]):
                    ax.plot(rows.step, rows.loss, marker, label=event)
            ax.set_ylabel("loss on the patterns so far")
        else:
            for stage in np.unique(steps.stage):
                rows = steps[steps.stage == stage]
                name = stages[stage] if stage < len(stages) else f"stage {stage + 1}"
                ax.plot(rows.step, rows.loss, color=f"C{stage}", marker="." * (len(rows) == 1), label=name)
                if run.validation_loss is not None:
                    ax.plot(rows.step, rows.validation_loss, f"C{stage % 10}--", label=f"{name}, validation")
            ax.set_ylabel("loss")
        ax.set_xlabel("step")
        _choose_scale(ax, "y", steps.loss)
        if len(steps):
            ax.legend(fontsize="small", ncols=2)
    return ax


def front(result: Fit, *, ax: Axes | None = None) -> Axes:
    """The expected error of each size, marked with its hidden nodes, beside `model` and `ensemble`."""
    sizes, errors = np.transpose([(row.n_weights, row.error) for row in result.front])
    with drawing(ax) as ax:
        ax.plot(sizes, errors, "o-", markersize=4)
        for number, row in enumerate(result.front):
            ax.annotate(
                spelled(row.hidden),
                (row.n_weights, row.error),
                (5, 7 if number % 2 == 0 else -12),  # Above and below in turn, since neighbours may be close.
                textcoords="offset points",
                fontsize="small",
            )
        ax.plot(result.model.n_weights, result.error, "C1o", markersize=11, fillstyle="none", label="model")
        ax.axhline(result.ensemble_error, color="C2", linestyle="--", linewidth=1, label="ensemble")
        ax.set(xlabel="weights", ylabel=f"expected {result.measure}")
        _choose_scale(ax, "y", errors)
        ax.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))
        ax.margins(0.15)
        ax.legend(fontsize="small")
    return ax


def sweep(runs: Sweep, *, ax: Axes | None = None) -> Axes:
    """A dot a run and a bar at the median, for the 25 best settings. With folds, of the validation loss."""
    frame, summary = runs.to_frame(), runs.summary()
    measure = "validation_loss" if "validation_loss" in frame else "loss"
    losses = frame[measure].to_numpy().reshape(len(summary), -1)
    medians = summary[f"median_{measure}"].to_numpy()
    keys = list(summary.columns[: summary.columns.get_loc("runs")])
    keys = [key for key in keys if summary[key].nunique() > 1] or keys[:1]
    shown = largest(-medians, MAX_SETTINGS)
    losses = losses[shown][:, some_rows(losses.shape[1], MAX_RUNS_A_SETTING)]
    places = np.arange(len(shown))
    with drawing(ax) as ax:
        spread = np.linspace(-0.25, 0.25, losses.shape[1] + 2)[1:-1]
        ax.scatter(losses, places[:, None] + spread, s=10, alpha=0.5, linewidths=0)
        ax.vlines(medians[shown], places - 0.35, places + 0.35, color="black")
        settings = summary[keys].iloc[shown].itertuples(index=False)
        ax.set_yticks(places, ["; ".join(map(str, values)) for values in settings], fontsize="small")
        ax.set(xlabel=measure.replace("_", " "), ylabel="; ".join(keys))
        _choose_scale(ax, "x", losses)
        ax.set_ylim(len(shown) - 0.5, -0.5)
    return ax


def _choose_scale(ax: Axes, direction: str, values: np.ndarray) -> None:
    """Logarithmic if that shows more, and hides nothing but exact zeros."""
    values = values[np.isfinite(values) & (values != 0)]
    if not (len(values) and 0 < 10 * values.min() < values.max()):
        return
    ax.set(**{f"{direction}scale": "log"})
    if values.max() < 300 * values.min():  # Powers of ten alone would be too few.
        axis = getattr(ax, f"{direction}axis")
        axis.set(
            major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:g}", minor_formatter=NullFormatter()
        )

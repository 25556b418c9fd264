"""A fit as one HTML page, with no scripts and no links to other files."""

import base64
import html
import io
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from importlib.resources import files
from string import Template
from typing import Any

import numpy as np
from matplotlib import style
from matplotlib.figure import Figure

from evojax_nn.core.outputs import REPORT, PathLike, check_output, replacing
from evojax_nn.data.coding import printable
from evojax_nn.data.frames import unpack
from evojax_nn.fitting.result import Fit
from evojax_nn.network.architecture import spelled
from evojax_nn.plots.accuracy import confusion, predicted, residuals
from evojax_nn.plots.canvas import some_rows
from evojax_nn.plots.diagram import network
from evojax_nn.plots.inputs import MAX_BARS, effect, importance
from evojax_nn.plots.search import front

MAX_OUTPUTS, MAX_EFFECTS = 4, 6
# The size of the axes in inches. Labels add to it, so that long names squeeze nothing.
_HALF, _THIRD = (4.3, 3.0), (2.65, 2.0)
# Text stays text, so that the browser finds a font for any script. The salt makes the page repeatable.
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "evojax_nn",
    "axes.spines.top": False,
    "axes.spines.right": False,
}


def write_report(path: PathLike, result: Fit, X: Any, y: Any, overwrite: bool = False) -> None:
    """Write a self-contained page on a fit: its errors, its sizes, the network and the inputs' effects.

    Args:
        path: The HTML file.
        result: What `fit` returned.
        X: The inputs that `fit` was given.
        y: The targets that `fit` was given.
        overwrite: Replace a file that is not an earlier report, too.
    """
    check_output(path, REPORT, overwrite)
    names = result.model.schema.target_names
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        parts = [
            *_summary(result, len(X) - len(result.suspect_rows)),
            *_accuracy(result, X, y),
            *_structure(result),
            *_inputs(result, X),
        ]
    page = Template((files(__package__) / "report.html.in").read_text(encoding="utf-8"))
    title = ", ".join(names) if len(names) <= MAX_OUTPUTS else f"{len(names)} outputs"
    with replacing(path) as file:
        file.write(page.substitute(title=_text(f"A model of {title}"), body="\n".join(parts)).encode())


def _summary(result: Fit, n_rows: int) -> Iterator[str]:
    schema, models = result.model.schema, (result.model, result.ensemble)
    yield f"<p>Fitted to {n_rows:,} rows. {_text(result.status.message.replace('`', ''))}</p>"
    yield from (f"<p>{_text(note)}</p>" for note in result.notes)
    measures = ["log loss"] if schema.classes else [f"RMSE of {name}" for name in schema.target_names]
    errors = zip(measures, result.errors, result.ensemble_errors, strict=True)
    yield _table(
        ["", "Model", "Ensemble"],
        [
            *(
                [f"Expected {measure} on new rows", f"{own:.4g}", f"{other:.4g}"]
                for measure, own, other in errors
            ),
            *(
                [f"{title} of {name}", cell, ""]
                for title, cells in result.further_errors().items()
                for name, cell in zip(schema.target_names, cells, strict=True)
            ),
            ["Networks", *(len(model.networks) for model in models)],
            ["Hidden nodes", *(spelled(model.hidden) for model in models)],
            ["Weights", *(f"{model.n_weights:,}" for model in models)],
            ["Inputs used", *(f"{len(model.inputs_used)} of {len(schema.input_names)}" for model in models)],
        ],
    )


def _accuracy(result: Fit, X: Any, y: Any) -> Iterator[str]:
    yield "<h2>Accuracy</h2>"
    yield f"<p>{len(result.held_out.rows):,} rows, each predicted as if it had been left out.</p>"
    schema = result.model.schema
    if schema.classes is not None:
        size = (6.0, 4.0) if len(schema.classes) > 5 else _HALF
        yield _picture("Actual against predicted classes", size, confusion, result, X, y)
        return
    for output, name in enumerate(schema.target_names[:MAX_OUTPUTS]):
        yield _picture(f"Predicted against actual {name}", _HALF, predicted, result, X, y, output=output)
        yield _picture(f"Residuals of {name}", _HALF, residuals, result, X, y, output=output)
    if len(schema.target_names) > MAX_OUTPUTS:
        yield f"<p>The pictures show the first {MAX_OUTPUTS} of {len(schema.target_names)} outputs.</p>"


def _structure(result: Fit) -> Iterator[str]:
    yield "<h2>Size and structure</h2>"
    yield "<p>Blue weights are positive, red ones negative, and width shows size. Grey was pruned.</p>"
    yield _picture("Expected error against size", _HALF, front, result)
    yield _picture("The network", (3.3, 3.0), network, result.model)
    rows = [
        [spelled(row.hidden), row.n_weights, len(row.model.inputs_used), f"{row.error:.4g}"]
        for row in result.front
    ]
    yield _folded("Every size", _table(["Hidden nodes", "Weights", "Inputs", "Expected error"], rows))


def _inputs(result: Fit, X: Any) -> Iterator[str]:
    model, shares = result.model, result.importance
    yield "<h2>Inputs</h2>"
    if not (used := [name for name, share in shares.items() if share > 0]):
        yield "<p>No input changes the prediction.</p>"
        return
    yield "<p>Importance is an input's share of the change in the predictions when each is shuffled.</p>"
    yield _picture("The inputs' importance", (6.0, 0.24 * min(len(shares), MAX_BARS)), importance, result)
    rows = ([name, f"{share:.1%}" if share else "unused"] for name, share in shares.items())
    yield _folded("Every input", _table(["Input", "Importance"], rows))
    band = " The band should hold 90% of new targets." if model.calibration else ""
    yield f"<h2>Effects</h2><p>One input varies, and the rest keep their median or commonest value.{band}</p>"
    X = unpack(X, "X", model.schema.input_coding.names)[1]
    sample = some_rows(len(X))
    X = X.iloc[sample] if hasattr(X, "iloc") else np.array([X[row] for row in sample.tolist()], object)
    for output, target in enumerate(model.schema.target_names[:MAX_OUTPUTS]):
        pictures = (
            _picture(f"The effect of {name} on {target}", _THIRD, effect, model, X, name, output=output)
            for name in used[:MAX_EFFECTS]
        )
        yield f"<div>{''.join(pictures)}</div>"


def _picture(
    caption: str, size: tuple[float, float], draw: Callable[..., Any], *given: Any, **options: Any
) -> str:
    figure, drawn = Figure(size), io.BytesIO()
    draw(*given, **options, ax=figure.add_axes((0, 0, 1, 1)))
    figure.savefig(drawn, format="svg", dpi=150, bbox_inches="tight", metadata={"Date": None})
    source = base64.b64encode(drawn.getvalue()).decode()
    return f'<img alt="{_text(caption)}" src="data:image/svg+xml;base64,{source}">'


def _table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    def line(tag: str, cells: Sequence[Any]) -> str:
        return "<tr>" + "".join(f"<{tag}>{_text(cell)}</{tag}>" for cell in cells) + "</tr>\n"

    return f"<table>\n{line('th', header)}{''.join(line('td', row) for row in rows)}</table>"


def _folded(summary: str, contents: str) -> str:
    return f"<details><summary>{summary}</summary>{contents}</details>"


def _text(value: Any) -> str:
    return html.escape(printable(str(value)))

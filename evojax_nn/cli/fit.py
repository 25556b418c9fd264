"""`evojax-nn fit`."""

import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

import evojax_nn as enn
from evojax_nn.cli import options
from evojax_nn.cli.paths import check_outputs
from evojax_nn.cli.terminal import described, say
from evojax_nn.cli.wording import rewording, with_lines
from evojax_nn.core.outputs import REPORT, check_output


def _search(*names: str, **settings: Any) -> Any:
    return Option(*names, rich_help_panel="The search", **settings)


def fit(
    data: options.Data,
    target: Annotated[
        list[str], options.column("--target", "-t", help="What to predict. Repeat it for several.")
    ],
    output: Annotated[Path, Option("--output", "-o", help="Where to save the model, such as model.npz.")],
    effort: options.Effort = "normal",
    ensemble: Annotated[
        bool, Option("--ensemble", help="Save the most accurate ensemble, not the small model.")
    ] = False,
    report: Annotated[Path | None, Option(help="Also write an HTML page with pictures.")] = None,
    as_json: options.Json = False,
    force: options.Force = False,
    ignore: options.Ignore = None,
    categorical: options.Categorical = None,
    group: Annotated[
        str | None, options.column(help="Rows with one label here are held out together.")
    ] = None,
    weight: Annotated[str | None, options.column(help="How much each row counts.")] = None,
    gradient: Annotated[
        list[str] | None,
        Option(
            metavar="INPUT=COLUMN",
            help="The column of a target's derivative by an input. Give one for each target, in order.",
            rich_help_panel="Columns",
        ),
    ] = None,
    task: Annotated[
        Literal["regression", "classification"] | None,
        _search(metavar="TASK", help="regression or classification. By default, only text is classes."),
    ] = None,
    seed: Annotated[int, _search(help="One seed gives one result.")] = 0,
    tolerance: Annotated[
        list[float] | None,
        _search(
            metavar="MSE", help="Find the smallest network with this training error, for all targets or each."
        ),
    ] = None,
    max_error: Annotated[
        list[float] | None,
        _search(metavar="SIZE", help="Find the smallest network that is never further off than this."),
    ] = None,
    max_hidden: Annotated[int | None, _search(help="The most nodes in a hidden layer.")] = None,
    max_weights: Annotated[int | None, _search(help="The most weights that the model may have.")] = None,
    log: Annotated[
        list[str] | None,
        options.column(help="Fit its logarithm, and no others. Repeatable. By default the data decide."),
    ] = None,
    no_log: Annotated[bool, _search("--no-log", help="Take no logarithms.")] = False,
    split: Annotated[
        Literal["auto", "rows", "blocks"],
        _search(
            metavar="KIND", help="Hold out single rows, or blocks of a log. By default the table decides."
        ),
    ] = "auto",
    monotone: Annotated[
        list[str] | None,
        _search(
            metavar="INPUT=WAY",
            help="WAY is rising, falling or free. Repeat an input if the targets differ, in their order.",
        ),
    ] = None,
    start: Annotated[Path | None, _search(metavar="MODEL", help="An earlier model to update.")] = None,
    dtype: Annotated[
        Literal["float32", "float64"], _search(metavar="TYPE", help="float32 or float64.")
    ] = "float32",
    max_seconds: Annotated[float | None, _search(help="Stop then, with the best so far.")] = None,
    checkpoint: Annotated[Path | None, _search(help="A file from which the same command resumes.")] = None,
    progress: Annotated[
        bool | None, _search("--progress/--no-progress", help="By default, a bar shows on a terminal.")
    ] = None,
    drop_missing: options.DropMissing = False,
    sheet: options.SheetName = None,
    header_row: options.HeaderRow = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
) -> None:
    """Find the smallest accurate network for a table. Every column without another role is an input."""
    check_outputs(
        {"the table": data}, {"the model": output, "the report": report, "the checkpoint": checkpoint}
    )

    from evojax_nn.cli import assignments
    from evojax_nn.data.coding import listed
    from evojax_nn.data.readers.roles import Roles, columns_meant, read_training
    from evojax_nn.data.readers.sheet import Format
    from evojax_nn.model import storage

    check_output(output, storage.KIND, force)
    if report:
        check_output(report, REPORT, force)
    if log and no_log:
        raise ValueError("--log and --no-log contradict each other. Pass one of them.")
    first = enn.load(start) if start else None
    roles = Roles(target, ignore or (), categorical or (), group, weight, gradient or ())
    table = read_training(data, roles, task, Format(encoding, header_row, decimal, sheet), drop_missing)
    logged = [table.sheet.name(table.sheet.find(name)) for name in columns_meant(table.sheet, log or ())]
    directions = assignments.directions(monotone or (), list(table.X.columns))
    say(*table.sheet.notes)

    # JAX comes last, so that a mistake in the table does not wait for it.
    from evojax_nn.cli.summary import show_summary
    from evojax_nn.engine import cache

    if (folder := cache.chosen_folder()) and not cache.is_private(folder):
        say(f"Compiled programs are not kept, as {folder} is not private to you. Set {cache.VARIABLE}.")

    targets = list(table.y.columns) if table.y.ndim == 2 else [table.y.name]
    with rewording(X=str(data), y=f"--target {listed(targets)}"):
        result = enn.fit(
            table.X,
            table.y,
            seed=seed,
            effort=effort,
            task=task,
            tolerance=tolerance or None,
            max_error=max_error or None,
            max_hidden=max_hidden,
            max_weights=max_weights,
            log=logged or (False if no_log else "auto"),
            split=split,
            start=first,
            monotone=directions,
            gradients=table.gradients,
            sample_weight=table.sample_weight,
            groups=table.groups,
            dtype=dtype,
            progress=progress,
            max_seconds=max_seconds,
            checkpoint=checkpoint,
        )
    lines = table.sheet.lines.tolist()
    result = replace(
        result, notes=tuple(with_lines(note, table.sheet.row_word, lines) for note in result.notes)
    )
    saved = "ensemble" if ensemble else "model"
    # The files come before any printing, which fails on a closed pipe.
    files = {f"the {saved} to {output}": lambda: getattr(result, saved).save(output, force)}
    if report:
        files[f"the report to {report}"] = lambda: enn.plots.write_report(
            report, result, table.X, table.y, force
        )
    faults = {what: fault for what, write in files.items() if (fault := _fault_of(write))}
    if as_json:
        about = {"rows": len(table.X), "targets": targets}
        noticed = {
            "notes": [*table.sheet.notes, *result.notes],
            "suspect_lines": [lines[row] for row in result.suspect_rows],
        }
        about["saved"] = None if next(iter(files)) in faults else saved
        print(json.dumps(about | result.to_dict() | noticed, indent=1))
    else:
        show_summary(result, table)
    written = [what for what in files if what not in faults]
    say(f"Saved {', and '.join(written)}." if written else "Nothing was saved.")
    if faults:
        raise ValueError(" ".join(f"Could not write {what}. {fault}" for what, fault in faults.items()))


def _fault_of(write: Callable[[], None]) -> str | None:
    """Write a file. A failure must cost the user neither the summary nor the other files."""
    try:
        write()
    except (OSError, ValueError) as error:
        return described(error)
    return None

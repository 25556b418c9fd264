"""What `fit` found, for a person to read."""

from rich.console import Console
from rich.table import Column, Table

from evojax_nn.cli.wording import reworded
from evojax_nn.core.status import Status
from evojax_nn.data.coding import printable
from evojax_nn.data.readers.roles import Training
from evojax_nn.fitting.result import SHOWN_INPUTS, Fit
from evojax_nn.model import Model
from evojax_nn.network.architecture import spelled

BAR_WIDTH = 20


def show_summary(result: Fit, data: Training) -> None:
    # Column names must stay text, so Rich is to interpret nothing.
    console = Console(markup=False, emoji=False, highlight=False)
    n_rows = len(data.X) - len(result.suspect_rows)
    model, n_networks = result.model, len(result.ensemble.networks)
    console.print(
        f"Model: {_shape(model)}, {model.n_weights:,} weights, from {n_rows:,} rows",
        style="bold",
    )
    console.print(
        f"Ensemble: {n_networks} network{'s' * (n_networks > 1)}, {result.ensemble.n_weights:,} weights"
    )
    for table in (
        _errors(result),
        _inputs(result, "#" if console.options.ascii_only else "█"),
        _front(result),
    ):
        console.print()
        console.print(table)
    for note in result.notes:
        console.print("\n" + printable(note))
    if result.status is not Status.COMPLETE:
        console.print("\n" + reworded(result.status.message))


def _table(first: str, *others: str) -> Table:
    numbers = (Column(name, justify="right", overflow="fold") for name in others)
    return Table(Column(first, overflow="fold"), *numbers, box=None, pad_edge=False)


def _shape(model: Model) -> str:
    nodes = spelled(model.hidden)
    layers = f"{nodes} hidden node{'s' * (nodes != '1')}" if model.hidden else "no hidden nodes"
    layers += f" in {len(model.hidden)} layers" * (len(model.hidden) > 1)
    return f"{len(model.inputs_used)} of {len(model.schema.input_names)} inputs, {layers}"


def _errors(result: Fit) -> Table:
    further = result.further_errors()
    table = _table(f"Expected {result.measure} on new rows", "model", "ensemble", *map(str.lower, further))
    rows = zip(result.model.schema.target_names, result.errors, result.ensemble_errors, strict=True)
    for output, (name, *errors) in enumerate(rows):
        table.add_row(
            printable(name), *(f"{error:.4g}" for error in errors), *(own[output] for own in further.values())
        )
    return table


def _inputs(result: Fit, block: str) -> Table:
    table, names = _table("Input", "importance"), result.model.schema.input_names
    table.add_column()
    used = {names[index] for index in result.model.inputs_used}
    levels = dict(zip(names, result.model.schema.input_coding.levels, strict=True))
    for name, share in list(result.importance.items())[:SHOWN_INPUTS]:
        table.add_row(
            printable(name) + (f" ({len(own)} categories)" if (own := levels[name]) else ""),
            f"{share:.1%}" if name in used else "dropped",
            block * round(share * BAR_WIDTH),
        )
    if len(names) > SHOWN_INPUTS:
        table.add_row(f"and {len(names) - SHOWN_INPUTS:,} more")
    return table


def _front(result: Fit) -> Table:
    table = _table(
        "Hidden nodes",
        "inputs",
        "weights",
        "error" if len(result.errors) == 1 else "geometric mean of the errors",
        "",
    )
    for row in result.front:
        table.add_row(
            spelled(row.hidden),
            str(len(row.model.inputs_used)),
            f"{row.n_weights:,}",
            f"{row.error:.4g}",
            "the model" if row.model is result.model else "",
        )
    return table

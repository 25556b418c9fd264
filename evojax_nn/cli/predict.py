"""`evojax-nn predict`."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import evojax_nn as enn
from evojax_nn.cli import options
from evojax_nn.cli.paths import check_outputs, check_text_suffix
from evojax_nn.cli.terminal import say
from evojax_nn.core.outputs import check_output

if TYPE_CHECKING:
    from evojax_nn.data.readers.sheet import Sheet


def predict(
    model: options.ModelFile,
    data: options.Data,
    output: options.TableOutput = None,
    interval: Annotated[
        float | None,
        Option(metavar="LEVEL", help="Add bounds that hold this share of new targets, such as 0.9."),
    ] = None,
    probabilities: Annotated[bool, Option("--probabilities", help="Add each class's probability.")] = False,
    force: options.Force = False,
    drop_missing: Annotated[
        bool,
        Option(
            "--drop-missing",
            help="Leave the prediction empty in rows that lack an input, and say how many.",
            rich_help_panel="Reading the table",
        ),
    ] = False,
    sheet: options.SheetName = None,
    header_row: options.HeaderRow = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
) -> None:
    """Add a model's predictions to a table. Columns are matched by name, and all of them are kept."""
    check_outputs({"the model": model, "the table": data}, {"the predictions": output})
    check_text_suffix("Predictions", output)
    if interval is not None and not 0 < interval < 1:
        raise ValueError(f"--interval must be a share between 0 and 1, such as 0.9, not {interval:g}.")

    from evojax_nn.cli.earlier_tables import predictions_like
    from evojax_nn.cli.table_output import write_table
    from evojax_nn.data.readers.roles import read_inputs
    from evojax_nn.data.readers.sheet import Format

    loaded = enn.load(model)
    if probabilities and loaded.classes is None:
        raise ValueError(f"{model} predicts numbers, so it has no --probabilities. Use --interval.")
    if interval and loaded.classes is not None:
        raise ValueError(f"{model} predicts classes, so it has no --interval. Use --probabilities.")
    given = Format(encoding, header_row, decimal, sheet)
    table, X = read_inputs(data, loaded.schema.input_coding, given, drop_missing)
    if output:
        check_output(output, predictions_like(table), force)
    added = prediction_columns(loaded, X, interval, probabilities)
    say(*table.notes, *_range_note(loaded, table, X))
    write_table(table, added, X.index.to_numpy(), output)


def prediction_columns(
    model: "enn.Model", X: Any, level: float | None, probabilities: bool
) -> dict[str, Any]:
    """The new columns, by name."""
    parts = {"predicted": model.predict(X)}
    if level:
        parts["lower"], parts["upper"] = model.predict_interval(X, level)
    if probabilities:
        by_class = zip(model.schema.classes or (), model.predict_proba(X).T, strict=True)
        parts |= {f"probability_{label}": each for label, each in by_class}
    return {
        f"{target}_{part}": values.reshape(len(X), -1)[:, index]
        for index, target in enumerate(model.schema.target_names)
        for part, values in parts.items()
    }


def _range_note(model: "enn.Model", table: "Sheet", X: Any) -> list[str]:
    if model.schema.input_range is None:
        return []
    is_outside = model.outside_range(X)
    note = f"Rows outside the training range: {is_outside.sum():,} of {len(is_outside):,}."
    if is_outside.any():
        note += f" Trust those less. The first is {table.place(X.index[is_outside.argmax()])}."
    return [note]

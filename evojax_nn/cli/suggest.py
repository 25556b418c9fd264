"""`evojax-nn suggest`."""

from typing import Annotated

from typer import Option

import evojax_nn as enn
from evojax_nn.cli import options
from evojax_nn.cli.paths import check_outputs, check_text_suffix
from evojax_nn.cli.terminal import say
from evojax_nn.cli.wording import rewording
from evojax_nn.core.outputs import check_output


def suggest(
    data: options.Data,
    target: Annotated[
        list[str],
        options.column("--target", "-t", help="What the experiments measure. Repeat it for several."),
    ],
    n: Annotated[int, Option("-n", min=1, max=1000, help="How many experiments.")] = 5,
    goal: Annotated[
        list[str] | None,
        Option(
            metavar="[NAME=]VALUE",
            help="min, max or a wanted value. By default, the goal is to learn the most.",
        ),
    ] = None,
    output: options.TableOutput = None,
    fix: options.Fix = None,
    bound: options.Bound = None,
    seed: Annotated[int, Option(help="One seed gives one result.")] = 0,
    force: options.Force = False,
    ignore: options.Ignore = None,
    categorical: options.Categorical = None,
    drop_missing: options.DropMissing = False,
    sheet: options.SheetName = None,
    header_row: options.HeaderRow = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
) -> None:
    """Write the next experiments to run, as rows for you to fill in and append to the table."""
    check_outputs({"the table": data}, {"the suggestions": output})
    check_text_suffix("Suggestions", output)

    import numpy as np
    import pandas as pd

    from evojax_nn.cli import assignments
    from evojax_nn.cli.earlier_tables import suggestions_like
    from evojax_nn.cli.new_rows import with_new_rows
    from evojax_nn.cli.table_output import write_table
    from evojax_nn.data.coding import listed
    from evojax_nn.data.readers.roles import Roles, read_training
    from evojax_nn.data.readers.sheet import Format
    from evojax_nn.data.table import as_table

    roles, given = (
        Roles(target, ignore or (), categorical or ()),
        Format(encoding, header_row, decimal, sheet),
    )
    table = read_training(data, roles, "regression", given, drop_missing, may_wait=True)
    targets = list(pd.DataFrame(table.y).columns)
    if output:
        check_output(output, suggestions_like(table.sheet, list(table.X.columns)), force)
    arguments = assignments.inputs(bound or (), fix or (), as_table(table.X, str(data)).coding)
    wanted = assignments.goals(goal, targets) if goal else None
    # A category that has no result yet cannot be suggested, so its rows need no avoiding.
    pending = table.pending
    for name, labels in table.X.select_dtypes("category").items():
        pending = pending[pending[name].isin(labels)]
    say(*table.sheet.notes)
    with rewording(X=str(data), y=f"--target {listed(targets)}", goal="--goal"):
        rows = enn.suggest(table.X, table.y, n, wanted, **arguments, pending=pending, seed=seed)
    write_table(with_new_rows(table.sheet, rows), {}, np.arange(0), output)
    if output:
        say(f"Wrote the experiments to {output}. Fill in {listed(targets)}, and append the rows to {data}.")

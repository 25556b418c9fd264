"""`evojax-nn find`."""

from typing import Annotated

from typer import Exit, Option

import evojax_nn as enn
from evojax_nn.cli import options
from evojax_nn.cli.terminal import say

NOT_REACHED = 1
_NOTES = {
    "unreachable": "The goal cannot be reached within the bounds. The unreachable rows come nearest.",
    "infeasible": "No inputs were found that meet the constraints. The infeasible rows come nearest.",
}


def find(
    model: options.ModelFile,
    goal: Annotated[
        list[str],
        Option(
            metavar="[NAME=]VALUE",
            help="min, max or a wanted value. Repeat it for several outputs, or for several values of one.",
        ),
    ],
    fix: options.Fix = None,
    bound: options.Bound = None,
    constraint: Annotated[
        list[str] | None,
        Option(
            metavar="NAME=LOW:HIGH", help="Keep an output in this range. An end may be left out. Repeatable."
        ),
    ] = None,
    n: Annotated[int, Option("-n", min=1, max=1000, help="The most solutions to show.")] = 5,
    interval: Annotated[
        float, Option(metavar="LEVEL", help="The share of new targets that the intervals hold.")
    ] = 0.9,
    seed: Annotated[int, Option(help="One seed gives one result.")] = 0,
) -> None:
    """Find the inputs at which a model's output is lowest, is highest, or has a wanted value."""
    import numpy as np
    import pandas as pd
    import pyarrow as pa

    from evojax_nn.cli import assignments
    from evojax_nn.cli.predict import prediction_columns
    from evojax_nn.cli.table_output import write_table
    from evojax_nn.data.readers.sheet import Sheet
    from evojax_nn.model.intervals import LEVEL

    loaded, level = enn.load(model), LEVEL.checked("--interval", interval)
    schema = loaded.schema
    arguments = assignments.inputs(bound or (), fix or (), schema.input_coding)
    arguments["goal"] = assignments.goals(goal, schema.target_names)
    arguments["constraints"] = assignments.constraints(constraint or (), schema.target_names)
    found = enn.find_inputs(loaded, **arguments, n=n, seed=seed)

    rows, frame = np.arange(len(found.status)), pd.DataFrame(found.inputs)
    columns = tuple(pa.chunked_array([cells.tolist()]) for _, cells in frame.items())
    added = prediction_columns(loaded, found.inputs, level if loaded.calibration else None, False)
    say(*(note for status, note in _NOTES.items() if status in found.status))
    if loaded.outside_range(found.inputs).any():
        say("Some of these inputs lie outside the training range. Trust those less.")
    write_table(
        Sheet(str(model), tuple(schema.input_names), columns, rows),
        added | {"status": found.status},
        rows,
        None,
    )
    if not found.reached.all():
        raise Exit(NOT_REACHED)

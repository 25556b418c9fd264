"""`evojax-nn export`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

import evojax_nn as enn
from evojax_nn.cli.options import Force, ModelFile
from evojax_nn.cli.paths import check_outputs
from evojax_nn.cli.terminal import say


def export(
    model: ModelFile,
    output: Annotated[Path, Argument(help="Its suffix chooses the format: .c, .h, .py, .onnx or .tex.")],
    name: Annotated[
        str | None, Option(help="What the C functions begin with. By default the file's name.")
    ] = None,
    dtype: Annotated[
        Literal["float32", "float64"], Option(metavar="TYPE", help="What C computes in: float32 or float64.")
    ] = "float64",
    force: Force = False,
) -> None:
    """Write a model as C, Python, ONNX or LaTeX, which needs nothing from this package."""
    check_outputs({"the model": model}, {"the export": output})
    enn.load(model).export(output, name, dtype=dtype, overwrite=force)
    say(f"Wrote {output}.")

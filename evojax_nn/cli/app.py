"""The entry point, where a user's mistake becomes one line and an exit code."""

import gc
import io
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from evojax_nn.cli.demo import demo
from evojax_nn.cli.export import export
from evojax_nn.cli.find import find
from evojax_nn.cli.fit import fit
from evojax_nn.cli.predict import predict
from evojax_nn.cli.suggest import suggest
from evojax_nn.cli.terminal import described, say

MISTAKE = 2

app = typer.Typer(add_completion=False, context_settings={"help_option_names": ["-h", "--help"]})
for command in (demo, fit, predict, find, suggest, export):
    app.command()(command)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print("evojax-nn", version("evojax-nn"))
        raise typer.Exit


@app.callback()
def _root(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Fit a small neural network to a table, predict with it, and export it."""


def run(arguments: Sequence[str]) -> int:
    """Run a command, and return its exit code."""
    try:
        return (
            typer.main.get_command(app).main(arguments or ["--help"], "evojax-nn", standalone_mode=False) or 0
        )
    except typer.TyperException as error:
        message = error.format_message()
    except (OSError, ValueError) as error:
        message = described(error)
    except MemoryError:
        message = "The memory ran out. Use fewer rows or columns."
    say(*f"error: {message}".split("\n"))
    return MISTAKE


def main() -> None:
    # Imports and tracing make many objects that live on, and by default the collector keeps visiting them.
    gc.set_threshold(200_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    code = run(sys.argv[1:])
    gc.freeze()  # It would visit them all again as the interpreter exits.
    sys.exit(code)

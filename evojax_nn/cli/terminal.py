"""Messages go to standard error, so that standard output holds only results."""

import sys

from evojax_nn.core.outputs import Occupied


def say(*lines: str) -> None:
    """Names and cells may hold escape codes, which must not reach the terminal."""
    from evojax_nn.data.coding import printable

    for line in lines:
        print(printable(line), file=sys.stderr)


def described(error: Exception) -> str:
    """An error in the command line's words: a file and its fault without a number, and `--force`."""
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    return str(error).replace(Occupied.SWITCH, "--force") if isinstance(error, Occupied) else str(error)

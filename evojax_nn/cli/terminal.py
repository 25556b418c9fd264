"""Messages go to standard error, so that standard output holds only results."""

import sys


def say(*lines: str) -> None:
    """Names and cells may hold escape codes, which must not reach the terminal."""
    from evojax_nn.data.coding import printable

    for line in lines:
        print(printable(line), file=sys.stderr)

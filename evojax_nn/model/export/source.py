"""What the formats that are source text share."""

import textwrap
from collections.abc import Callable, Iterable
from importlib.resources import files
from string import Template


def filled(template: str, **fields: object) -> str:
    """A file of `templates`, with each `$field` replaced."""
    text = (files(__package__) / "templates" / template).read_text(encoding="utf-8")
    return Template(text).substitute(fields)


def numbers(
    values: Iterable[float], indent: int = 4, literal: Callable[[float], str] = float.__repr__
) -> str:
    """Lines of literals, which by default read back as exactly these floats."""
    margin, literals = " " * indent, " ".join(f"{literal(value)}," for value in values)
    return textwrap.fill(literals, 100, initial_indent=margin, subsequent_indent=margin)

"""How a user's columns become a network's: a number stays one, and a category becomes indicators."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

Names = tuple[str, ...] | None
Levels = tuple[Any, ...]


@dataclass(frozen=True)
class Coding:
    """The columns of a table.

    Attributes:
        names: Those of a data frame, or None.
        levels: For each column, its categories in order, or None if it holds numbers.
        is_vector: Whether the table came with one axis.
        switches: The columns of numbers that came as true and false, and so have no value in between.
    """

    names: Names
    levels: tuple[Levels | None, ...]
    is_vector: bool = False
    switches: tuple[int, ...] = ()

    @cached_property
    def has_levels(self) -> bool:
        return any(levels is not None for levels in self.levels)

    @cached_property
    def sources(self) -> np.ndarray:
        """For each of the network's columns, the index of the user's column that it comes from."""
        widths = [1 if levels is None else len(indicated(levels)) for levels in self.levels]
        return np.repeat(np.arange(len(widths)), widths)

    @property
    def input_names(self) -> list[str]:
        """The names of the columns, if they are inputs."""
        return list(map(self.name, range(len(self.levels))))

    @property
    def target_names(self) -> list[str]:
        """The names of the columns, if they are targets."""
        count = len(self.levels)
        return list(self.names or (["y"] if count == 1 else (f"y{i}" for i in range(count))))

    def name(self, column: int) -> str:
        return self.names[column] if self.names else f"x{column}"


def indicated(levels: Levels) -> range:
    """The levels that have an indicator. Of two, the first needs none."""
    return range(len(levels) == 2, len(levels))


def indicators(codes: np.ndarray, levels: Levels) -> np.ndarray:
    return (codes[:, None] == np.array(indicated(levels))).astype(np.float64)


def printable(text: str) -> str:
    """A name or label for one line of a page: line breaks and other control characters are spelled out."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


def listed(names: list[str], most: int = 30) -> str:
    """Names or labels for a message, in quotes."""
    shown = ", ".join(repr(name[:60]) for name in names[:most])
    return shown + (f" and {len(names) - most:,} more" if len(names) > most else "")


def by_column(label: str, given: Any, names: list[str], kind: str) -> dict[int, Any]:
    """A dict, Series or frame whose keys are names or indices, as a dict by index."""
    if given is None:
        return {}
    if not hasattr(given, "items"):
        raise ValueError(f"{label} must be a dict whose keys are among {listed(names)}, not {given!r}.")
    found = {}
    for key, value in given.items():
        if str(key) in names:
            column = names.index(str(key))
        elif isinstance(key, int | np.integer) and 0 <= key < len(names):
            column = int(key)
        else:
            raise ValueError(f"{label} names {key!r}, which is none of the {kind}: {listed(names)}.")
        if column in found:
            raise ValueError(f"{label} names {names[column]!r} twice.")
        found[column] = value
    return found


def is_sequence(given: Any) -> bool:
    return isinstance(given, list | tuple | range) or getattr(given, "ndim", 0) > 0

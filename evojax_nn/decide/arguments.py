"""Checks of the arguments that give something for each of several named columns."""

import sys
from typing import Any

import numpy as np

from evojax_nn.core.settings import Number
from evojax_nn.data.coding import listed

FINITE = Number(-sys.float_info.max, sys.float_info.max, "a finite number")
N_ROWS = Number(1, 1000, "a whole number from 1 to 1,000", whole=True)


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


def as_range(label: str, pair: Any, default: tuple[float, float]) -> tuple[float, float]:
    """An end that is None, or that equals its default, takes that default, even if it is infinite."""
    if not is_sequence(pair) or len(pair) != 2:
        raise ValueError(f"{label} must be a pair (low, high), not {pair!r}. Either end may be None.")
    low, high = (
        own if end is None or np.array_equal(end, own) else FINITE.checked(f"Each end of {label}", end)
        for end, own in zip(pair, default, strict=True)
    )
    if low > high:
        raise ValueError(f"In {label}, the low end {low:g} is above the high end {high:g}.")
    return low, high

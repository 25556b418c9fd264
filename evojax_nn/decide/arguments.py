"""Checks of the numbers and ranges that the decisions take."""

import sys
from typing import Any

import numpy as np

from evojax_nn.core.settings import Number
from evojax_nn.data.coding import is_sequence

FINITE = Number(-sys.float_info.max, sys.float_info.max, "a finite number")
N_ROWS = Number(1, 1000, "a whole number from 1 to 1,000", whole=True)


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

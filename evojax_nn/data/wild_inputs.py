"""Find the input cells that are sentinels, such as -9999, or gross slips, such as a lost decimal point."""

import numpy as np

from evojax_nn.data.dataset import Dataset

MIN_GAP = 3  # In spreads of the other values, times the length of their tail, which is 2 for uniform ones.
FEW_VALUES = 16  # So few different values say little of their spread, and double the gap that is needed.
MAX_ROW_SHARE = 0.1  # A value in more of the rows is a level of the design.
MAX_SLIPS, MAX_SLIP_SHARE = 3, 0.02  # More different values than both of these are a second regime.


def find_wild_inputs(data: Dataset) -> np.ndarray:
    """The (row, column) positions in `data.inputs.values` that a wide gap parts from the rest of a column.

    The result has the shape (cells, 2), and is sorted by row. Zero is never wild, since it often means "off".
    """
    values = data.inputs.values
    ordered = np.sort(np.ascontiguousarray(values.T))
    quartile = len(values) // 4
    has_gap = np.diff(ordered).max(1, initial=0) > ordered[:, -1 - quartile] - ordered[:, quartile]
    lowest, highest = ordered[:, 0].copy(), ordered[:, -1].copy()
    for column in np.flatnonzero(has_gap):
        lowest[column], highest[column] = _sound_range(ordered[column])
    return np.argwhere(((values < lowest) | (values > highest)) & (values != 0))


def _sound_range(column: np.ndarray) -> tuple[float, float]:
    values, counts = np.unique(column, return_counts=True)
    shares = counts / max(int(np.count_nonzero(column)), 1)
    n_low = _count_wild(-values[::-1], shares[::-1])
    if values[0] > 0:  # A value that is 1,000 times too small is far from the others only in its logarithm.
        n_low = max(n_low, _count_wild(-np.log(values[::-1]), shares[::-1]))
    return values[n_low], values[-1 - _count_wild(values, shares)]


def _count_wild(values: np.ndarray, shares: np.ndarray) -> int:
    """How many of these different, rising values lie beyond a wide gap at the top."""
    base = len(values) // 4  # The spread starts from here, since the lowest values may be wild too.
    most = min(max(MAX_SLIPS, int(MAX_SLIP_SHARE * len(values))), len(values) - base - 2)
    n_wild = np.arange(1, most + 1)
    last = len(values) - 1 - n_wild
    gap, spread = values[last + 1] - values[last], values[last] - values[base]
    half_spread = values[(base + last + 1) // 2] - values[base]
    # A long tail leaves wide gaps by itself. Its length is spread / half_spread.
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        is_wide = gap / spread > MIN_GAP * (1 + FEW_VALUES / (last + 1)) * (spread / half_spread)
    is_rare = np.cumsum(shares[::-1])[n_wild - 1] <= MAX_ROW_SHARE
    return int(n_wild[is_wide & is_rare].max(initial=0))

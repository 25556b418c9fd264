"""Tell a series in time from a sorted design.

In both, an input changes little from row to row. But a design is made of sweeps, and within a sweep only
noise goes against its direction, by no more over many rows than over one. A series wanders: the longer one
waits, the farther it goes back. Or its inputs swing to and fro, each at its own pace.
"""

import numpy as np

MIN_STEPS = 30  # Fewer steps cannot tell wandering from noise.
MAX_STEP = 0.42  # The RMS step of a slow input, in interquartile ranges. Independent rows have about 0.7.
JUMP = 5  # A step of so many median steps starts a new sweep. Normal noise takes one in 1,300 steps.
MIN_GROWTH = 1.5  # The squared retreat over some lag, as a multiple of that over one row. Noise has 1.
MAX_REPETITION = 0.85  # Rises and falls that repeat with a higher correlation follow a plan.
MIN_PACE_RATIO = 1.15  # Inputs that swing at closer paces may be functions of one swept angle.
MIN_SHARE = 0.25  # Of the slow inputs, so many must wander. The others may be clocks and counters.
MAX_COLUMNS = 100  # A wider table is judged by a sample of its columns.


def is_series(inputs: np.ndarray, targets: np.ndarray) -> bool:
    """Whether the rows trace a path in time."""
    if len(inputs) <= MIN_STEPS or _is_sorted(targets):
        return False
    sample = np.random.default_rng(0).permutation(inputs.shape[1])[:MAX_COLUMNS]
    paths = [path for index in sample if _is_slow(path := _path(inputs[:, index]))]
    n_wandering, paces = 0, []
    for path in paths:
        jumps, turns = _jumps(path), _turns(path)
        n_wandering += _retreats(path, np.union1d(jumps, turns)) and not _repeats(path)
        if n_wandering >= MIN_SHARE * len(paths):
            return True
        if _swings(path, jumps, turns):
            paces.append(np.diff(turns[1:-1]).mean())
    return bool(paces) and max(paces) > MIN_PACE_RATIO * min(paces)


def _is_sorted(targets: np.ndarray) -> bool:
    """Whether a target only rises or only falls, as in a table that was sorted by its target or class."""
    steps = np.diff(targets, axis=0)
    return bool((steps.any(0) & ((steps >= 0).all(0) | (steps <= 0).all(0))).any())


def _path(column: np.ndarray) -> np.ndarray:
    """A held level, or a coarse reading that has not changed yet, is no step."""
    return column[np.append(True, column[1:] != column[:-1])]


def _quartiles(values: np.ndarray) -> np.ndarray:
    return np.sort(values)[[len(values) // 4, len(values) // 2, 3 * len(values) // 4]]


def _is_slow(path: np.ndarray) -> bool:
    low, _, high = _quartiles(path)
    if len(path) <= MIN_STEPS or low == high:
        return False
    steps = np.minimum(np.abs(np.diff(path)) / (high - low), 1)  # A wild cell counts as one long step.
    return np.mean(steps**2) < MAX_STEP**2


def _jumps(path: np.ndarray) -> np.ndarray:
    steps = np.abs(np.diff(path))
    return np.flatnonzero(steps > JUMP * _quartiles(steps)[1]) + 1


def _turns(path: np.ndarray) -> np.ndarray:
    """The peaks and troughs between the path's crossings of the middle half of its values."""
    low, _, high = _quartiles(path)
    outer = np.flatnonzero((path <= low) | (path >= high))
    sides = np.where(path[outer] >= high, 1, -1)
    is_arrival = np.diff(sides, prepend=0) != 0
    visits, heights = np.cumsum(is_arrival) - 1, sides * path[outer]
    is_peak = heights == np.maximum.reduceat(heights, np.flatnonzero(is_arrival))[visits]
    return outer[is_peak][np.diff(visits[is_peak], prepend=-1) > 0]


def _retreats(path: np.ndarray, breaks: np.ndarray) -> bool:
    """Whether the path goes back within the sweeps between the breaks, and farther over some lag than 1."""
    starts = np.union1d(0, breaks)
    lengths = np.diff(starts, append=len(path))
    sweeps = np.repeat(np.arange(len(starts)), lengths)
    onward = path / np.abs(path).max() * np.sign(path[starts + lengths - 1] - path[starts])[sweeps]

    def retreat(lag: int) -> float:
        moves = (onward[lag:] - onward[:-lag])[sweeps[lag:] == sweeps[:-lag]]
        return np.square(np.minimum(moves, 0)).sum()

    limit = MIN_GROWTH * retreat(1)
    return any(retreat(2**power) > limit for power in range(1, int(lengths.max()).bit_length()))


def _swings(path: np.ndarray, jumps: np.ndarray, turns: np.ndarray) -> bool:
    """Whether the path goes to and fro at a steady pace. An axis of a design jumps or revisits levels."""
    lengths = np.diff(turns[1:-1])  # The first and last sweeps are cut short.
    is_steady = len(lengths) > 0 and lengths.max() < 2 * lengths.min()
    return is_steady and 4 * len(jumps) < len(turns) and len(np.unique(path)) > 2 * lengths.min()


def _repeats(path: np.ndarray) -> bool:
    """Whether the rises and falls are periodic, as they are in a grid that was rotated or made polar."""
    signs = np.sign(np.diff(path))
    sums = _lagged_sums(signs - signs.mean())
    covariances = sums / (len(signs) - np.arange(len(sums)))
    has_turned = np.minimum.accumulate(covariances) < 0
    return bool((covariances[has_turned] > MAX_REPETITION * covariances[0]).any())


def correlation_time(residuals: np.ndarray) -> float:
    """The integrated autocorrelation time: how many consecutive rows are worth one independent row."""
    sums = _lagged_sums(residuals)
    correlations = sums / (sums[0] or 1)
    return max(2 * float(correlations[np.minimum.accumulate(correlations) > 0].sum()) - 1, 1)


def _lagged_sums(values: np.ndarray) -> np.ndarray:
    """For each lag up to half of the length, the sum of the products of the values that far apart."""
    n_lags = len(values) // 2 + 1
    spectrum = np.fft.rfft(values, 2 ** (len(values) + n_lags).bit_length())
    return np.fft.irfft(np.abs(spectrum) ** 2)[:n_lags]

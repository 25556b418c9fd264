"""Many rows on the host: in blocks that stay in the processor's cache, shared among a few threads."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from evojax_nn.core.cores import n_cores

CACHED_VALUES = 2**17
_MIN_ROWS = 64
_MIN_BLOCKS_A_THREAD = 4
# NumPy holds the interpreter's lock between its calls, so many threads would only queue for it.
_MAX_THREADS = 4


def in_blocks(function: Callable[[np.ndarray], np.ndarray], rows: np.ndarray, width: int) -> np.ndarray:
    """`function(rows)`, if it treats each row alone and holds `width` values for each at a time.

    The number of threads changes no bit of the result.
    """
    size = max(CACHED_VALUES // width, _MIN_ROWS)
    first = function(rows[:size])
    if len(rows) <= size:
        return first
    result = np.empty((len(rows), *first.shape[1:]), first.dtype)
    result[:size] = first

    def fill(starts: range) -> None:
        for start in starts:
            result[start : start + size] = function(rows[start : start + size])

    starts = range(size, len(rows), size)
    n_threads = min(n_cores(), _MAX_THREADS, len(starts) // _MIN_BLOCKS_A_THREAD)
    if n_threads < 2:
        fill(starts)
    else:
        with ThreadPoolExecutor(n_threads) as threads:
            list(threads.map(fill, (starts[index::n_threads] for index in range(n_threads))))
    return result

"""On a CPU, JAX factors matrices with SciPy's LAPACK, whose threads fight with ours for the cores."""

import os
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

# OpenBLAS starts no threads for a matrix below the first size, and gains from them above the second.
SERIAL_WEIGHTS, THREADED_WEIGHTS = 32, 1000

_lock, _limit = threading.Lock(), ExitStack()
_holders = 0


@contextmanager
def one_thread() -> Iterator[None]:
    """The limit holds for the whole process, so the first caller in sets it and the last one out lifts it."""
    global _holders
    with _lock:
        if not _holders:
            _keeper(os.getpid()).submit(lambda: _limit.enter_context(_libraries().limit(limits=1))).result()
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if not _holders:
                _keeper(os.getpid()).submit(_limit.close).result()


@cache
def _keeper(process: int) -> ThreadPoolExecutor:
    """threadpoolctl 3.8 lets only the thread that set a limit lift it. A forked process needs a new one."""
    return ThreadPoolExecutor(1, "evojax_nn BLAS limit")


@cache
def _libraries() -> Any:
    import scipy.linalg  # noqa: F401  Only a library that is loaded can be found.
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")

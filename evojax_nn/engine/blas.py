"""On a CPU, JAX factors matrices with SciPy's LAPACK, whose threads fight with ours for the cores."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

# From about this size up, one matrix gains from several threads.
MIN_THREADED_WEIGHTS = 1000

_lock, _limit = threading.Lock(), ExitStack()
_holders = 0


@contextmanager
def one_thread() -> Iterator[None]:
    """The limit holds for the whole process, so the first thread in sets it and the last one out lifts it."""
    global _holders
    with _lock:
        if not _holders:
            _limit.enter_context(_libraries().limit(limits=1))
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if not _holders:
                _limit.close()


@cache
def _libraries() -> Any:
    import scipy.linalg  # noqa: F401  Only a library that is loaded can be found.
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")

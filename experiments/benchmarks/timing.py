"""How things are timed."""

import multiprocessing
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from importlib.util import find_spec
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

# From a seed to the final loss and the steps taken.
Runner = Callable[[int], tuple[float, int]]
Row = dict[str, Any]

# The last runner's BLAS threads spin on for a while. A shorter call is repeated for this long, then timed.
SETTLING_SECONDS = 0.2


class Timing(NamedTuple):
    """The first call, then medians over the warm ones."""

    first: float
    seconds: float
    step: float
    loss: float


def timed(function: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    started = perf_counter()
    result = function(*arguments)
    return perf_counter() - started, result


def race(runners: Mapping[str, Runner], n_seeds: int) -> dict[str, Timing]:
    """Take turns, seed by seed, so that a busy moment on the machine costs every runner alike."""
    first = {name: timed(run, 0)[0] for name, run in runners.items()}
    samples: dict[str, list[tuple[float, float, float]]] = {name: [] for name in runners}
    for seed in range(1, n_seeds + 1):
        for name, run in runners.items():
            started = perf_counter()
            seconds, (loss, steps) = timed(run, seed)
            while seconds < SETTLING_SECONDS and perf_counter() - started - seconds < SETTLING_SECONDS:
                seconds, _ = timed(run, seed)
            samples[name].append((seconds, seconds / max(steps, 1), loss))
    return {name: Timing(first[name], *map(float, np.median(samples[name], axis=0))) for name in runners}


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    """With nothing compiled, and with its own peak of memory."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def installed(peer: str) -> bool:
    if find_spec(peer) is None:
        print(f"{peer} is not installed, so it is skipped.")
    return find_spec(peer) is not None

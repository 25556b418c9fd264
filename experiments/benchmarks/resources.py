"""What a new process pays: the import, the first call, and memory."""

import os
import resource
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import jax
import numpy as np

import evojax_nn as enn
from benchmarks import peers
from benchmarks.methods import task_of
from benchmarks.tasks import Scope, generated
from benchmarks.timing import Row, in_new_process, installed, timed


def imports(scope: Scope) -> Iterator[Row]:
    """The whole process, as a multiple of one that only imports JAX."""
    scripts = ["import jax", "import evojax_nn", "from evojax_nn import train, BGA, LM"]
    rounds = [
        [timed(subprocess.check_call, [sys.executable, "-c", s])[0] for s in scripts]
        for _ in range(scope.count(9))
    ]
    medians = np.median(rounds, axis=0)
    for script, seconds in zip(scripts, medians, strict=True):
        yield {"script": script, "seconds": seconds, "against jax": seconds / medians[0]}


def first_call(scope: Scope) -> Iterator[Row]:
    """100 generations, then 100 LM steps, compilation included and imports not."""
    has_peers = installed("evosax") & installed("optimistix")
    for shape in (shape for shape in ("tiny", "small", "medium", "deep") if shape in scope.shapes):
        calls = [_our_first_call, _peers_first_call][: 1 + has_peers]
        rounds = [
            [in_new_process(call, shape, scope.count(100)) for call in calls]
            for _ in range(1 if scope.quick else 3)
        ]
        own, *peer = np.median(rounds, axis=0)
        yield {"shape": shape, "seconds": own} | (
            {"peer seconds": peer[0], "ratio": peer[0] / own} if peer else {}
        )


def first_fit(scope: Scope) -> Iterator[Row]:
    """What a quick `fit` of a small table adds to its warm time, beside an optimistix LM solve."""
    rounds = []
    for _ in range(1 if scope.quick else 3):
        with TemporaryDirectory() as folder:
            first, nearby = in_new_process(_added_by_fits, folder, [(200, 4), (300, 5)])
            (again,) = in_new_process(_added_by_fits, folder, [(200, 4)])
        rounds.append(
            [first, nearby, again, in_new_process(_solve_twice) if installed("optimistix") else np.nan]
        )
    *added, unit = np.median(rounds, axis=0)
    cases = "first ever", "a nearby shape in the same process", "the same shape in a new process"
    for case, seconds in zip(cases, added, strict=True):
        yield {"case": case, "seconds": seconds, "optimistix seconds": unit, "ratio": seconds / unit}


def many_shapes(scope: Scope) -> Iterator[Row]:
    """Quick fits of 200 tables in one process. Only the 80 narrowest share programs."""
    yield in_new_process(_fit_many_shapes, scope.count(200))


def _solve_twice() -> float:
    """What compilation adds to one optimistix LM solve."""
    run = peers.optimistix(task_of("medium"), "Cholesky", 100)
    return timed(run, 0)[0] - timed(run, 0)[0]


def _added_by_fits(folder: str, shapes: list[tuple[int, int]]) -> list[float]:
    os.environ["EVOJAX_NN_CACHE"] = folder
    calls = [partial(enn.fit, *generated(*shape), effort="quick", progress=False) for shape in shapes]
    return [timed(call)[0] - timed(call)[0] for call in calls]


def _fit_many_shapes(count: int) -> Row:
    for index in range(count):
        enn.fit(*generated(64 * (1 + index % 8), 3 + index // 8), effort="quick", progress=False)
        print(f"After {index + 1} tables, the peak is {peak_megabytes():,.0f} MB.", file=sys.stderr)
    return {"tables": count, "peak MB": peak_megabytes()}


def memory(scope: Scope) -> Iterator[Row]:
    """The process's peak resident memory, the table included. It leaves out an accelerator's own."""
    jobs = {
        "RGA, population 4,096, 8-16-1": (enn.RGA(population=4096, steps=3), 16, 100_000),
        "BGA, population 4,096, 8-16-1": (enn.BGA(population=4096, steps=3), 16, 100_000),
        "LM, 8-30-1 (301 weights)": (enn.LM(steps=3), 30, 1_000_000),
    }
    for name, (method, hidden, n_rows) in jobs.items():
        n_rows = scope.count(n_rows)
        yield {
            "job": name,
            "rows": n_rows,
            "peak MB": in_new_process(_peak_of_training, method, hidden, n_rows),
        }


def peak_megabytes() -> float:
    if sys.platform == "linux":  # There, `ru_maxrss` starts from the parent's peak.
        return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def _peak_of_training(method: enn.LM, hidden: int, n_rows: int) -> float:
    enn.train(*generated(n_rows, 8), hidden=hidden, stages=method, progress=False)
    return peak_megabytes()


def _our_first_call(shape: str, steps: int) -> float:
    task, train = task_of(shape), enn.train
    stages = [enn.BGA(population=task.population, steps=steps), enn.LM(steps=steps)]
    jax.devices()
    return timed(lambda: train(task.X, task.y, hidden=task.hidden, stages=stages, progress=False))[0]


def _peers_first_call(shape: str, steps: int) -> float:
    task = task_of(shape)
    both = jax.jit(peers.search_then_solve(task, steps, "Cholesky", steps))
    starts, key = task.starts(0, task.population).astype("float32"), jax.random.key(0)
    return timed(lambda: float(both(key, starts, task.on_device)))[0]

"""`enn.sweep` beside loops and `vmap` over the peers. Our times include building the data frame."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import jax
import jax.numpy as jnp
import numpy as np

import evojax_nn as enn
from benchmarks import peers
from benchmarks.resources import peak_megabytes
from benchmarks.tasks import XOR, Scope, generated, standardised, table
from benchmarks.timing import Row, Runner, in_new_process, installed, timed

POPULATION, STEPS = 64, 100
SIZES, N_SEEDS, N_FOLDS = (2, 4, 6, 8, 10, 12, 14, 16), 10, 5
TOLERANCE = 1e-6


def xor_sweep(scope: Scope) -> Iterator[Row]:
    """XOR from 2-4-1: a population of 64 for 100 generations, then up to 100 CG steps."""
    n_runs = scope.count(10_000)
    runners = {
        f"{method.__name__}, CG": partial(_xor_losses, method, n_runs) for method in (enn.RGA, enn.BGA)
    }
    if installed("evosax") & installed("optimistix"):
        runners["evosax, optimistix"] = _peers_xor(n_runs)
    rounds = [{name: timed(run) for name, run in runners.items()} for _ in range(scope.count(4))]
    warm = {name: np.median([each[name][0] for each in rounds[1:]]) for name in runners}
    for name, (first, losses) in rounds[0].items():
        row = {"stages": name, "runs": n_runs, "first call s": first, "warm s": warm[name]}
        row["MSE below 1e-4, %"] = 100 * np.mean(losses < 1e-4)
        yield row | (
            {"ratio": warm["evosax, optimistix"] / warm[name]} if "evosax, optimistix" in warm else {}
        )


def lm_sweep(scope: Scope) -> Iterator[Row]:
    """8 sizes x 10 seeds x 5 folds of up to 300 LM steps, compilation included."""
    X, y = table(scope.data, "concrete") if scope.data else generated(1030, 8)
    name, sizes, steps = "concrete" if scope.data else "generated", SIZES[: scope.count(8)], scope.count(300)
    n_rounds = 3 if peers.on_cpu() and not scope.quick else 1  # Time on an accelerator is dear.
    rounds = [in_new_process(_our_lm_sweep, X, y, sizes, steps) for _ in range(n_rounds)]
    first, warm, loss = np.median(rounds, axis=0)
    yield {"table": name, "solver": "enn.sweep", "seconds": first, "warm seconds": warm, "loss": loss}
    solvers = {
        f"SciPy {method}": partial(_in_turn, partial(peers.scipy_lm, method=method), compiles=False)
        for method in ("lm", "trf") * peers.on_cpu()
    }
    if installed("optimistix"):
        alone = partial(peers.optimistix, name="Cholesky", tolerance=TOLERANCE)
        solvers["optimistix"] = partial(_in_turn, alone, compiles=True) if peers.on_cpu() else _together
    rows = np.random.default_rng(0).permutation(len(y))[len(y) // N_FOLDS :]
    scaled = standardised(X[rows]), standardised(y[rows])
    for solver, measure in solvers.items():
        by_size = [measure(peers.Task(*scaled, (size,), N_SEEDS * N_FOLDS), steps) for size in sizes]
        compiling, running, losses = np.sum(by_size, axis=0)
        total = compiling + running
        yield {
            "table": name,
            "solver": solver,
            "seconds": total,
            "warm seconds": running,
            "loss": losses / len(sizes) * y[rows].var(),
            "ratio": total / first,
        }


def sweep_growth(scope: Scope) -> Iterator[Row]:
    """The XOR sweep, warm, as the runs grow tenfold. Each size has a process of its own."""
    for n_runs in (2, 20) if scope.quick else (10_000, 100_000):
        seconds, peak = in_new_process(_time_and_peak, n_runs)
        yield {"runs": n_runs, "seconds": seconds, "peak MB": peak}


def sweep_traffic(scope: Scope) -> Iterator[Row]:
    """What a run costs apart from its steps, which is what many devices cannot speed up."""
    n_runs, (X, y) = scope.count(10_000), generated(1030, 8)
    cases = {"XOR, 2-4-1": (*XOR, 4, n_runs), "1,030 rows, 8-16-1": (X, y, 16, scope.count(1000))}
    for name, (X, y, hidden, n_runs) in cases.items():
        call = partial(
            enn.sweep, X, y, hidden=hidden, stages=enn.CG(steps=0), seeds=range(n_runs), progress=False
        )
        call().to_frame()
        seconds, runs = timed(call)
        with TemporaryDirectory() as folder:
            call(checkpoint=Path(folder) / "all")  # A finished checkpoint holds what processes exchange.
            size = (Path(folder) / "all").stat().st_size
        row = {"runs": name, "µs to start and collect": 1e6 * seconds / n_runs}
        yield row | {
            "µs to tabulate": 1e6 * timed(runs.to_frame)[0] / n_runs,
            "bytes of result": size / n_runs,
        }


def _in_turn(make: Callable[..., Runner], task: peers.Task, steps: int, compiles: bool) -> tuple[float, ...]:
    """The seconds to compile and to run a size's fits, scaled up from three, and their median loss."""
    run = make(task, steps=steps)
    cold = timed(run, 0)[0] if compiles else 0
    seconds, results = zip(*(timed(run, seed) for seed in range(3)), strict=True)
    return max(cold - seconds[0], 0), np.mean(seconds) * task.population, np.median(results, axis=0)[0]


def _together(task: peers.Task, steps: int) -> tuple[float, ...]:
    """The same for all of a size's fits under `vmap`."""
    run = peers.optimistix_batch(task, steps, TOLERANCE)
    (cold, _), (warm, losses) = (timed(run, 0) for _ in range(2))
    return max(cold - warm, 0), warm, np.median(losses)


def _xor_losses(method: type[enn.RGA], n_runs: int) -> np.ndarray:
    stages = [method(population=POPULATION, steps=STEPS), enn.CG(steps=STEPS)]
    return (
        enn.sweep(*XOR, hidden=4, seeds=range(n_runs), stages=stages, progress=False)
        .to_frame()
        .loss.to_numpy()
    )


def _peers_xor(n_runs: int) -> Callable[[], np.ndarray]:
    task = peers.Task(*map(standardised, XOR), (4,), POPULATION)
    both = peers.search_then_solve(task, STEPS, "CG", STEPS)
    size = 500 if peers.on_cpu() else n_runs  # On a CPU, that is faster than one `vmap` over all.
    batched = jax.jit(
        lambda keys, starts, data: jax.lax.map(lambda run: both(*run, data), (keys, starts), batch_size=size)
    )
    starts = jnp.asarray(task.starts(0, n_runs * POPULATION).reshape(n_runs, POPULATION, -1), "float32")
    keys = jax.random.split(jax.random.key(0), n_runs)
    return lambda: np.asarray(batched(keys, starts, task.on_device)) * XOR[1].var()


def _our_lm_sweep(
    X: np.ndarray, y: np.ndarray, sizes: tuple[int, ...], steps: int
) -> tuple[float, float, float]:
    import pandas  # noqa: F401  Imports are not timed, here or for the peers.

    call = partial(
        enn.sweep, X, y, stages=enn.LM(steps=steps), seeds=range(N_SEEDS), folds=N_FOLDS, progress=False
    )
    (first, frame), (warm, _) = (timed(lambda: call(grid={"hidden": sizes}).to_frame()) for _ in range(2))
    return first, warm, frame.groupby("hidden").loss.median().mean()


def _time_and_peak(n_runs: int) -> tuple[float, float]:
    _xor_losses(enn.RGA, 2)
    return timed(_xor_losses, enn.RGA, n_runs)[0], peak_megabytes()

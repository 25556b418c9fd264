"""Each method, warm, through `enn.train`, beside its peers."""

from collections.abc import Iterator
from functools import partial
from itertools import product

import numpy as np
import optax

import evojax_nn as enn
from benchmarks import peers
from benchmarks.tasks import SHAPES, Scope, generated
from benchmarks.timing import Row, Runner, installed, race
from evojax_nn.core.method import Method

GENERATIONS = {"tiny": 300, "small": 300, "medium": 100, "large": 20, "wide": 50, "deep": 100, "short": 100}
LM_STEPS = {"small": 300, "medium": 100, "large": 30, "deep": 100, "short": 8}
N_SEEDS = 7
# Inputs, hidden nodes and rows of shapes that no method or kernel was tuned to.
UNTUNED = {"7-19-1": (7, (19,), 1333), "11-9-5-1": (11, (9, 5), 600)}


def task_of(shape: str, population: int | None = None) -> peers.Task:
    n_inputs, hidden, n_rows, usual = SHAPES[shape]
    return peers.Task(*generated(n_rows, n_inputs), hidden, population or usual)


def ours(task: peers.Task, method: Method, tolerance: float | None = None) -> Runner:
    def run(seed: int) -> tuple[float, int]:
        found = enn.train(
            task.X, task.y, hidden=task.hidden, stages=method, seed=seed, tolerance=tolerance, progress=False
        )
        return found.loss, found.steps

    return run


def generations(scope: Scope) -> Iterator[Row]:
    """One generation against evosax, which gets the best of six settings, chosen on another seed."""
    has_peer = installed("evosax")
    rivals = {"SimpleGA": ((enn.RGA, enn.BGA), (0.0, 0.5)), "SimulatedAnnealing": ((enn.SA,), (5.0, 0.001))}
    for shape, (peer, (methods, rates)) in product(scope.shapes, rivals.items()):
        task, steps = task_of(shape, scope.population), scope.count(GENERATIONS[shape])
        runners = {
            m.__name__: ours(task, m(population=task.population, steps=steps, patience=steps))
            for m in methods
        }
        if has_peer:
            run = peers.evosax(task, peer, steps, [100])
            std, rate = min(product((0.01, 0.03, 0.1), rates), key=lambda setting: run(100, *setting)[0])
            runners[peer] = partial(peers.evosax(task, peer, steps, range(N_SEEDS + 1)), std=std, rate=rate)
        timings = race(runners, scope.count(N_SEEDS))
        for method in methods:
            yield {"method": method.__name__} | _compared(
                shape, timings, method.__name__, "step", [peer] * has_peer
            )


def search_to_a_loss(scope: Scope) -> Iterator[Row]:
    """The time to reach the median loss of evosax's `CR_FM_NES` after 600 generations of 32.

    It gets the best of three first step sizes, chosen on other seeds. Our methods have their defaults, and
    give up after ten times its evaluations. A ratio is given only where most seeds reached the loss.
    """
    if not installed("evosax"):
        return
    population, steps, seeds = 32, scope.count(600), range(1, scope.count(5) + 1)
    shapes = {name: SHAPES[name][:3] for name in ("small", "medium", "deep") if name in scope.shapes}
    for shape, (n_inputs, hidden, n_rows) in (shapes | UNTUNED).items():
        task = peers.Task(*generated(n_rows, n_inputs), hidden, population)
        run = peers.evosax(task, "CR_FM_NES", steps, [0, *seeds, 100, 101])
        std = min((0.03, 0.1, 0.3), key=lambda std: run(100, std, 0)[0] + run(101, std, 0)[0])
        peer = partial(run, std=std, rate=0)
        goal = float(np.median([peer(seed)[0] for seed in seeds]))
        runners = {"CR_FM_NES": peer}
        for method in (enn.ES, enn.RGA, enn.SA):
            most = 10 * population * steps // method.population
            runners[method.__name__] = ours(task, method(steps=most, patience=most), goal)
        timings = race(runners, len(seeds))
        peer_seconds = timings.pop("CR_FM_NES").seconds
        for name, own in timings.items():
            row = {"method": name, "shape": shape, "ms": 1e3 * own.seconds, "loss": own.loss, "goal": goal}
            ratio = peer_seconds / own.seconds if own.loss <= goal else None
            yield row | {"peer ms": 1e3 * peer_seconds, "ratio": ratio}


def lm_steps(scope: Scope) -> Iterator[Row]:
    """One LM step, rejected ones included, against the fastest solver of optimistix and, on a CPU, SciPy."""
    has_peer = installed("optimistix")
    for shape in (shape for shape in LM_STEPS if shape in scope.shapes):
        task, steps = task_of(shape), scope.count(LM_STEPS[shape])
        rivals = {
            f"optimistix {name}": peers.optimistix(task, name, steps)
            for name in ("Cholesky", "QR") * has_peer
        }
        # MINPACK's LM refuses fewer rows than weights.
        names = ("lm" if len(task.y) >= task.starts(0).size else "dogbox", "trf") * peers.on_cpu()
        rivals |= {f"SciPy {name}": peers.scipy_lm(task, name, steps) for name in names}
        trial = race(rivals, 1)
        # Only the faster of each library's two goes on, since the slower can take minutes.
        pairs = zip(list(rivals)[::2], list(rivals)[1::2], strict=True)
        kept = [min(pair, key=lambda name: trial[name].step) for pair in pairs]
        runners = {"LM": ours(task, enn.LM(steps=steps, patience=steps))} | {
            name: rivals[name] for name in kept
        }
        timings = race(runners, scope.count(N_SEEDS))
        timings |= {name: timings[name]._replace(first=trial[name].first) for name in kept}
        yield _compared(shape, timings, "LM", "step", kept) | {
            "optimistix loss": timings[kept[0]].loss if has_peer else None
        }


def cg_to_a_loss(scope: Scope) -> Iterator[Row]:
    """The time to reach the median loss that SciPy's CG has after 100 steps."""
    has_peer = installed("optimistix")
    for shape in (shape for shape in scope.shapes if shape != "tiny"):
        task, most = task_of(shape), scope.count(5000)
        goal = float(
            np.median([peers.scipy_cg(task, scope.count(100), 0)(seed)[0] for seed in range(100, 103)])
        )
        rivals = {"SciPy": peers.scipy_cg(task, most, goal)} if peers.on_cpu() else {}
        if has_peer:
            rivals["optimistix"] = peers.optimistix(task, "CG", most, goal)
        timings = race({"CG": ours(task, enn.CG(steps=most), goal)} | rivals, scope.count(N_SEEDS))
        yield _compared(shape, timings, "CG", "seconds", list(rivals)) | {"goal": goal}


def descents(scope: Scope) -> Iterator[Row]:
    """One step of SD, SDM and Optax, against the same rule from optax in a bare loop."""
    rules = {enn.SD: optax.sgd(0.05), enn.SDM: optax.sgd(0.05, 0.9), enn.Optax: optax.adam(0.01)}
    for shape, method in product((shape for shape in scope.shapes if shape != "tiny"), rules):
        task, steps = task_of(shape), scope.count(1000)
        runners = {
            "own": ours(task, method(steps=steps, patience=steps)),
            "optax": peers.optax_scan(task, rules[method], steps),
        }
        timings = race(runners, scope.count(3))
        yield {"method": method.__name__} | _compared(shape, timings, "own", "step", ["optax"])


def fixed_cost(scope: Scope) -> Iterator[Row]:
    """A call that takes no step: checks, scaling, copies to and from the device, and the report."""
    for shape in scope.shapes:
        timing = race({"CG": ours(task_of(shape), enn.CG(steps=0))}, scope.count(3))["CG"]
        yield {"shape": shape, "µs": 1e6 * timing.seconds}


def _compared(shape: str, timings: dict, name: str, measure: str, rivals: list[str]) -> Row:
    own = timings[name]
    row = {"shape": shape, "µs": 1e6 * getattr(own, measure), "loss": own.loss, "first call s": own.first}
    if rivals:
        fastest = min(rivals, key=lambda rival: getattr(timings[rival], measure))
        peer = timings[fastest]
        row |= {"peer": fastest, "peer µs": 1e6 * getattr(peer, measure), "peer loss": peer.loss}
        row |= {"peer first call s": peer.first, "ratio": row["peer µs"] / row["µs"]}
    return row

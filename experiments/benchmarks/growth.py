"""`enn.grow` with its default settings."""

from collections.abc import Iterator
from itertools import count, product

import numpy as np

import evojax_nn as enn
from benchmarks import peers
from benchmarks.tasks import Scope, generated, standardised, table
from benchmarks.timing import Row, timed


def parity(scope: Scope) -> Iterator[Row]:
    """N-bit parity to a mean squared error of 0.001, at which no pattern can be wrong."""
    for bits in range(2, 3 if scope.quick else 8):
        X = np.array(list(product((0, 1), repeat=bits)))
        y = X.sum(axis=1) % 2
        runs = [enn.grow(X, y, tolerance=1e-3, seed=seed, progress=False) for seed in range(scope.count(50))]
        yield {
            "N": bits,
            "solved, %": 100 * np.mean([(run.model.predict(X).round() == y).all() for run in runs]),
            "at most N // 2 + 1 nodes, %": 100
            * np.mean([run.model.hidden[0] <= bits // 2 + 1 for run in runs]),
        }


def grow_to_a_loss(scope: Scope) -> Iterator[Row]:
    """Against sizes 1, 2, 3 and so on with SciPy's LM and three starts each. Warm medians over seeds."""
    (X, y), goal = (table(scope.data, "concrete"), 25) if scope.data else (generated(1030, 8), 0.1)

    def grown(seed: int) -> int:
        return enn.grow(X, y, tolerance=goal, seed=seed, progress=False).model.hidden[0]

    def by_sizes(seed: int, method: str) -> int:
        for size, start in ((size, start) for size in count(1) for start in range(3)):
            run = peers.scipy_lm(peers.Task(standardised(X), standardised(y), (size,), 0), method, 300)
            if run(3 * seed + start)[0] * y.var() <= goal:
                break
        return size

    runners = {
        "enn.grow": grown,
        "SciPy lm": lambda seed: by_sizes(seed, "lm"),
        "SciPy trf": lambda seed: by_sizes(seed, "trf"),
    }
    seeds = range(scope.count(7))
    for seed in seeds:  # Every width that the timed runs reach is compiled first.
        grown(seed)
    results = np.median([[timed(run, seed) for run in runners.values()] for seed in seeds], axis=0)
    for name, (seconds, nodes) in zip(runners, results, strict=True):
        yield {
            "solver": name,
            "MSE goal": goal,
            "seconds": seconds,
            "nodes": nodes,
            "ratio": seconds / results[0, 0],
        }

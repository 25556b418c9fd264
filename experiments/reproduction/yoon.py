"""Yoon's table: constructive learning against fixed sizes, over seven ranges of start weights."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import evojax_nn as enn
from benchmarks.tasks import Scope
from benchmarks.timing import Row
from evojax_nn.core.method import Method

# By range: ordinary training, then constructive, as iterations / MSE.
PUBLISHED = {
    0.001: ("13,172 / .0137", "1,227 / .0126"),
    0.01: ("4,644 / .0101", "452 / .0101"),
    0.1: ("18,726 / .0111", "684 / .0109"),
    1: ("5,863 / .0118", "576 / .0115"),
    2: ("6,963 / .0123", "635 / .0122"),
    5: ("diverges", "701 / .0126"),
    10: ("diverges", "817 / .0130"),
}
TOLERANCE = 0.02  # The paper's 0.01 is for half the squared error.
PAPERS_NETWORK: dict[str, Any] = {"activation": "logistic", "scale": False}
GRID = np.linspace(-2.6, 2.6, 400)


def curve(x: np.ndarray) -> np.ndarray:
    return np.exp(-((x - 1) ** 2)) + np.exp(-((x + 1) ** 2))


def sample(number: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(number)
    x = rng.uniform(-2.6, 2.6, 12)
    return x, curve(x) + rng.normal(0, 0.005**0.5, 12)


def fixed(method: Method, x: np.ndarray, y: np.ndarray, seeds: range, **options: Any) -> list[enn.Run]:
    return list(enn.sweep(x, y, hidden=4, stages=method, seeds=seeds, **PAPERS_NETWORK, **options))


def grown(x: np.ndarray, y: np.ndarray, seeds: range, **options: Any) -> list[enn.Run]:
    return [enn.grow(x, y, seed=seed, **options) for seed in seeds]


def trainers(scope: Scope) -> dict[str, Callable[..., list[enn.Run]]]:
    steps = scope.count(20_000)
    return {
        "fixed SDM": partial(fixed, enn.SDM(steps=steps, patience=steps, learning_rate=0.1)),
        "fixed LM": partial(fixed, enn.LM(steps=steps)),
        **{
            f"plain {name}": partial(grown, plain=True, node_init=name, **PAPERS_NETWORK)
            for name in ("lp", "qp", "random")
        },
        "default": grown,
    }


def constructive(scope: Scope) -> Iterator[Row]:
    """Medians over 10 samples of 12 points, with 10 seeds each. The test error is on the true curve."""
    for start_range, (ordinary, constructed) in list(PUBLISHED.items())[: scope.count(7)]:
        row: Row = {"w": start_range, "paper, ordinary": ordinary, "paper, constructive": constructed}
        for name, train in trainers(scope).items():
            runs = []
            for number in range(scope.count(10)):
                seeds = range(10 * number, 10 * number + scope.count(10))
                runs += train(*sample(number), seeds, tolerance=TOLERANCE, init=start_range, progress=False)
            steps, loss = np.median([(run.steps, run.loss) for run in runs], axis=0)
            errors = [np.mean((run.model.predict(GRID) - curve(GRID)) ** 2) for run in runs]
            row |= {
                name: f"{steps:,.0f} / {loss:.4f}".replace("/ 0.", "/ ."),
                f"{name}: met, %": 100 * np.mean([run.loss <= TOLERANCE for run in runs]),
                f"{name}: test MSE": np.median(errors),
                f"{name}: nodes": np.mean([run.model.hidden[0] for run in runs]),
            }
        yield row

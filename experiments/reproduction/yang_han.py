"""Yang and Han's tables: five rules and LM, alone and after the BGA. The line-heating data is synthetic."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

import evojax_nn as enn
from benchmarks.tasks import XOR, Scope
from benchmarks.timing import Row, timed
from evojax_nn.core.method import Method

NETWORK: dict[str, Any] = {"activation": "logistic", "output": "logistic", "scale": False, "init": 1.0}
RULES = (enn.RGA, enn.SA, enn.CG, enn.SDM, enn.SD, enn.LM)
POPULATION = 50
OTHER_SEEDS = range(10**6, 10**6 + 10)


@dataclass(frozen=True, eq=False)
class Case:
    """Errors are 100 times the mean squared error. `published` is alone, then after the BGA, by rule."""

    name: str
    X: np.ndarray
    y: np.ndarray
    hidden: int
    reduced: int
    goal: float
    steps: int
    n_seeds: int
    published: dict[str, tuple[str, str]]

    def sweep(self, hidden: int, stages: list[Method], seeds: range, **options: Any) -> enn.Sweep:
        settings = NETWORK | {"tolerance": self.goal / 100, "progress": False} | options
        return enn.sweep(self.X, self.y, hidden=hidden, stages=stages, seeds=seeds, **settings)

    def timed_frame(
        self, hidden: int, stages: list[Method], seeds: range, **options: Any
    ) -> tuple[float, pd.DataFrame]:
        """The warm seconds a run, and the runs."""
        self.sweep(hidden, [replace(stage, steps=0) for stage in stages], seeds, **options)
        seconds, runs = timed(lambda: self.sweep(hidden, stages, seeds, **options))
        return seconds / len(seeds), runs.to_frame().assign(error=lambda frame: 100 * frame.loss)


def line_heating(*counts: int) -> tuple[np.ndarray, np.ndarray]:
    """A stand-in for a plate's bend angle, on a grid of thickness, torch speed and perhaps power."""
    unit = np.array(list(product(*(np.linspace(0, 1, count) for count in counts))))
    power = 4000 + 4000 * unit[:, 2] if len(counts) == 3 else 6000
    heat = power / ((4 + 8 * unit[:, 1]) * (10 + 10 * unit[:, 0]) ** 2)
    angle = np.where(heat <= 6.27, 1.44e-3 * heat, 0.106 * heat / ((heat - 6.16) ** 2 + 73.6))
    return unit, 0.1 + 0.8 * (angle - angle.min()) / np.ptp(angle)


CASES = (
    Case("XOR", XOR[0], 0.25 + XOR[1] / 2, 4, 2, 1e-4, 1000, 1000, {
        "RGA": ("0 / 11", "3e-7 / 44"), "SA": ("3e-5 / 21", "1.6e-5 / 840"), "CG": ("0 / 5 *", "0 / 19"),
        "SDM": ("0.001957 / 1,000 *", "0.0002218 / 950"), "SD": ("0.005223 / 1,000 *", "0.0002424 / 980"),
    }),
    Case("LH1 (synthetic)", *line_heating(5, 5), 4, 2, 1e-4, 10_000, 100, {
        "RGA": ("0.000101 / 10,000", "0.001594 / 10,070"), "SA": ("0.005663 / 10,000", "0.004127 / 10,110"),
        "CG": ("0.000083 / 88", "0.0000994 / 430"), "SDM": ("0.000268 / 10,000", "0.000099 / 2,050"),
        "SD": ("0.001969 / 10,000 *", "0.0001 / 4,840"),
    }),
    Case("LH2 (synthetic)", *line_heating(4, 4, 3), 5, 3, 1e-3, 20_000, 100, {
        "RGA": ("0.008884 / 20,000", "0.012966 / 20,470"), "SA": ("0.035858 / 20,000", "0.036373 / 20,140"),
        "CG": ("0.000993 / 180", "0.000999 / 6,550"), "SDM": ("0.001 / 18,560", "0.024245 / 20,890"),
        "SD": ("0.001829 / 20,000 *", "0.032772 / 21,280"),
    }),
)  # fmt: skip


@cache
def rule_for(case: Case, rule: type[Method], steps: int) -> Method:
    """With the paper's budget of steps. It gives no learning rates, so the best of four on other seeds."""
    method = rule(steps=steps, patience=steps)
    if rule in (enn.RGA, enn.SA):
        return replace(method, population=POPULATION)
    if rule in (enn.SD, enn.SDM):
        summary = case.sweep(
            case.reduced, [method], OTHER_SEEDS, grid={"0.learning_rate": [1, 3, 10, 30]}
        ).summary()
        return replace(method, learning_rate=summary["0.learning_rate"][summary.median_loss.idxmin()])
    return method


def bga() -> Method:
    """A logistic network needs larger weights than the default range, which suits tanh on scaled data."""
    return enn.BGA(steps=100, weight_range=10)


def rules(scope: Scope) -> Iterator[Row]:
    """Medians over seeds. A caught run is nearer the best error of one node than of the reduced size."""
    for case in CASES[: 1 if scope.quick else None]:
        seeds, steps = range(scope.count(case.n_seeds)), scope.count(case.steps)
        searches = [case.sweep(size, [enn.LM()], range(scope.count(1000))) for size in (1, case.reduced)]
        midpoint = 100 * np.mean([runs.to_frame().loss.min() for runs in searches])
        for rule, hybrid in product(RULES[2:3] if scope.quick else RULES, (False, True)):
            method = rule_for(case, rule, steps)
            hidden, stages = (case.hidden, [bga(), method]) if hybrid else (case.reduced, [method])
            seconds, runs = case.timed_frame(hidden, stages, seeds)
            yield {
                "problem": case.name,
                "rule": "BGA, " * hybrid + method.name,
                "paper": case.published.get(method.name, ("", ""))[hybrid],
                "error": runs.error.median(),
                "steps": runs.steps.median(),
                "caught, %": 100 * np.mean(runs.error > midpoint),
                "nodes": runs.final_hidden.mean(),
                "ms a run": 1000 * seconds,
            }


def restarts(scope: Scope) -> Iterator[Row]:
    """The hybrid against the best of as many random starts, at its start size, as take the same time."""
    n_trials = scope.count(100)
    for case, refiner in product(CASES[: 1 if scope.quick else None], (enn.CG(), enn.LM())):
        seconds, hybrid = case.timed_frame(case.hidden, [bga(), refiner], range(n_trials))
        n_starts = max(int(seconds / case.timed_frame(case.hidden, [refiner], range(10 * n_trials))[0]), 1)
        starts = case.timed_frame(case.hidden, [refiner], range(scope.count(n_starts) * n_trials))[1]
        best = starts.loc[starts.groupby(starts.seed % n_trials).error.idxmin()]
        row: Row = {"problem": case.name, "refiner": refiner.name, "starts": n_starts}
        for label, runs in (("hybrid", hybrid), ("restarts", best)):
            row |= {f"{label} error": runs.error.median(), f"{label} weights": runs.n_weights.median()}
            row[f"{label} at goal, %"] = 100 * np.mean(runs.error <= case.goal)
        yield row

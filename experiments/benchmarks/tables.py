"""`enn.fit` on public tables, beside a grid search over MLPs and boosted trees, on the same splits."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.stats import gmean

import evojax_nn as enn
from benchmarks import rivals
from benchmarks.resources import peak_megabytes
from benchmarks.tasks import Scope, generated, held_out_rows, table
from benchmarks.timing import Row, in_new_process, timed
from evojax_nn.fitting.recipes import EFFORTS

Split = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]


def splits(scope: Scope, name: str) -> list[Split]:
    """Training inputs and targets, then test inputs and targets. Without --data, of a generated table."""
    X, y = table(scope.data, name) if scope.data else generated(66, 3)
    tests = held_out_rows(scope.data, name)[: scope.splits] if scope.data else [np.arange(6)]
    return [(np.delete(X, rows, 0), np.delete(y, rows), X[rows], y[rows]) for rows in tests]


def rmse(predict: rivals.Predictor, X: np.ndarray, y: np.ndarray) -> float:
    return float(np.sqrt(np.mean((predict(X) - y) ** 2)))


def is_covered(model: enn.Model, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Whether each row's target lies inside its 90% interval."""
    lower, upper = model.predict_interval(X, level=0.9)
    return (lower <= y) & (y <= upper)


def accuracy(scope: Scope) -> Iterator[Row]:
    """Mean test RMSE, and median seconds: warm from three splits on. Coverage is of 90% intervals."""
    solvers = {
        "grid search": partial(_rival, rivals.grid_search),
        "trees": partial(_rival, rivals.boosted_trees),
    }
    solvers = (solvers if scope.rivals else {}) | {
        effort: partial(fitted, effort) for effort in scope.efforts
    }
    rows = []
    for name in scope.tables:
        parts = splits(scope, name)
        turns = [{solver: run(part) for solver, run in solvers.items()} for part in parts]
        for solver in solvers:
            found = pd.DataFrame([turn[solver] for turn in turns])
            own = {"table": name, "solver": solver, "splits": len(parts), **found.mean()}
            rows.append(own | {"seconds": found.seconds.median(), "RMSE, first 5": found["model"][:5].mean()})
            if "ensemble" in found:
                rows[-1]["ensemble, first 5"] = found["ensemble"][:5].mean()
    yield from rows
    by_solver = pd.DataFrame(rows).set_index(["solver", "table"])
    for effort in scope.efforts if scope.rivals else ():
        own, grid = by_solver.loc[effort], by_solver.loc["grid search"]
        ratios = {name: gmean(own[name] / grid["model"]) for name in ("model", "ensemble")}
        yield {
            "table": "against the grid search",
            "solver": effort,
            "seconds": gmean(own.seconds / grid.seconds),
        } | ratios


def protein(scope: Scope) -> Iterator[Row]:
    """The first split at normal effort, in a new process, so with compilation."""
    part = splits(scope, "protein")[0]
    yield {"solver": "normal"} | in_new_process(_with_peak, part)
    if scope.rivals:
        yield {"solver": "grid search"} | _rival(rivals.grid_search, part)
        yield {"solver": "trees"} | _rival(rivals.boosted_trees, part)


def breeding(scope: Scope) -> Iterator[Row]:
    """Normal effort, beside searches that never compete or cross and have an eighth more generations instead.

    Errors are test RMSEs. All figures are geometric means over the tables, on their first five splits.
    """
    normal = EFFORTS["normal"]
    efforts = {"breeding": normal, "longer searches": replace(normal, breeds=False, generations=18)}
    rows = []
    for name in (name for name in scope.tables if name != "kin8nm"):
        for part in splits(scope, name)[:5]:
            for label, effort in efforts.items():
                with patch.dict(EFFORTS, normal=effort):
                    rows.append({"search": label, "table": name} | fitted("normal", part))
    means = {"model": "mean", "ensemble": "mean", "seconds": "median"}
    by_table = pd.DataFrame(rows).groupby(["search", "table"]).agg(means)
    yield from by_table.groupby("search").agg(gmean).reset_index().to_dict("records")


def fitted(effort: str, part: Split) -> Row:
    """The test RMSE, the stated error and the coverage of a fit's model and of its ensemble."""
    seconds, result = timed(partial(enn.fit, effort=effort, progress=False), *part[:2])
    X, y = part[2:]
    row = {"seconds": seconds, "weights": result.model.n_weights}
    for name, expected in (("model", result.error), ("ensemble", result.ensemble_error)):
        model = getattr(result, name)
        coverage = 100 * is_covered(model, X, y).mean()
        row |= {name: rmse(model.predict, X, y), f"{name} expected": expected, f"{name} coverage": coverage}
    return row


def _rival(fit: Callable[..., rivals.Predictor], part: Split) -> Row:
    seconds, predict = timed(fit, *part[:2])
    return {"seconds": seconds, "model": rmse(predict, *part[2:])}


def _with_peak(part: Split) -> Row:
    return fitted("normal", part) | {"peak MB": peak_megabytes()}

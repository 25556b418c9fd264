"""What `enn.fit` gains from physical knowledge: known derivatives, and known directions."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from numpy import exp, ndarray, sin, tanh

import evojax_nn as enn
from benchmarks import rivals
from benchmarks.formulas import FORMULAS, PHYSICAL, Formula
from benchmarks.tables import rmse
from benchmarks.tasks import Scope
from benchmarks.timing import Row, installed

STEP = 1e-5  # Of each input's range, for central differences.
NOISE, N_POINTS = 0.1, 10_000


def saturation(x: ndarray) -> ndarray:
    """It is almost flat in both of its first two inputs over much of their range."""
    return tanh(8 * x[0] - 3) * (2 + sin(4 * x[2])) / 3 - exp(-6 * x[1]) + 0.5 * x[2] * x[3]


# Each function, and the directions that are true of it.
DIRECTIONS = {
    "saturation": (Formula(saturation, [0] * 4, [1] * 4), {0: 1, 1: 1}),
    "friedman": (FORMULAS["friedman"], {3: 1, 4: 1}),
    "beam": (FORMULAS["beam"], {0: -1, 1: -1, 2: -1, 3: 1, 4: 1}),
    "circuit": (FORMULAS["circuit"], {0: -1, 1: 1, 3: -1}),
}


def gradients(scope: Scope) -> Iterator[Row]:
    """The test RMSE with exact gradients, over that without them and over that of SMT's GENN.

    Each function is fitted at 5 and at 10 rows an input, and the ratios are medians over the designs. GENN
    is SMT's gradient-enhanced network, with two layers of 12 nodes and 1,000 iterations.
    """
    fit, has_peer, rows = partial(enn.fit, effort=scope.effort, progress=False), installed("smt"), []
    for name in scope.chosen(FORMULAS):
        formula = FORMULAS[name]
        for rows_an_input in (5, 10)[: 1 if scope.quick else 2]:
            for seed in range(1 if scope.quick else scope.seeds):
                X, y, *test = formula.split(rows_an_input * len(formula.low), seed)
                slopes = derivatives(formula, X)
                own = rmse(fit(X, y, gradients=slopes).model.predict, *test)
                row = {"function": name, "kind": "physical" if formula in PHYSICAL else "bumpy"}
                row["with / without"] = own / rmse(fit(X, y).model.predict, *test)
                if has_peer and not scope.quick:
                    row["ours / GENN"] = own / rmse(rivals.gradient_enhanced(X, y, slopes), *test)
                rows.append(row)
    if rows:
        found = pd.DataFrame(rows)
        by_function = found.groupby(["function", "kind"], sort=False)
        yield from by_function.median().assign(designs=by_function.size()).reset_index().to_dict("records")
        yield {"function": "median", "kind": "all", **found.median(numeric_only=True), "designs": len(found)}


def derivatives(formula: Formula, X: ndarray) -> ndarray:
    steps = STEP * np.diag(np.subtract(formula.high, formula.low))
    rises = [formula.function((X + step).T) - formula.function((X - step).T) for step in steps]
    return np.transpose(rises) / (2 * steps.diagonal())


def monotone(scope: Scope) -> Iterator[Row]:
    """On 60 rows with noise of a tenth of the target's standard deviation, with and without true directions.

    A positive target's noise is at most a tenth of its value. Wrong slopes are counted on 10,000 fresh
    points in the training range, for both the model and the ensemble, and summed over the seeds.
    The RMSE is against the function without noise.
    """
    fit = partial(enn.fit, effort=scope.effort, progress=False)
    for name in scope.chosen(DIRECTIONS):
        (formula, signs), trials = DIRECTIONS[name], []
        for seed in range(1 if scope.quick else scope.seeds):
            (X, y, *test), rng = formula.split(60, seed), np.random.default_rng(seed)
            y = y + NOISE * np.minimum(y.std(), y if y.min() > 0 else np.inf) * rng.normal(size=len(y))
            points = rng.uniform(X.min(axis=0), X.max(axis=0), (N_POINTS, X.shape[1]))
            free, bounded = fit(X, y), fit(X, y, monotone=signs)
            trials.append(
                [
                    *(_n_wrong(result, points, signs) for result in (free, bounded)),
                    rmse(bounded.model.predict, *test) / rmse(free.model.predict, *test),
                ]
            )
        before, after, ratios = np.transpose(trials)
        yield {
            "function": name,
            "wrong slopes without": int(before.sum()),
            "wrong slopes with": int(after.sum()),
            "RMSE with / without, median": np.median(ratios),
            "highest": ratios.max(),
            "seeds": len(trials),
        }


def _n_wrong(result: enn.Fit, points: ndarray, signs: dict[int, int]) -> int:
    slopes = np.array([each.gradient(points)[:, list(signs)] for each in (result.model, result.ensemble)])
    return int(np.sum(slopes * list(signs.values()) < 0))

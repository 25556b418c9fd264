"""`enn.fit` as a surrogate for a simulator, beside a Gaussian process."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from joblib import Memory

from benchmarks import rivals
from benchmarks.formulas import FORMULAS, PHYSICAL
from benchmarks.tables import Split, fitted, rmse
from benchmarks.tasks import Scope
from benchmarks.timing import Row

PEERS = ("GP", "GP with logs")
RATIOS = {f"{own} / {peer}": (own, peer) for peer in PEERS for own in ("model", "ensemble")}


def simulators(scope: Scope) -> Iterator[Row]:
    """Test RMSE on 11 functions without noise, at 10 rows an input (at least 40) and at 256 rows.

    The Gaussian process (GP) is scikit-learn's. On the physical formulas it is also given the logarithms of
    the target and of every positive input. Coverage is of 90% intervals. The last rows give the medians of
    the ratios, and the share of designs on which the ensemble's RMSE is more than 5% above the model's.
    """
    fit_peer = Memory(scope.cache, verbose=0).cache(rivals.gaussian_process)
    rows = []
    for name in scope.chosen(FORMULAS):
        formula = FORMULAS[name]
        kind = "physical" if formula in PHYSICAL else "bumpy"
        for n_rows in [20] if scope.quick else [max(10 * len(formula.low), 40), 256]:
            part = formula.split(n_rows)
            row = {"function": name, "kind": kind, "rows": n_rows} | fitted(scope.effort, part)
            row["GP"] = rmse(fit_peer(*part[:2]).predict, *part[2:])
            if kind == "physical":
                row["GP with logs"] = _error_with_logarithms(fit_peer, part)
            rows.append(
                row | {key: row[own] / row[peer] for key, (own, peer) in RATIOS.items() if peer in row}
            )
    yield from rows
    for kind in (*dict.fromkeys(row["kind"] for row in rows), "all") if rows else ():
        designs = pd.DataFrame([row for row in rows if kind in (row["kind"], "all")])
        medians = designs.filter(RATIOS).dropna(axis="columns").median()
        loses = 100 * float(np.mean(designs.ensemble > 1.05 * designs.model))
        yield {"function": "median", "kind": kind, **medians, "ensemble loses, %": loses}


def _error_with_logarithms(fit: Callable[..., Any], part: Split) -> float:
    X, y, *test = part
    is_positive = (X > 0).all(axis=0)

    def logged(rows: np.ndarray) -> np.ndarray:
        return np.log(rows, out=rows.copy(), where=is_positive)

    peer = fit(logged(X), np.log(y))
    return rmse(lambda rows: np.exp(peer.predict(logged(rows))), *test)

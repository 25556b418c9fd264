"""What the default settings find."""

from collections.abc import Iterator

import numpy as np

import evojax_nn as enn
from benchmarks.tasks import XOR, Scope, held_out_rows, table
from benchmarks.timing import Row


def xor(scope: Scope) -> Iterator[Row]:
    """Default BGA then CG from 2-4-1."""
    runs = [
        enn.train(*XOR, hidden=4, stages=[enn.BGA(), enn.CG()], seed=seed)
        for seed in range(scope.count(1000))
    ]
    yield {
        "seeds": len(runs),
        "MSE below 1e-4, %": 100 * np.mean([run.loss < 1e-4 for run in runs]),
        "2-2-1, %": 100 * np.mean([run.model.hidden == (2,) for run in runs]),
    }


def yacht(scope: Scope) -> Iterator[Row]:
    """Default BGA then LM from 6-16-1: the mean over the first five splits."""
    if scope.data is None:
        print("yacht needs --data, so it is skipped.")
        return
    X, y = table(scope.data, "yacht")
    for seed in range(scope.count(5)):
        results = []
        for test in held_out_rows(scope.data, "yacht")[:5]:
            training = np.delete(X, test, axis=0), np.delete(y, test)
            model = enn.train(*training, hidden=16, stages=[enn.BGA(), enn.LM()], seed=seed).model
            results.append(
                (np.sqrt(np.mean((model.predict(X[test]) - y[test]) ** 2)), *model.hidden, model.n_weights)
            )
        yield {
            "seed": seed,
            **dict(zip(("test RMSE", "nodes", "weights"), np.mean(results, axis=0), strict=True)),
        }

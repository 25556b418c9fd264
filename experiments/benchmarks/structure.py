"""Whether `enn.fit` finds structures that are known, and how it classifies."""

from collections.abc import Iterator
from functools import partial
from time import perf_counter

import numpy as np
from sklearn import datasets
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold, train_test_split

import evojax_nn as enn
from benchmarks import rivals
from benchmarks.tables import rmse, splits
from benchmarks.tasks import Scope, table
from benchmarks.timing import Row, timed

fit = partial(enn.fit, progress=False)
RESTART_WIDTHS = [2, 4, 6, 8, 12, 16]
RESTART_METHODS = {"LM": enn.LM(steps=150), "LM with decay": enn.LM(steps=150, decay="evidence")}


def teacher(seed: int, n_rows: int) -> tuple[np.ndarray, np.ndarray, int]:
    """Inputs, whose second half is junk, targets with 2% noise, and the nodes of the network behind them."""
    rng = np.random.default_rng(seed)
    n_nodes, n_inputs = int(rng.integers(2, 9)), int(rng.integers(4, 9))
    X, first = rng.normal(size=(n_rows, 2 * n_inputs)), rng.normal(size=(n_inputs, n_nodes))
    nodes = np.tanh(
        X[:, :n_inputs] @ (1.5 * first / np.linalg.norm(first, axis=0)) + rng.uniform(-1, 1, n_nodes)
    )
    y = nodes @ (rng.uniform(0.5, 1.5, n_nodes) * rng.choice([-1, 1], n_nodes))
    return X, y + 0.02 * y.std() * rng.normal(size=n_rows), n_nodes


def teachers(scope: Scope) -> Iterator[Row]:
    """Teachers of 2 to 8 nodes on 4 to 8 inputs, with as many junk inputs and 1,000 rows."""
    found = []
    for seed in range(scope.count(30)):
        X, y, n_nodes = teacher(seed, 1000)
        model = fit(X, y).model
        found.append((model.hidden == (n_nodes,), max(model.inputs_used) < X.shape[1] / 2))
    exact, clean = 100 * np.mean(found, axis=0)
    yield {"teachers": len(found), "exact nodes, %": exact, "no junk input, %": clean}


def parity(scope: Scope) -> Iterator[Row]:
    """N-bit parity to an MSE of 0.001. Nodes are counted over both layers."""
    for n_bits in range(2, 2 + scope.count(6)):
        X = (np.arange(2**n_bits)[:, None] >> np.arange(n_bits)) & 1
        results = [fit(X, X.sum(axis=1) % 2, tolerance=1e-3, seed=seed) for seed in range(scope.count(10))]
        small = [r.status is enn.Status.TOLERANCE and sum(r.model.hidden) <= n_bits // 2 + 1 for r in results]
        yield {
            "N": n_bits,
            "seeds": len(results),
            "solved by at most N // 2 + 1 nodes, %": 100 * np.mean(small),
        }


def spirals(scope: Scope) -> Iterator[Row]:
    """Two spirals. A mean cross-entropy of 0.003 is below log(2) / 194, so it puts every point right."""
    if scope.data is None:
        return
    X, y = table(scope.data, "two-spirals")
    for tolerance in (0.003, None):
        models = [
            fit(X, y, task="classification", tolerance=tolerance, seed=s).model for s in range(scope.count(5))
        ]
        right = [int((model.predict(X) == y).sum()) for model in models]
        yield {"tolerance": str(tolerance), "right": right, "weights": [model.n_weights for model in models]}


def classes(scope: Scope) -> Iterator[Row]:
    """Test log loss over five folds of scikit-learn's bundled tables."""
    for name in ("breast_cancer", "wine", "iris"):
        X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
        losses = []
        for train, test in StratifiedKFold(scope.count(5), shuffle=True, random_state=0).split(X, y):
            result = fit(X[train], y[train], task="classification")
            rival = rivals.tuned_classifier(X[train], y[train])
            predictors = result.model.predict_proba, result.ensemble.predict_proba, rival
            losses.append([log_loss(y[test], predict(X[test])) for predict in predictors])
        yield {
            "table": name,
            **dict(zip(("model", "ensemble", "tuned MLP"), np.mean(losses, axis=0), strict=True)),
        }


def equal_time(scope: Scope) -> Iterator[Row]:
    """Against LM from random starts over six sizes, with and without decay, for at least as long as `fit`.

    Restarts train on four fifths of the training rows, and are picked by their error on the other fifth. A
    restart wins if it has fewer weights than our model, and its test RMSE is at most 5% above ours. The
    lists have an item for each split: whether the one picked overall wins, and the hidden sizes whose own
    pick wins.
    """
    n_splits, widths = 1 if scope.quick else 3, RESTART_WIDTHS[: scope.count(len(RESTART_WIDTHS))]
    problems = {name: splits(scope, name)[:n_splits] for name in scope.tables if name != "kin8nm"}
    n_rows = 60 if scope.quick else 1000
    problems["teachers"] = [
        (X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:])
        for X, y, _ in (teacher(seed + 1, 2 * n_rows) for seed in range(n_splits))
    ]
    for name, parts in problems.items():
        found: dict[str, list[Row]] = {label: [] for label in RESTART_METHODS}
        for index, (X, y, *test) in enumerate(parts):
            call = partial(fit, X, y, effort=scope.effort)
            if name == "teachers" or index == 0:
                call()  # Compiles.
            seconds, result = timed(call)
            for label, method in RESTART_METHODS.items():
                found[label].append(against_picks(result.model, picked(X, y, method, widths, seconds), test))
        for label, by_split in found.items():
            lists = {key: [row[key] for row in by_split] for key in by_split[0]}
            means = {key: np.mean(lists[key]) for key in ("our RMSE", "picked RMSE")}
            yield {"table": name, "restarts": label} | lists | means


def against_picks(ours: enn.Model, picks: dict[int, enn.Model], test: list[np.ndarray]) -> Row:
    """`picks` has a model for each hidden size, and the first is the one picked overall."""
    our_error, errors = rmse(ours.predict, *test), {n: rmse(picks[n].predict, *test) for n in picks}
    winners = [n for n in picks if picks[n].n_weights < ours.n_weights and errors[n] <= 1.05 * our_error]
    best = next(iter(picks))
    return {
        "our RMSE": our_error,
        "our weights": ours.n_weights,
        "picked RMSE": errors[best],
        "picked weights": picks[best].n_weights,
        "picked wins": best in winners,
        "sizes that win": sorted(winners),
    }


def picked(
    X: np.ndarray, y: np.ndarray, method: enn.LM, widths: list[int], seconds: float
) -> dict[int, enn.Model]:
    """The best restart of each size on the validation rows, from the lowest validation error up."""
    X, held_X, y, held_y = train_test_split(X, y, test_size=0.2, random_state=0)
    sweep = partial(enn.sweep, X, y, stages=method, grid={"hidden": widths}, progress=False)
    sweep()  # Compiles.
    started, sweeps = perf_counter(), []
    while perf_counter() - started < seconds:
        sweeps.append(sweep(seeds=range(4 * len(sweeps), 4 * len(sweeps) + 4)))
    models = [run.model for runs in sweeps for run in runs]
    picks: dict[int, enn.Model] = {}
    for model in sorted(models, key=lambda model: rmse(model.predict, held_X, held_y)):
        picks.setdefault(sum(model.hidden), model)
    return picks

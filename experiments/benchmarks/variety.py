"""The other kinds of work, on a shape that nothing was tuned to, and on ten times its rows."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

import evojax_nn as enn
from benchmarks import peers, rivals
from benchmarks.tasks import Scope, generated, standardised
from benchmarks.timing import Row, Runner, installed, race, timed
from evojax_nn.core.method import Method

N_INPUTS, HIDDEN, ROWS, POPULATION, N_OUTPUTS = 9, (13,), (700, 7000), 150, 4


def absolute(predictions: jax.Array, targets: jax.Array) -> jax.Array:
    return jnp.abs(predictions - targets)


def softened(predictions: jax.Array, targets: jax.Array) -> jax.Array:
    return jnp.arcsinh(predictions - targets)


class AbsoluteError(peers.Task):
    def loss(self, weights: Any, data: tuple[Any, Any]) -> Any:
        return jnp.abs(self.residuals(weights, data)).mean()


class SoftenedError(peers.Task):
    def residuals(self, weights: Any, data: tuple[Any, Any], xp: Any = jnp) -> Any:
        return softened(super().residuals(weights, data), 0)


class Classes(peers.Task):
    """`y` holds indicators."""

    def loss(self, weights: Any, data: tuple[Any, Any]) -> Any:
        return optax.softmax_cross_entropy(self.values(weights, data[0], jnp)[-1], data[1]).mean()


def other_steps(scope: Scope) -> Iterator[Row]:
    """The peer's time for a warm step over ours. It is `SimpleGA`, optimistix's LM or a bare optax loop."""
    if not installed("evosax") & installed("optimistix"):
        return
    tables = [_tables(n_rows) for n_rows in ROWS[: scope.count(2)]]
    for name, (method, kind, targets, options) in {
        "BGA": (enn.BGA, peers.Task, "one", {}),
        "RGA, own loss": (enn.RGA, AbsoluteError, "one", {"loss": absolute}),
        "RGA, 4 classes": (enn.RGA, Classes, "classes", {"task": "classification"}),
        "RGA, 4 outputs": (enn.RGA, peers.Task, "several", {}),
        "Optax, own loss": (enn.Optax, AbsoluteError, "one", {"loss": absolute}),
        "Optax, 4 classes": (enn.Optax, Classes, "classes", {"task": "classification"}),
        "LM, own residuals": (enn.LM, SoftenedError, "one", {"residuals": softened}),
        "LM, 4 outputs": (enn.LM, peers.Task, "several", {}),
    }.items():
        row: Row = {"work": name}
        for X, all_targets in tables:
            task = kind(X, y := all_targets[targets], HIDDEN, POPULATION)
            stage, peer = _stage_and_peer(method, task, scope.count(500 if method is enn.Optax else 30))
            ours = partial(_trained, X, y.argmax(axis=1) if kind is Classes else y, stage, options)
            times = race({"ours": ours, "peer": peer}, scope.count(3))
            row[f"{len(X):,} rows"] = times["peer"].step / times["ours"].step
        yield row | {"first call s": times["ours"].first, "peer's s": times["peer"].first}


def other_calls(scope: Scope) -> Iterator[Row]:
    """Whole calls in seconds, first and warm, beside the grid search over scikit-learn's MLPs."""
    for n_rows in ROWS[: scope.count(2)]:
        (X, targets), quiet = _tables(n_rows), {"progress": False}
        y, labels = targets["one"], targets["classes"].argmax(axis=1)
        sizes = {"hidden": [3, 7, 13]}
        calls: dict[str, tuple[Callable[[], Any], Callable[[], Any] | None]] = {
            "EvoRegressor, quick": (
                partial(enn.EvoRegressor("quick").fit, X, y),
                partial(rivals.grid_search, X, y),
            ),
            "EvoRegressor, quick, 4 outputs": (
                partial(enn.EvoRegressor("quick").fit, X, targets["several"]),
                partial(rivals.grid_search, X, targets["several"]),
            ),
            "EvoClassifier, quick": (
                partial(enn.EvoClassifier("quick").fit, X, labels),
                partial(rivals.tuned_classifier, X, labels),
            ),
            "train, Memetic": (partial(enn.train, X, y, hidden=HIDDEN, stages=enn.Memetic(), **quiet), None),
            "grow": (partial(enn.grow, X, y, tolerance=0.03, **quiet), None),
            "sweep of 36 CG runs": (
                partial(enn.sweep, X, y, stages=enn.CG(), seeds=range(4), folds=3, grid=sizes, **quiet),
                None,
            ),
        }
        for name, (ours, peer) in calls.items():
            row = {"call": name, "rows": n_rows, "first s": timed(ours)[0], "warm s": timed(ours)[0]}
            yield row | {"grid search s": peer and timed(peer)[0]}


def _tables(n_rows: int) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    (X, y), rng = generated(n_rows, N_INPUTS), np.random.default_rng(0)
    several = np.sin(X @ rng.normal(size=(N_INPUTS, N_OUTPUTS)) / 3) + 0.1 * rng.normal(
        size=(n_rows, N_OUTPUTS)
    )
    return X, {
        "one": y,
        "several": standardised(several),
        "classes": np.eye(N_OUTPUTS)[several.argmax(axis=1)],
    }


def _stage_and_peer(method: Any, task: peers.Task, steps: int) -> tuple[Method, Runner]:
    fixed = {"steps": steps, "patience": steps}
    if method is enn.LM:
        return method(**fixed), peers.optimistix(task, "Cholesky", steps)
    if method is enn.Optax:
        return method(**fixed), peers.optax_scan(task, optax.adam(0.01), steps)
    peer = partial(peers.evosax(task, "SimpleGA", steps, range(4)), std=0.03, rate=0.5)
    return method(population=POPULATION, **fixed), peer


def _trained(X: np.ndarray, y: np.ndarray, stage: Method, options: dict, seed: int) -> tuple[float, int]:
    run = enn.train(X, y, hidden=HIDDEN, stages=stage, seed=seed, progress=False, **options)
    return run.loss, run.steps

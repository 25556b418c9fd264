"""Models of every kind, built from random weights, with tables that suit them. Nothing here compiles."""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from evojax_nn.core.status import Status
from evojax_nn.data.scaling import Columns, Scaling
from evojax_nn.data.schema import Schema
from evojax_nn.data.table import as_table, as_targets
from evojax_nn.fitting.result import Fit, Front, FrontRow, HeldOut
from evojax_nn.model import Model
from evojax_nn.model.intervals import Calibration
from evojax_nn.network.architecture import Architecture
from evojax_nn.network.network import Network

AWKWARD = [
    *("a*/b", "<script>", "=1+1", "for", "50% load", "$x$", "두께", "what??/", "back\\slash\\"),
    *("two\nlines", "\"\"\"'''", "_{a}--#&", "[é]1^~", "/*${name}\u202e"),
]
ROWS = 60


class Case(NamedTuple):
    model: Model
    X: pd.DataFrame | np.ndarray
    y: pd.DataFrame | np.ndarray


def built(X, y, *hidden, task=None, kept=1.0, logged=(None, None), **activations):
    """A network for each of `hidden`, in which each weight is live with the probability `kept`.

    `logged` marks the networks' inputs and the targets to take logarithms of.
    """
    rng, inputs, targets = np.random.default_rng(0), as_table(X, "X"), as_targets(y, task)
    networks = []
    for sizes in hidden:
        shape = Architecture((inputs.n_columns, *sizes, targets.n_columns), **activations)
        active = rng.random(shape.n_weights) < kept
        for layer in shape.split(active):
            layer[:, -1] = True
        network = Network.compacted(shape, 0.7 * rng.normal(size=shape.n_weights), active)
        networks.append(Network(network.architecture, network.weights * network.active, network.active))
    scalings = [
        Scaling.standard(Columns(table.values), np.full(len(X), 1 / len(X)), own)
        for table, own in zip((inputs, targets), logged, strict=True)
    ]
    if targets.coding.has_levels:
        scalings[1] = Scaling.identity(targets.n_columns)
    schema = Schema(inputs.coding, targets.coding, *scalings, None).widened(Columns(inputs.values))
    return Case(Model(tuple(networks), schema), X, y)


def calibrated(case):
    """With intervals that are sized on its own rows."""
    model, X, y = case
    rows = model.schema.inputs(X).values
    residuals = model.schema.targets(y).values - model.predict_rows(rows)
    size = 1 + sum(model.networks[0].architecture.hidden or [residuals.shape[1]])
    calibration = Calibration(np.sort(np.abs(residuals), axis=0), 0.1 * np.eye(size))
    return Case(replace(model, calibration=calibration), X, y)


def as_fit(case, held_out=None):
    """What `fit` would return for this model, with made-up errors and shares."""
    model, X, y = case = case if case.model.classes is not None else calibrated(case)
    rows, names = np.arange(len(X))[::-2], model.schema.input_names
    predict = model.predict if model.classes is None else model.predict_proba
    held_out = held_out or HeldOut(rows, predict(X)[rows])
    errors = 0.25 * np.arange(1, len(model.schema.target_names) + 1)
    shares = {names[index]: 1 / len(model.inputs_used) for index in model.inputs_used}
    shares |= {name: 0.0 for name in names if name not in shares}
    front, targets = Front([FrontRow(model, errors)]), model.schema.targets(y).values[held_out.rows]
    return Fit(model, model, front, errors, errors / 2, shares, held_out, Status.COMPLETE, targets)


@cache
def cases():
    rng = np.random.default_rng(1)
    X, y = rng.normal(size=(ROWS, 3)), rng.normal(size=ROWS)
    named = pd.DataFrame(rng.normal(size=(ROWS, len(AWKWARD))), columns=AWKWARD)
    mixed = pd.DataFrame(
        {
            "load": X[:, 0],
            "두께": np.resize(AWKWARD, ROWS),
            "cylinders": pd.Categorical(rng.choice([1, 2, 4], ROWS)),
            "coated": rng.choice(["no", "yes"], ROWS),
            "speed": 50 + 10 * X[:, 1],
        }
    )
    targets = pd.DataFrame(X[:, ::-1] * [1e-4, 1, 1e5], columns=["$x$", "two\nlines", "<script>"])
    positive = mixed.assign(load=np.exp(3 * X[:, 0]))
    is_logged = as_table(positive, "X").coding.sources == 0
    return {
        "pruned": built(named, y, (6,), kept=0.5),
        "two layers": built(X, targets, (5, 3), activation="logistic", output="logistic"),
        "linear": built(X, y[:, None], ()),
        "constant": built(X, y, (3, 2), kept=0),
        "huge": built(X + 1e9, y * 1e23, (4,)),
        "tiny": built((X[:, :1] + 3) * 1e-60, (y + 3) * 1e-60, (4,)),
        "categories": built(mixed, y, (4,)),
        "ensemble": built(mixed, targets, (4,), (3, 5, 2), (), (0,)),
        "logarithms": built(
            positive, np.exp(targets / targets.std()), (4,), logged=(is_logged, [True, False, True])
        ),
        "logged ensemble": built(positive, np.exp(y), (4,), (2, 2), (), logged=(is_logged, [True])),
        "logged classes": built(np.exp(X), y > 0, (4,), logged=([True, False, True], None)),
        "two classes": built(X, y > 0, (4,)),
        "numbered classes": built(X, rng.choice([7, 30, 500], (ROWS, 1)), (5,), task="classification"),
        "voting on two": built(X, np.where(y > 0, "yes", "no"), (4,), (2, 2)),
        "voting": built(mixed, np.resize(AWKWARD, ROWS), (6,), (5, 4), ()),
    }


def with_random_logarithms(seed):
    """A model of three inputs and two targets, and rows that reach its floors, zero and below."""
    rng = np.random.default_rng(seed)
    X, y = (np.exp(rng.normal(size=(20, n))) * 10.0 ** rng.integers(-12, 12, n) for n in (3, 2))
    logged = [rng.permutation(n) < rng.integers(n + 1) for n in (3, 2)]
    hidden = [[(3,)], [(2, 2)], [(3,), (2,)]][seed % 3]
    low = X.min(axis=0)
    return built(X, y, *hidden, logged=logged).model, np.vstack([X, low * [[1], [0.5], [0], [-3]], -X[:2]])

"""`find_inputs`: it checks its arguments, searches, and picks the solutions to report."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from evojax_nn.decide.arguments import N_ROWS
from evojax_nn.decide.goal import Goal
from evojax_nn.decide.search import Search
from evojax_nn.decide.space import Space
from evojax_nn.model import Model
from evojax_nn.model.intervals import LEVEL
from evojax_nn.problem.options import SEED

# Two solutions are distinct if some input differs by this share of its range.
DISTINCT = 0.05
# In standard deviations of the output, how much worse than the best an optimum may always be.
NEGLIGIBLE = 1e-3
WIDE = 3  # Bounds are very wide if they span this many times the training range.


@dataclass(frozen=True, eq=False, repr=False)
class Found:
    """The result of `find_inputs`. Each member has a row for each solution, and the best comes first.

    For a column of wanted values, row i is the best solution for value i.

    Attributes:
        inputs: A pandas frame, or an array if the model's inputs have no names.
        prediction: What `model.predict(inputs)` gives.
        interval: The lower and the upper bounds from `model.predict_interval`. A model that is not from `fit`
            has none, and gives None.
        status: "reached" if the goal is met. It is "unreachable" if the row only comes as near to the wanted
            value as the search could, and "infeasible" if no inputs were found that meet the constraints.
    """

    inputs: Any
    prediction: np.ndarray
    interval: tuple[np.ndarray, np.ndarray] | None
    status: np.ndarray

    @property
    def reached(self) -> np.ndarray:
        """For each row, whether its status is "reached"."""
        return self.status == "reached"

    def __repr__(self) -> str:
        import pandas as pd

        parts = {"inputs": self.inputs, "prediction": self.prediction}
        parts |= dict(zip(("lower", "upper"), self.interval or (), strict=False)) | {"status": self.status}
        frames = {name: pd.DataFrame(part) for name, part in parts.items()}
        named = {
            name: own.rename(columns={0: ""}) if own.shape[1] == 1 else own for name, own in frames.items()
        }
        return pd.concat(named, axis=1).to_string(max_rows=20)


def find_inputs(
    model: Model,
    goal: Any,
    bounds: Any = None,
    fixed: Any = None,
    constraints: Any = None,
    *,
    n: int = 5,
    level: float = 0.9,
    seed: int = 0,
) -> Found:
    """Find the inputs at which a model's outputs are lowest, are highest, or have a wanted value.

    Of solutions that meet the goal equally well, the one that the model is surest of comes first.

    Args:
        model: A model that predicts numbers, such as `result.model`.
        goal: "min", "max", a wanted value, or a column of wanted values to solve as one batch. For a model
            with several outputs, pass a dict of these by the outputs' names.
        bounds: `(low, high)`, where each is a number or has one for each input, or a dict of such pairs by
            name. A column of categories takes a list of those allowed. The default is the training range.
        fixed: A dict that gives the values of the inputs that may not change.
        constraints: A dict that gives outputs a pair `(low, high)` to stay within. Either end may be None.
        n: The most solutions to return, if the goal is not a batch.
        level: The share of new targets that the intervals hold.
        seed: Sets all random draws.

    Raises:
        ValueError: If an argument is invalid, before the search starts.

    Examples:
        >>> import numpy as np, evojax_nn as enn
        >>> x = np.linspace(0, 3, 20)
        >>> model = enn.train(x, x**2, hidden=3, stages=enn.LM()).model
        >>> enn.find_inputs(model, goal=4.0, n=1).reached.tolist()
        [True]
    """
    if not isinstance(model, Model):
        raise ValueError(f"model must be a Model, such as result.model, not a {type(model).__name__}.")
    schema = model.schema
    if schema.classes is not None:
        raise ValueError(
            "This model predicts classes. Inputs can be found only for one that predicts numbers."
        )
    if schema.input_range is None:
        raise ValueError("This model's file is too old to hold its training range. Fit it again.")
    goal = Goal.checked(goal, constraints, schema.target_names)
    space = Space.checked(schema.input_coding, schema.input_range, bounds, fixed)
    space = space.with_logarithms(schema.input_scaling.logged)
    n, level, seed = N_ROWS.checked("n", n), LEVEL.checked("level", level), SEED.checked("seed", seed)

    rng = np.random.default_rng(seed)
    search: Any = _quickly if goal.is_batch and not goal.signs.any() else partial(_thoroughly, count=n)
    values, status = search(model, space, goal, rng=rng)
    # Within very wide bounds, random points all but miss the part where the model varies.
    inner = space.within(schema.input_range)
    if (status != "reached").any() and (np.ptp(space.ends, axis=0) > WIDE * np.ptp(inner.ends, axis=0)).any():
        inner_values, inner_status = search(model, inner, goal, rng=rng)
        is_reached = inner_status == "reached"
        if goal.is_batch:
            values[is_reached], status[is_reached] = inner_values[is_reached], inner_status[is_reached]
        elif is_reached.any():
            values, status = inner_values, inner_status
    table = space.table(values)
    interval = None if model.calibration is None else model.predict_interval(table, level)
    return Found(space.labelled(values), model.predict(table), interval, status)


def _quickly(
    model: Model, space: Space, goal: Goal, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """One run reaches most wanted values of a batch, so only the others get a thorough search."""
    search = Search(model, space, goal)
    points = search.run_once(rng)
    values, status = space.values(points[:, 0]), _status(*search.shortfalls(points)[:2], search.tolerance)
    if (is_open := status != "reached").any():
        rest = replace(goal, wanted=goal.wanted[is_open])
        values[is_open], status[is_open] = _thoroughly(model, space, rest, 1, rng)
    return values, status


def _thoroughly(
    model: Model, space: Space, goal: Goal, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The values and the status of up to `count` solutions, or of the best for each problem of a batch."""
    search = Search(model, space, goal)
    points = search.run(rng)
    violations, misses, losses = search.shortfalls(points)
    values = space.values(points.reshape(-1, points.shape[2]))
    order, is_solution = _ranked(violations, misses, losses, search.doubts(points), search.tolerance)
    if goal.is_batch:
        chosen = order[:, 0] + order.shape[1] * np.arange(len(order))
    else:
        chosen = _distinct(order[0, is_solution[0, order[0]]], space.places(space.rows(values)), count)
    return values[chosen], _status(violations, misses, search.tolerance)[chosen]


def _status(violations: np.ndarray, misses: np.ndarray, tolerance: float) -> np.ndarray:
    faults = [violations > tolerance, misses > tolerance]
    return np.select(faults, ["infeasible", "unreachable"], "reached").ravel()


def _ranked(
    violations: np.ndarray, misses: np.ndarray, losses: np.ndarray, doubts: np.ndarray, tolerance: float
) -> tuple[np.ndarray, np.ndarray]:
    """The order of each problem's runs, and whether the model cannot tell each run from the best.

    Constraints count first, then wanted values, then the outputs to minimise or maximise, and then doubt.
    """
    for own in (violations, misses):
        own = np.where(np.isinf(losses), np.inf, np.where(own > tolerance, own + tolerance, 0))
        losses = np.where(own <= own.min(axis=1, keepdims=True) + tolerance, losses, np.inf)
    gaps = losses - losses.min(axis=1, keepdims=True)
    order = np.lexsort((doubts, np.maximum(gaps, tolerance)))
    return order, gaps <= np.maximum(np.take_along_axis(doubts, order[:, :1], 1), NEGLIGIBLE)


def _distinct(order: np.ndarray, places: np.ndarray, count: int) -> np.ndarray:
    """The first runs in `order` that lie apart from all earlier ones."""
    chosen: list[int] = []
    while len(order) and len(chosen) < count:
        chosen.append(order[0])
        order = order[np.abs(places[order] - places[order[0]]).max(axis=1) > DISTINCT]
    return np.array(chosen)

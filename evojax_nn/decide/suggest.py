"""`suggest`: it checks its arguments, plans the experiments, and gives them the form of the user's table."""

from dataclasses import replace
from typing import Any

import numpy as np

from evojax_nn.data.coding import Coding
from evojax_nn.data.dataset import Dataset
from evojax_nn.data.table import Table, as_matching_table, as_table, as_targets
from evojax_nn.decide.arguments import N_ROWS
from evojax_nn.decide.goal import Goal
from evojax_nn.decide.planner import Planner
from evojax_nn.decide.space import Space
from evojax_nn.decide.surrogate import surrogate_of
from evojax_nn.engine import blas
from evojax_nn.fitting.preparation import prepare
from evojax_nn.fitting.recipes import EFFORTS
from evojax_nn.problem.options import SEED


def suggest(
    X: Any,
    y: Any,
    n: int = 5,
    goal: Any = None,
    bounds: Any = None,
    *,
    fixed: Any = None,
    pending: Any = None,
    seed: int = 0,
) -> Any:
    """Choose the next experiments. They are spread out, and none of them repeats a row of `X`.

    The choice is based on a Gaussian process that is fitted to the table, so no network is trained.

    Args:
        X: The inputs of the experiments so far, as for `fit`.
        y: Their results, which must be numbers.
        n: How many experiments to choose.
        goal: With None, the experiments are those that teach the most. With "min", "max" or a wanted value,
            they are those that promise most to improve on the best row. If `y` has several columns, pass a
            dict that gives the goal of one of them.
        bounds: As for `find_inputs`. The default is the range of `X`.
        fixed: A dict that gives the values of the inputs that may not change.
        pending: The inputs of experiments that have no result yet. The new ones keep away from these.
        seed: Sets all random draws.

    Returns:
        A row for each experiment, in the form of `X`.

    Raises:
        ValueError: If an argument is invalid, or the bounds do not hold `n` new experiments.

    Examples:
        >>> import numpy as np, evojax_nn as enn
        >>> X = np.random.default_rng(0).uniform(-1, 1, (12, 2))
        >>> enn.suggest(X, (X**2).sum(axis=1), n=3, goal="min").shape
        (3, 2)
    """
    n, seed = N_ROWS.checked("n", n), SEED.checked("seed", seed)
    given = Dataset.checked(as_table(X, "X"), as_targets(y, None))
    if given.targets.coding.has_levels:
        raise ValueError("y holds classes. Experiments can be suggested only for results that are numbers.")
    if len(given) < 2:
        raise ValueError("X has 1 row. At least 2 are needed.")
    if goal is not None:
        given, goal = _for_one_output(given, Goal.checked(goal, None, given.targets.coding.target_names))
    waiting = given.inputs.values[:0]
    if pending is not None and len(pending):
        waiting = as_matching_table(pending, "pending", given.inputs.coding).values
    _space_of(given, bounds, fixed)  # Bad bounds are refused before any work.

    with blas.one_thread():
        prepared = prepare(given, "rows", None, EFFORTS["normal"], may_log_targets=True)
        # A wild cell, such as -9999 for a missing reading, must not set the range.
        space = _space_of(prepared.data, bounds, fixed).with_logarithms(prepared.logged)
        rng = np.random.default_rng([seed, len(given)])  # Each round of a campaign draws other candidates.
        planner = Planner(surrogate_of(given, prepared, space, goal, rng), space, given.inputs.values, rng)
        return _like(X, space.labelled(planner.plan(n, waiting)))


def _space_of(data: Dataset, bounds: Any, fixed: Any) -> Space:
    rows = data.inputs.values
    return Space.checked(data.inputs.coding, np.array([rows.min(axis=0), rows.max(axis=0)]), bounds, fixed)


def _for_one_output(data: Dataset, goal: Goal) -> tuple[Dataset, Goal]:
    if goal.is_batch or (is_kept := goal.outputs).sum() > 1:
        raise ValueError("To suggest experiments, goal must be 'min', 'max' or one value, for one output.")
    targets = Table(data.targets.values[:, is_kept], Coding(None, (None,)))
    own = Goal(goal.signs[is_kept], goal.wanted[:, is_kept], goal.limits[:, is_kept], is_batch=False)
    return replace(data, targets=targets), own


def _like(X: Any, rows: Any) -> Any:
    """`rows` is an array or a pandas frame."""
    if hasattr(X, "iloc"):
        import pandas as pd

        if X.ndim == 1:
            return pd.Series(rows, name=X.name)
        labels = {name: dtype for name, dtype in X.dtypes.items() if dtype.kind not in "iuf"}
        rows = rows.set_axis(X.columns, axis="columns")
        for name, dtype in labels.items():  # Categories such as intervals have become text.
            known = {str(each): each for each in getattr(dtype, "categories", ())}
            rows[name] = pd.Series([known.get(str(each), each) for each in rows[name]], dtype=object)
        return rows.astype(labels)
    if hasattr(X, "to_pandas") and hasattr(rows, "iloc"):
        import narwhals.stable.v2 as nw

        frame = nw.from_native(X, eager_only=True, pass_through=True)
        if isinstance(frame, nw.DataFrame):
            rows = nw.from_dict(rows.to_dict("list"), backend=frame.implementation)
            texts = (own for own in rows.iter_columns() if own.dtype == nw.String)
            return rows.with_columns(own.cast(frame.schema[own.name]) for own in texts).to_native()
    return rows

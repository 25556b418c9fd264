"""`fit`: a table in, the smallest accurate network out."""

from dataclasses import replace
from typing import Any

import numpy as np

from evojax_nn.core import fingerprint
from evojax_nn.core.outputs import PathLike
from evojax_nn.data.splits import deal
from evojax_nn.engine import blas
from evojax_nn.engine.controls import Controls
from evojax_nn.fitting.arguments import (
    check_column_orders,
    checked_limits,
    checked_signs,
    fixed_logarithms,
    linear_architecture,
)
from evojax_nn.fitting.gradients import checked_gradients, n_slopes
from evojax_nn.fitting.preparation import prepare, unprepared
from evojax_nn.fitting.procedure import search_and_select
from evojax_nn.fitting.recipes import EFFORTS, recipe_from, recipes_for
from evojax_nn.fitting.result import Fit
from evojax_nn.fitting.search import ERROR_RATIOS, Search
from evojax_nn.model import Model
from evojax_nn.problem.build import build_problem
from evojax_nn.problem.options import SEED, Options, checked_data
from evojax_nn.problem.problem import fingerprints


def fit(
    X: Any,
    y: Any,
    *,
    seed: int = 0,
    effort: str = "normal",
    task: str | None = None,
    tolerance: Any = None,
    max_error: Any = None,
    max_hidden: int | None = None,
    max_weights: int | None = None,
    log: Any = "auto",
    split: str = "auto",
    start: Model | None = None,
    monotone: Any = None,
    gradients: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    dtype: Any = "float32",
    progress: bool | None = None,
    max_seconds: float | None = None,
    checkpoint: PathLike | None = None,
) -> Fit:
    """Find the inputs, layers and nodes that a table needs, and train that network.

    The arguments that are not described here are those of `train`.

    Args:
        effort: How much work to do: "quick", "normal" or "thorough". It is a count of steps, not of seconds.
        tolerance: The training error that is good enough, for all outputs or for each: a mean squared error
            in the user's units, or a cross-entropy. The model is then the smallest that meets it.
        max_error: The largest absolute error allowed on any row of the table, for all outputs or for each.
            The model is then the smallest that stays within it.
        max_hidden: The most nodes in a hidden layer. By default it follows the table's size. With a
            tolerance, the search starts from this many, up to 128.
        max_weights: The most weights and biases that the model may have, as for a small processor.
        log: Which columns the network sees the logarithm of. By default the data decide. Pass False for
            none, or a list of the names of inputs and targets, or of the indices of inputs.
        split: How rows are held out. By default the table decides. Pass "blocks" for rows in time order that
            are not recognised as such, or "rows" to keep only equal inputs together.
        start: A model to update. Pass the old rows as well as the new. Its structure, scaling and
            logarithms are kept, unless the table clearly calls for another structure.
        monotone: A dict that says, for some inputs, whether the targets are "rising" or "falling" as that
            input rises. 1 and -1 mean the same. With several targets, a list or a dict gives each its own
            direction, or "free".
        gradients: The derivatives of the targets by the inputs, shaped as `model.gradient(X)`, with NaN
            where one is unknown. A data frame is matched to the inputs by name, and may lack some.
        groups: A label for each row. Rows with one label are held out together, so the expected error is
            that for a new group.

    Raises:
        ValueError: On bad input, before training starts.

    Examples:
        >>> import numpy as np, evojax_nn as enn
        >>> X = np.random.default_rng(0).uniform(-1, 1, (60, 3))
        >>> enn.fit(X, np.tanh(2 * X[:, 0]), effort="quick").model.inputs_used
        (0,)
    """
    controls = Controls.checked(progress, max_seconds, checkpoint)
    given = checked_data(X, y, task, sample_weight, groups, start)
    if start:
        check_column_orders(X, y, given, monotone, gradients, tolerance, max_error)
    if gradients is not None:
        given = replace(given, gradients=checked_gradients(gradients, given, X))
    signs = checked_signs(monotone, given)
    if not isinstance(effort, str) or effort not in EFFORTS:
        raise ValueError(f"effort must be one of {tuple(EFFORTS)}, not {effort!r}.")
    seed, budget, linear = SEED.checked("seed", seed), EFFORTS[effort], linear_architecture(given, start)
    options = Options.checked(dtype, True, None, tolerance, "nguyen-widrow")
    limits = checked_limits(given, max_hidden, max_weights, tolerance, max_error)
    logged = fixed_logarithms(given, log, start)

    with blas.one_thread():  # The host's matrices are small, and their rounding must not depend on the cores.
        if stored := controls.stored_clusters(given):
            budget = replace(budget, short_rows=0)  # The stored runs have the shapes of the table itself.
            prepared = unprepared(given, stored, budget)
        else:
            prepared = prepare(given, split, logged, budget, may_log_targets=not limits.bound_the_error)
        clusters, data = prepared.clusters, prepared.data
        n_rows = len(data) + n_slopes(data, budget.search_rows)  # A slope is a row of the search's tables.
        folds = deal(data, clusters.shuffled_ids(seed), budget.n_folds(n_rows, limits))
        if limits.tolerance is None and limits.max_error is not None:
            options = replace(options, tolerance=np.square(limits.max_error / ERROR_RATIOS[0]))
        problem = build_problem(data, None, linear, options, start, prepared.logged)
        recipes = recipes_for(budget, linear, n_rows, limits, data.targets.coding.has_levels)
        recipes += [recipe_from(start.networks[0], budget, n_rows, limits)] if start else []

        own = {"seed": seed, "effort": effort, "log": log, "split": split, "max_error": limits.max_error}
        controls.describe = lambda: problem.described(
            "fit",
            (),
            **fingerprints(given),
            **own,
            **({"folds": fingerprint.of_arrays(folds)} if stored else {}),
            max_hidden=limits.max_hidden,
            max_weights=limits.max_weights,
            groups=None if groups is None else fingerprint.of_arrays(given.groups),
            gradients=None if gradients is None else fingerprint.of_arrays(given.gradients),
            start=start and fingerprint.of_arrays(start.networks[0].weights),
        )
        return search_and_select(
            Search(problem, recipes, folds, budget, limits, seed, controls), prepared, signs
        )

"""`fit`: a table in, the smallest accurate network out."""

from typing import Any

import numpy as np

from evojax_nn.core import fingerprint
from evojax_nn.core.archive import PathLike
from evojax_nn.core.settings import Number
from evojax_nn.data.clusters import find_clusters
from evojax_nn.data.dataset import Dataset
from evojax_nn.data.splits import deal
from evojax_nn.data.table import as_table, as_targets
from evojax_nn.engine.controls import Controls
from evojax_nn.fitting.cross_validation import CrossValidation
from evojax_nn.fitting.recipes import EFFORTS, recipes_for
from evojax_nn.fitting.result import Fit
from evojax_nn.fitting.search import search
from evojax_nn.fitting.summary import summarise
from evojax_nn.network.architecture import Architecture
from evojax_nn.problem.build import build_problem
from evojax_nn.problem.options import SEED, Options

MAX_COLUMNS, MAX_OUTPUTS = 20_000, 200
MOST_SEPARATE_OUTPUTS = 12  # The joined network's matrices grow with their square.
_MAX_HIDDEN = Number(0, 4096, "None or a whole number from 0 to 4,096", whole=True, optional=True)


def fit(
    X: Any,
    y: Any,
    *,
    seed: int = 0,
    effort: str = "normal",
    task: str | None = None,
    tolerance: Any = None,
    max_hidden: int | None = None,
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
        max_hidden: The most nodes in a hidden layer. By default it follows the table's size. With a
            tolerance, the search starts from this many, up to 128.
        groups: A label for each row. Rows with one label are held out together, so the expected error is
            that for a new group.

    Raises:
        ValueError: On bad input, before training starts.
    """
    controls = Controls.checked(progress, max_seconds, checkpoint)
    data = Dataset.checked(as_table(X, "X"), as_targets(y, task), sample_weight, groups)
    if not isinstance(effort, str) or effort not in EFFORTS:
        raise ValueError(f"effort must be one of {tuple(EFFORTS)}, not {effort!r}.")
    seed, max_hidden = SEED.checked("seed", seed), _MAX_HIDDEN.checked("max_hidden", max_hidden)
    linear, budget = Architecture((data.inputs.n_columns, data.targets.n_columns)), EFFORTS[effort]
    if linear.sizes[0] > MAX_COLUMNS or linear.sizes[1] > MAX_OUTPUTS:
        raise ValueError(
            f"fit is limited to {MAX_COLUMNS:,} inputs and {MAX_OUTPUTS} outputs, and this table has "
            f"{linear.sizes[0]:,} and {linear.sizes[1]:,}. Use fewer, or `train` with CG."
        )
    units = _units(data, seed)
    n_folds = budget.n_folds(len(data)) if tolerance is None else budget.folds
    folds = deal(data, units, n_folds)
    problem = build_problem(
        data, None, linear, Options.checked(dtype, True, None, tolerance, "nguyen-widrow")
    )
    # A tolerance or max_hidden says that size matters most, and shared nodes are fewer.
    per_output = (
        1 < len(problem.error_scale) <= MOST_SEPARATE_OUTPUTS and tolerance is None and max_hidden is None
    )
    recipes = recipes_for(budget, linear, len(data), max_hidden, tolerance is not None, per_output)
    controls.describe = lambda: problem.described(
        "fit", seed=seed, effort=effort, max_hidden=max_hidden, folds=fingerprint.of_arrays(folds)
    )
    found, is_finished = search(problem, recipes, folds, budget.search_rows, seed, controls)
    return summarise(CrossValidation(problem, found, folds, units), is_finished)


def _units(data: Dataset, seed: int) -> np.ndarray:
    """Number the sets of rows that are held out together."""
    if len(data) < 2:
        raise ValueError("fit needs at least 2 rows, to hold one out. X has 1 sample.")
    if (units := find_clusters(data, "rows").shuffled_ids(seed)).any():
        return units
    if data.groups is not None:
        raise ValueError("fit needs at least 2 groups, to hold one out. There is 1.")
    return np.arange(len(data))  # The inputs are constant, so no network can tell the rows apart.

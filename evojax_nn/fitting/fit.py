"""`fit`: a table in, the smallest accurate network out."""

from dataclasses import replace
from typing import Any

import numpy as np

from evojax_nn.core import fingerprint
from evojax_nn.core.outputs import PathLike
from evojax_nn.core.settings import MAX_COUNT, Number
from evojax_nn.core.status import Status
from evojax_nn.data.clusters import Clusters
from evojax_nn.data.dataset import Dataset
from evojax_nn.data.input_notes import input_notes
from evojax_nn.data.splits import deal
from evojax_nn.engine import blas
from evojax_nn.engine.controls import Controls
from evojax_nn.fitting.cross_validation import CrossValidation
from evojax_nn.fitting.ensemble import best_recipes, ensemble_of
from evojax_nn.fitting.logarithms import named_logarithms
from evojax_nn.fitting.preparation import (
    FEWEST_KERNEL_ROWS,
    MOST_KERNEL_INPUTS,
    Prepared,
    prepare,
    unprepared,
)
from evojax_nn.fitting.recipes import EFFORTS, Limits, recipe_from, recipes_for
from evojax_nn.fitting.result import Fit
from evojax_nn.fitting.search import ERROR_RATIOS, Search
from evojax_nn.fitting.selection import best_of, choose, is_within, promising
from evojax_nn.fitting.summary import summarise
from evojax_nn.fitting.teacher import Teacher
from evojax_nn.fitting.teaching import teach
from evojax_nn.model import Model
from evojax_nn.network.architecture import Architecture
from evojax_nn.problem.build import build_problem
from evojax_nn.problem.options import SEED, Options, as_tolerance, checked_data
from evojax_nn.problem.problem import fingerprints

MAX_COLUMNS, MAX_OUTPUTS = 20_000, 200
_MAX_HIDDEN = Number(0, 4096, "None or a whole number from 0 to 4,096", whole=True, optional=True)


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
        groups: A label for each row. Rows with one label are held out together, so the expected error is
            that for a new group.

    Raises:
        ValueError: On bad input, before training starts.
    """
    controls = Controls.checked(progress, max_seconds, checkpoint)
    given = checked_data(X, y, task, sample_weight, groups, start)
    if not isinstance(effort, str) or effort not in EFFORTS:
        raise ValueError(f"effort must be one of {tuple(EFFORTS)}, not {effort!r}.")
    seed, budget, linear = SEED.checked("seed", seed), EFFORTS[effort], _linear_architecture(given, start)
    options = Options.checked(dtype, True, None, tolerance, "nguyen-widrow")
    limits, logged = (
        _limits(given, max_hidden, max_weights, tolerance, max_error),
        _logarithms(given, log, start),
    )

    with blas.one_thread():  # The host's matrices are small, and their rounding must not depend on the cores.
        if stored := controls.stored_clusters(given):
            prepared = unprepared(given, stored, budget)
        else:
            prepared = prepare(given, split, logged, budget, may_log_targets=not limits.bound_the_error)
        clusters, data = _enough(prepared), prepared.data
        folds = deal(data, clusters.shuffled_ids(seed), budget.n_folds(len(data), limits))
        if limits.tolerance is None and limits.max_error is not None:
            options = replace(options, tolerance=np.square(limits.max_error / ERROR_RATIOS[0]))
        problem = build_problem(data, None, linear, options, start, prepared.logged)
        recipes = recipes_for(budget, linear, len(data), limits, data.targets.coding.has_levels)
        recipes += [recipe_from(start.networks[0], budget, len(data), limits)] if start else []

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
            start=start and fingerprint.of_arrays(start.networks[0].weights),
        )
        return _fitted(Search(problem, recipes, folds, budget, limits, seed, controls), prepared, clusters)


def _fitted(search: Search, prepared: Prepared, clusters: Clusters) -> Fit:
    limits = search.limits
    validation = CrossValidation(search.problem, search.on_folds(), search.folds, clusters)
    members, expected = best_recipes(validation)
    search.on_all_rows(promising(validation, members, limits))
    ensembles = [ensemble_of(validation, members, expected)]
    singles = [best_of(validation, runs, limits) for runs in validation.by_recipe]
    starts = [index for index, runs in enumerate(validation.by_recipe) if runs[0].recipe.start]
    if prepared.kernel and _can_teach(search, validation):
        teacher = Teacher(
            validation, ensembles[0], prepared.kernel, 4 * search.effort.kernel_rows, search.seed
        )
        singles, ensembles = (list(map(teacher.checked, own)) for own in (singles, ensembles))
        taught = teach(search, validation, teacher, singles)
        singles += [each for each in taught if len(each.networks) == 1]
        # Where the Gaussian process is the better teacher, the search's own networks are the worse guess.
        ensembles = ensembles * (teacher.share <= 0.5) + [each for each in taught if len(each.networks) > 1]

    preferred = singles[starts[0]] if starts else None
    chosen, front = choose(validation, singles, limits, preferred)
    is_met = is_within(validation, chosen.networks[0], limits)
    has_ensemble = validation.is_reliable and not (limits.bound_the_error and is_met)
    ensemble = min([chosen, *singles, *ensembles], key=validation.rank) if has_ensemble else chosen
    status = (
        Status.COMPLETE if not limits.bound_the_error else Status.TOLERANCE if is_met else Status.MAX_HIDDEN
    )
    notes = list(input_notes(prepared.data))
    if preferred and chosen is not preferred:
        notes.append("The structure of the start did not suit this table, so the model has a new one.")
    return summarise(
        validation,
        prepared,
        chosen,
        ensemble,
        front,
        limits,
        status if search.is_finished else Status.TIME_LIMIT,
        notes,
    )


def _can_teach(search: Search, validation: CrossValidation) -> bool:
    """Not on a table that is too wide, too long or too short for a Gaussian process."""
    recipe, n_rows = search.recipes[0], len(search.problem.data)
    return (
        search.is_finished
        and bool(recipe.hidden)
        and recipe.search.solver == "cholesky"
        and 0 < search.problem.input_varies.sum() <= MOST_KERNEL_INPUTS
        and (validation.is_reliable or validation.clusters.count >= FEWEST_KERNEL_ROWS)
        and FEWEST_KERNEL_ROWS <= n_rows <= search.effort.search_rows
    )


def _linear_architecture(data: Dataset, start: Model | None) -> Architecture:
    sizes = data.inputs.n_columns, data.targets.n_columns
    if sizes[0] > MAX_COLUMNS or sizes[1] > MAX_OUTPUTS:
        raise ValueError(
            f"fit is limited to {MAX_COLUMNS:,} inputs and {MAX_OUTPUTS} outputs, and this table has "
            f"{sizes[0]:,} and {sizes[1]:,}. Use fewer, or `train` with CG."
        )
    if len(data) < 2:
        raise ValueError("fit needs at least 2 rows, to hold one out. X has 1 sample.")
    if start and start.networks[0].architecture.output != "linear":
        raise ValueError("fit needs a start with a linear output. Go on from this one with `train`.")
    return start.networks[0].architecture.with_hidden(()) if start else Architecture(sizes)


def _limits(data: Dataset, max_hidden: Any, max_weights: Any, tolerance: Any, max_error: Any) -> Limits:
    has_classes, n_outputs = data.targets.coding.has_levels, data.targets.n_columns
    if has_classes and max_error is not None:
        raise ValueError("max_error is for numeric targets. For classes, tolerance limits the log loss.")
    fewest = Number(
        n_outputs, MAX_COUNT, f"None or a whole number of at least {n_outputs}", whole=True, optional=True
    )
    return Limits(
        _MAX_HIDDEN.checked("max_hidden", max_hidden),
        fewest.checked("max_weights", max_weights),
        as_tolerance(tolerance, 1 if has_classes else n_outputs, 0),
        as_tolerance(max_error, n_outputs, 0, "max_error"),
    )


def _logarithms(data: Dataset, log: Any, start: Model | None) -> np.ndarray | None:
    named = named_logarithms(log, data)
    if start is None:
        return named
    if named is not None:
        raise ValueError("A start keeps its own logarithms. Leave log out.")
    # A logged input may have gone below its floor, where the start has no plain logarithm.
    inputs = start.schema.input_scaling.logged & (data.inputs.values.min(axis=0) > 0)
    start.schema.target_scaling.apply(data.targets.values)  # This refuses a target that has no logarithm.
    return np.concatenate([inputs, start.schema.target_scaling.logged])


def _enough(prepared: Prepared) -> Clusters:
    """The sets of rows that are held out together, of which there must be two."""
    if (clusters := prepared.clusters).count > 1:
        return clusters
    if clusters.kind == "groups":
        raise ValueError("fit needs at least 2 groups, to hold one out. There is 1.")
    return Clusters(np.arange(len(prepared.data)), "rows")  # No network can tell these rows apart.

"""The steps of `fit` after its preparation: search, validate, teach, select and summarise."""

import numpy as np

from evojax_nn.core.status import Status
from evojax_nn.data.input_notes import input_notes
from evojax_nn.fitting.cross_validation import CrossValidation
from evojax_nn.fitting.ensemble import best_recipes, ensemble_of
from evojax_nn.fitting.monotone import constant_model, made_monotone, monotone_notes
from evojax_nn.fitting.preparation import FEWEST_KERNEL_ROWS, MOST_KERNEL_INPUTS, Prepared
from evojax_nn.fitting.result import Fit
from evojax_nn.fitting.search import Search
from evojax_nn.fitting.selection import best_of, choose, is_within, most_accurate, promising
from evojax_nn.fitting.summary import summarise
from evojax_nn.fitting.teacher import Teacher
from evojax_nn.fitting.teaching import teach


def search_and_select(search: Search, prepared: Prepared, signs: np.ndarray | None) -> Fit:
    """`signs` are those that the slopes must have, as outputs by inputs."""
    limits = search.limits
    validation = CrossValidation(search.problem, search.on_folds(), search.folds, prepared.clusters)
    members, expected = best_recipes(validation)
    search.on_all_rows(promising(validation, members, limits))
    ensembles = [ensemble_of(validation, members, expected)]
    singles = [best_of(validation, runs, limits) for runs in validation.by_recipe]
    starts = [index for index, runs in enumerate(validation.by_recipe) if runs[0].recipe.start]
    if prepared.kernel and _can_teach(search, validation):
        kernel = prepared.composite_kernel(search.effort.kernel_rows)
        teacher = Teacher(validation, ensembles[0], kernel, 4 * search.effort.kernel_rows, search.seed)
        singles, ensembles = (list(map(teacher.checked, own)) for own in (singles, ensembles))
        taught = teach(search, validation, teacher, singles)
        singles += [each for each in taught if len(each.networks) == 1]
        ensembles += [each for each in taught if len(each.networks) > 1]

    preferred = singles[starts[0]] if starts else None
    chosen, front = choose(validation, singles, limits, preferred)
    notes = list(input_notes(prepared.data))
    if search.n_final_rows < len(prepared.data):
        notes.append(
            f"The networks were trained on a random {search.n_final_rows:,} of the {len(prepared.data):,} "
            "rows, which is plenty for their size. A higher effort uses more rows and larger networks."
        )
    if signs is not None:
        free, best = chosen, most_accurate(validation, [*singles, *ensembles])
        # A network that only just meets a limit may miss it afterwards, so the larger ones stay in the race.
        rivals = singles if limits.bound_the_error else front
        mended = made_monotone(search, validation, list(dict.fromkeys([*rivals, best])), signs)
        singles = [*(mended[each] for each in rivals if each in mended), constant_model(validation)]
        ensembles = [mended[best]] if best in mended else []
        preferred = preferred and mended.get(preferred, preferred)
        chosen, front = choose(validation, singles, limits, preferred)
        notes += monotone_notes(validation, free, chosen, signs)
    is_met = is_within(validation, chosen.networks[0], limits)
    has_ensemble = validation.is_reliable and not (limits.bound_the_error and is_met)
    ensemble = most_accurate(validation, [chosen, *singles, *ensembles]) if has_ensemble else chosen
    status = (
        Status.COMPLETE if not limits.bound_the_error else Status.TOLERANCE if is_met else Status.MAX_HIDDEN
    )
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
        and validation.clusters.kind != "blocks"  # It would learn the drift of a log.
        and bool(recipe.hidden)
        and recipe.search.solver == "cholesky"
        and 0 < search.problem.input_varies.sum() <= MOST_KERNEL_INPUTS
        and (validation.is_reliable or validation.clusters.count >= FEWEST_KERNEL_ROWS)
        and FEWEST_KERNEL_ROWS <= n_rows <= search.effort.search_rows
    )

"""The front of single networks, and the one on it that becomes the model."""

import numpy as np

from evojax_nn.fitting.cross_validation import CrossValidation, ScoredModel
from evojax_nn.fitting.search import FoldResult

# "Within noise" is a standard error of the difference, held between these shares of the best error.
LEAST_MARGIN, MOST_MARGIN = 0.01, 0.05


def choose(validation: CrossValidation) -> tuple[ScoredModel, list[ScoredModel]]:
    """The model, and the front: it, and each other entry that is better than all smaller ones."""
    entries = sorted(
        (_best_of(validation, runs) for runs in validation.by_recipe),
        key=lambda entry: (
            entry.n_weights,
            len(entry.networks[0].architecture.sizes),
            validation.loss(entry.predictions),
        ),
    )
    front: list[ScoredModel] = []
    chosen, lowest = _chosen(validation, entries), np.inf
    for entry in entries:
        loss = validation.loss(entry.predictions)
        if entry is chosen or (loss < lowest and entry.n_weights != chosen.n_weights):
            front = [each for each in front if each.n_weights < entry.n_weights] + [entry]
            lowest = min(lowest, loss)
    return chosen, front


def _best_of(validation: CrossValidation, runs: list[FoldResult]) -> ScoredModel:
    """A recipe's network with the best score. Each fold chooses alike, to show what that choice is worth."""
    best = min(runs, key=lambda run: (not validation.meets_tolerance(run.final), run.final_score))
    out_of_fold = [min(fold, key=lambda run: run.out_of_fold_score) for fold in validation.by_fold(runs)]
    return ScoredModel((best.final,), validation.predictions(out_of_fold), best.final_score)


def _chosen(validation: CrossValidation, entries: list[ScoredModel]) -> ScoredModel:
    if fitting := [entry for entry in entries if validation.meets_tolerance(entry.networks[0])]:
        return min(fitting, key=lambda entry: sum(entry.networks[0].architecture.hidden))
    if not validation.is_reliable and validation.problem.tolerance is None:
        return min(entries, key=lambda entry: entry.score)
    best = min((entry.predictions for entry in entries), key=validation.loss)
    lowest, rounding = validation.loss(best), validation.problem.resolution**2

    def is_as_good(predictions: np.ndarray) -> bool:
        margin = np.clip(validation.noise(predictions, best), LEAST_MARGIN * lowest, MOST_MARGIN * lowest)
        return bool(validation.loss(predictions) <= lowest + margin + rounding)

    return next(entry for entry in entries if is_as_good(entry.predictions))

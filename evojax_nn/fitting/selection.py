"""Which networks train on all rows, which single one becomes the model, and which make up the front."""

from collections.abc import Sequence

import numpy as np

from evojax_nn.fitting.cross_validation import CrossValidation, ScoredModel
from evojax_nn.fitting.recipes import Limits
from evojax_nn.fitting.search import FoldResult
from evojax_nn.model import Model
from evojax_nn.network.network import Network

# "Within noise" is a standard error of the difference, held between these shares of the best error.
LEAST_MARGIN, MOST_MARGIN = 0.01, 0.05
# The search's networks are judged by counterparts that lacked a fold, and students are not. That is worth
# about this share of the loss.
FOLD_HANDICAP = 0.04
# A recipe with more than this many times the best loss can only serve the front, so it needs one network.
HOPELESS = 1.2
# Where held-out rows say little, only a student with less than this share of its loss beats the evidence's.
CLEAR_WIN = 0.5
# The search's ensemble does better on new rows than its folds suggest, and is seldom wild. So anything else
# must have less than this share of its loss to take its place.
ENSEMBLE_ADVANTAGE = 0.75


def promising(
    validation: CrossValidation, members: Sequence[list[FoldResult]], limits: Limits
) -> list[FoldResult]:
    """The results that are worth training on all rows. `members` are the ensemble's."""
    losses = [validation.loss(_held_out(validation, runs)) for runs in validation.by_recipe]
    chosen = []
    for runs, loss in zip(validation.by_recipe, losses, strict=True):
        is_sure = validation.is_reliable and not limits.bound_the_error and limits.max_weights is None
        if not is_sure or loss <= HOPELESS * min(losses) or any(runs is own for own in members):
            chosen += runs
        else:
            chosen.append(min(runs, key=lambda each: validation.training_loss(each.out_of_fold)))
    return chosen


def best_of(validation: CrossValidation, runs: list[FoldResult], limits: Limits) -> ScoredModel:
    """A recipe's network with the best score, among those within the limits if any is."""
    finals = [(each.final, each.final_score) for each in runs if each.final]
    network, score = min(
        finals or [(each.out_of_fold, each.out_of_fold_score) for each in runs],
        key=lambda pair: (not is_within(validation, pair[0], limits), pair[1]),
    )
    return ScoredModel((network,), _held_out(validation, runs), score)


def is_within(validation: CrossValidation, network: Network, limits: Limits) -> bool:
    if limits.max_weights is not None and network.active.sum() > limits.max_weights:
        return False
    if not limits.bound_the_error:
        return True
    problem, data = validation.problem, validation.problem.data
    predictions = Model((network,), problem.schema).predict_rows(data.inputs.values)
    errors = problem.row_errors(predictions, data.targets.values)
    return bool(
        (limits.tolerance is None or (data.weights @ errors <= limits.tolerance).all())
        and (limits.max_error is None or (np.sqrt(errors.max(axis=0)) <= limits.max_error).all())
    )


def choose(
    validation: CrossValidation,
    models: Sequence[ScoredModel],
    limits: Limits,
    preferred: ScoredModel | None = None,
) -> tuple[ScoredModel, list[ScoredModel]]:
    """The model, and the front: it, and each other network that is better than all smaller ones.

    `preferred` is chosen if it is as good as the best, even if a smaller one is too.
    """
    ranks = {model: validation.rank(model) for model in models}
    models = sorted(
        models, key=lambda each: (each.n_weights, len(each.networks[0].architecture.sizes), ranks[each])
    )
    front: list[ScoredModel] = []
    chosen, lowest = _chosen(validation, models, ranks, limits, preferred), np.inf
    for model in models:
        if model is chosen or (ranks[model] < lowest and model.n_weights != chosen.n_weights):
            front = [each for each in front if each.n_weights < model.n_weights] + [model]
            lowest = min(lowest, ranks[model])
    return chosen, front


def most_accurate(validation: CrossValidation, models: Sequence[ScoredModel]) -> ScoredModel:
    def rank(model: ScoredModel) -> float:
        return validation.rank(model) * (ENSEMBLE_ADVANTAGE if model.is_ensemble_of_search else 1)

    return min(models, key=rank)


def _held_out(validation: CrossValidation, runs: list[FoldResult]) -> np.ndarray:
    """Each fold picks its network by the score, as the final one is picked, to show what that is worth."""
    return validation.predictions(
        [min(own, key=lambda each: each.out_of_fold_score) for own in validation.by_fold(runs)]
    )


def _chosen(
    validation: CrossValidation,
    models: list[ScoredModel],
    ranks: dict[ScoredModel, float],
    limits: Limits,
    preferred: ScoredModel | None,
) -> ScoredModel:
    """`models` are in order of size."""
    within = [each for each in models if is_within(validation, each.networks[0], limits)]
    if within and limits.bound_the_error:
        # The limit holds on the table's rows. Between a grid's levels, the network must not be wild either.
        gaps = {
            each: np.mean(each.gap / np.maximum(np.asarray(validation.problem.objective.tolerance), 1e-30))
            for each in within
        }
        tame = [each for each in within if gaps[each] <= min(gaps.values()) + 1]
        return min(tame, key=lambda each: (each is not preferred, sum(each.networks[0].architecture.hidden)))
    models = (
        within or [each for each in models if each.n_weights <= (limits.max_weights or np.inf)] or models[:1]
    )
    best = min(models, key=ranks.__getitem__)
    if not validation.is_reliable and not limits.bound_the_error:
        likeliest = min(models, key=lambda each: each.score)
        return best if best.is_taught and ranks[best] < CLEAR_WIN * ranks[likeliest] else likeliest
    lowest, rounding = ranks[best], validation.problem.resolution**2

    def is_as_good(model: ScoredModel) -> bool:
        noise = validation.noise(model.predictions, best.predictions)
        # A smaller network that the evidence prefers too gets the full benefit of the doubt.
        margin = max(noise, lowest * (MOST_MARGIN if model.score < best.score < np.inf else LEAST_MARGIN))
        handicap = FOLD_HANDICAP * lowest * (best.is_taught and not model.is_taught)
        return ranks[model] <= lowest + rounding + handicap + (
            margin if model is preferred else min(margin, MOST_MARGIN * lowest)
        )

    return next(each for each in sorted(models, key=lambda each: each is not preferred) if is_as_good(each))

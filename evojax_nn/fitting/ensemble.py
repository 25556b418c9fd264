"""The ensemble: all networks of the best recipe, and of each further one that lowers the held-out error."""

from itertools import chain

import numpy as np

from evojax_nn.fitting.cross_validation import CrossValidation, ScoredModel
from evojax_nn.fitting.search import FoldResult

LEAST_GAIN = 0.005
# The folds' networks share most of their rows, so averaging them leaves at least this share of the loss.
LEAST_SHARE = 0.7
# A network whose training error is this many times its recipe's median is stuck in a poor minimum.
STUCK = 3


def best_recipes(validation: CrossValidation) -> tuple[list[list[FoldResult]], float]:
    """The results of the recipes to average, and the loss that is expected of their mean."""
    recipes = validation.by_recipe
    variances = [_variance_left(validation, runs) for runs in recipes]

    def expected(members: list[int]) -> float:
        """Only one fold's networks predicted each row. The mean over all folds has less variance."""
        runs = [each for index in members for each in recipes[index]]
        variance = sum((len(recipes[index]) / len(runs)) ** 2 * variances[index] for index in members)
        loss = validation.loss(validation.predictions(runs))
        return max(loss - variance * (1 - 1 / len(validation.complete_folds)), LEAST_SHARE * loss)

    members: list[int] = []
    lowest = np.inf
    for index in sorted(range(len(recipes)), key=lambda index: expected([index])):
        if (loss := expected([*members, index])) < (1 - LEAST_GAIN) * lowest:
            members, lowest = [*members, index], loss
    return [recipes[index] for index in members], lowest


def ensemble_of(validation: CrossValidation, members: list[list[FoldResult]], expected: float) -> ScoredModel:
    networks = []
    for runs in members:
        own = [each.final or each.out_of_fold for each in runs]
        losses = list(map(validation.training_loss, own))
        networks += [
            each for each, loss in zip(own, losses, strict=True) if loss <= STUCK * np.median(losses)
        ]
    predictions = validation.predictions(list(chain(*members)))
    factor = expected / (validation.loss(predictions) or 1)
    return ScoredModel(tuple(networks), predictions, factor=factor, is_ensemble_of_search=True)


def _variance_left(validation: CrossValidation, runs: list[FoldResult]) -> float:
    """The mean of m repeats loses (m - 1) / m of their variance, and keeps 1 / m."""
    repeats = list(zip(*validation.by_fold(runs), strict=False))  # A deadline can leave a fold with fewer.
    alone = np.mean([validation.loss(validation.predictions(each)) for each in repeats])
    together = validation.loss(validation.predictions(list(chain(*repeats))))
    return max(float(alone - together), 0) / max(len(repeats) - 1, 1)

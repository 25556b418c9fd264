"""The ensemble: all networks of the best recipe, and of each further one that lowers the held-out error."""

from itertools import chain

import numpy as np

from evojax_nn.fitting.cross_validation import CrossValidation, ScoredModel
from evojax_nn.fitting.search import FoldResult
from evojax_nn.network.network import Network

LEAST_GAIN = 0.005
# A network whose training error is this many times its recipe's median is stuck in a poor minimum.
STUCK, SAMPLE_ROWS = 3, 2000


def assemble(validation: CrossValidation, single: ScoredModel) -> ScoredModel:
    """It is `single` itself if no mean beats that, or if held-out rows cannot tell."""
    if not validation.is_reliable or validation.meets_tolerance(single.networks[0]):
        return single
    recipes, variances = (
        validation.by_recipe,
        [_variance_left(validation, runs) for runs in validation.by_recipe],
    )

    def pooled(members: list[int]) -> list[FoldResult]:
        return [run for index in members for run in recipes[index]]

    def expected(members: list[int]) -> float:
        """Only one fold's networks predicted each row. The mean over all folds has less variance."""
        runs = pooled(members)
        variance = sum((len(recipes[index]) / len(runs)) ** 2 * variances[index] for index in members)
        loss = validation.loss(validation.predictions(runs))
        return max(loss - variance * (1 - 1 / len(validation.folds)), loss / 2)

    members: list[int] = []
    lowest = np.inf
    for index in sorted(range(len(recipes)), key=lambda index: expected([index])):
        if (loss := expected([*members, index])) < (1 - LEAST_GAIN) * lowest:
            members, lowest = [*members, index], loss
    if lowest >= validation.loss(single.predictions):
        return single
    predictions = validation.predictions(pooled(members))
    networks = chain(*(_unstuck(validation, recipes[index]) for index in members))
    return ScoredModel(tuple(networks), predictions, discount=lowest / (validation.loss(predictions) or 1))


def _variance_left(validation: CrossValidation, runs: list[FoldResult]) -> float:
    """The mean of m repeats loses (m - 1) / m of their variance, and keeps 1 / m."""
    repeats = list(zip(*validation.by_fold(runs), strict=False))  # A deadline can leave a fold with fewer.
    alone = np.mean([validation.loss(validation.predictions(each)) for each in repeats])
    return float(alone - validation.loss(validation.predictions(list(chain(*repeats))))) / max(
        len(repeats) - 1, 1
    )


def _unstuck(validation: CrossValidation, runs: list[FoldResult]) -> list[Network]:
    every = len(validation.problem.data) // SAMPLE_ROWS + 1
    losses = [np.mean(validation.training_errors(run.final, every) / validation.scales) for run in runs]
    return [run.final for run, loss in zip(runs, losses, strict=True) if loss <= STUCK * np.median(losses)]

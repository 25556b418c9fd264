"""The ensemble: all networks of the best recipe, and of each further one that lowers the held-out error."""

from itertools import chain

import numpy as np

from evojax_nn.fitting.judge import Entry, Judge
from evojax_nn.fitting.search import Found
from evojax_nn.network.network import Network

LEAST_GAIN = 0.005
# A network whose training error is this many times its recipe's median is stuck in a poor minimum.
STUCK, SAMPLE_ROWS = 3, 2000


def assemble(judge: Judge, single: Entry) -> Entry:
    """It is `single` itself if no mean beats that, or if held-out rows cannot tell."""
    if not judge.is_reliable or judge.meets_tolerance(single.networks[0]):
        return single
    recipes, variances = judge.by_recipe, [_variance_left(judge, runs) for runs in judge.by_recipe]

    def pooled(members: list[int]) -> list[Found]:
        return [run for index in members for run in recipes[index]]

    def expected(members: list[int]) -> float:
        """Only one fold's networks predicted each row. The mean over all folds has less variance."""
        runs = pooled(members)
        variance = sum((len(recipes[index]) / len(runs)) ** 2 * variances[index] for index in members)
        loss = judge.loss(judge.predictions(runs))
        return max(loss - variance * (1 - 1 / len(judge.folds)), loss / 2)

    members: list[int] = []
    lowest = np.inf
    for index in sorted(range(len(recipes)), key=lambda index: expected([index])):
        if (loss := expected([*members, index])) < (1 - LEAST_GAIN) * lowest:
            members, lowest = [*members, index], loss
    if lowest >= judge.loss(single.predictions):
        return single
    predictions = judge.predictions(pooled(members))
    networks = chain(*(_unstuck(judge, recipes[index]) for index in members))
    return Entry(tuple(networks), predictions, discount=lowest / (judge.loss(predictions) or 1))


def _variance_left(judge: Judge, runs: list[Found]) -> float:
    """The mean of m repeats loses (m - 1) / m of their variance, and keeps 1 / m."""
    repeats = list(zip(*judge.by_fold(runs), strict=False))  # A deadline can leave a fold with fewer.
    alone = np.mean([judge.loss(judge.predictions(each)) for each in repeats])
    return float(alone - judge.loss(judge.predictions(list(chain(*repeats))))) / max(len(repeats) - 1, 1)


def _unstuck(judge: Judge, runs: list[Found]) -> list[Network]:
    every = len(judge.problem.data) // SAMPLE_ROWS + 1
    losses = [np.mean(judge.training_errors(run.final, every) / judge.scales) for run in runs]
    return [run.final for run, loss in zip(runs, losses, strict=True) if loss <= STUCK * np.median(losses)]

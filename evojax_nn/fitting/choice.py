"""The front of single networks, and the one on it that becomes the model."""

import numpy as np

from evojax_nn.fitting.judge import Entry, Judge
from evojax_nn.fitting.search import Found

# "Within noise" is a standard error of the difference, held between these shares of the best error.
LEAST_MARGIN, MOST_MARGIN = 0.01, 0.05


def choose(judge: Judge) -> tuple[Entry, list[Entry]]:
    """The model, and the front: it, and each other entry that is better than all smaller ones."""
    entries = sorted(
        (_best_of(judge, runs) for runs in judge.by_recipe),
        key=lambda entry: (
            entry.n_weights,
            len(entry.networks[0].architecture.sizes),
            judge.loss(entry.predictions),
        ),
    )
    front: list[Entry] = []
    chosen, lowest = _chosen(judge, entries), np.inf
    for entry in entries:
        loss = judge.loss(entry.predictions)
        if entry is chosen or (loss < lowest and entry.n_weights != chosen.n_weights):
            front = [each for each in front if each.n_weights < entry.n_weights] + [entry]
            lowest = min(lowest, loss)
    return chosen, front


def _best_of(judge: Judge, runs: list[Found]) -> Entry:
    """A recipe's network with the best score. Each fold chooses alike, to show what that choice is worth."""
    best = min(runs, key=lambda run: (not judge.meets_tolerance(run.final), run.final_score))
    blind = [min(fold, key=lambda run: run.blind_score) for fold in judge.by_fold(runs)]
    return Entry((best.final,), judge.predictions(blind), best.final_score)


def _chosen(judge: Judge, entries: list[Entry]) -> Entry:
    if fitting := [entry for entry in entries if judge.meets_tolerance(entry.networks[0])]:
        return min(fitting, key=lambda entry: sum(entry.networks[0].architecture.hidden))
    if not judge.is_reliable and judge.problem.tolerance is None:
        return min(entries, key=lambda entry: entry.score)
    best = min((entry.predictions for entry in entries), key=judge.loss)
    lowest, rounding = judge.loss(best), judge.problem.resolution**2

    def is_as_good(predictions: np.ndarray) -> bool:
        margin = np.clip(judge.noise(predictions, best), LEAST_MARGIN * lowest, MOST_MARGIN * lowest)
        return bool(judge.loss(predictions) <= lowest + margin + rounding)

    return next(entry for entry in entries if is_as_good(entry.predictions))

"""How the searches' networks predict the rows that they were not trained on."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evojax_nn.fitting.search import FoldResult
from evojax_nn.model import Model
from evojax_nn.network.network import Network
from evojax_nn.problem.problem import Problem

# With fewer distinct inputs than this, holding some out asks for extrapolation, and says little about size.
FEW_CLUSTERS = 30
# As a share of its variance. Or an output that is exactly linear would rule out all hidden nodes.
SMALL_ERROR = 1e-5


@dataclass(frozen=True, eq=False)
class ScoredModel:
    """A final predictor, and how its out_of_fold counterparts predicted the held-out rows.

    An ensemble has more members than predicted any one row. `discount` is the share of their error it keeps.
    """

    networks: tuple[Network, ...]
    predictions: np.ndarray
    score: float = np.inf
    discount: float = 1.0

    @property
    def n_weights(self) -> int:
        return sum(int(network.active.sum()) for network in self.networks)


class CrossValidation:
    """It uses the folds in which every recipe has run: all of them, unless time ran out."""

    def __init__(
        self, problem: Problem, found: list[FoldResult], folds: np.ndarray, cluster_ids: np.ndarray
    ) -> None:
        self.problem, by_recipe = problem, defaultdict(list)
        for run in found:
            by_recipe[run.recipe].append(run)
        first = min(run.fold for run in found)
        self.by_recipe = [runs for runs in by_recipe.values() if any(run.fold == first for run in runs)]
        self.folds = sorted(set.intersection(*({run.fold for run in runs} for runs in self.by_recipe)))
        rows = np.flatnonzero(np.isin(folds, self.folds))
        self.held, self._cluster_ids = problem.data.take(rows), cluster_ids[rows]
        self.is_reliable = problem.data.groups is not None or cluster_ids.max() + 1 >= FEW_CLUSTERS
        self._order = np.argsort(np.argsort(folds[rows], kind="stable"))
        inputs = {fold: problem.data.inputs.values[folds == fold] for fold in self.folds}
        self._predicted = {
            run: self._model(run.out_of_fold).predict_rows(inputs[run.fold])
            for run in found
            if run.fold in inputs
        }
        self.scales = self._balanced_scales()

    def by_fold(self, runs: Sequence[FoldResult]) -> list[list[FoldResult]]:
        return [[run for run in runs if run.fold == fold] for fold in self.folds]

    def predictions(self, runs: Sequence[FoldResult]) -> np.ndarray:
        """For each row, the mean over those of `runs` that did not see it."""
        parts = [np.mean([self._predicted[run] for run in fold], axis=0) for fold in self.by_fold(runs)]
        return np.concatenate(parts)[self._order]

    def errors(self, entry: ScoredModel) -> np.ndarray:
        """In the user's units: each output's mean squared error, or the cross-entropy."""
        return entry.discount * self.held.weights @ self._row_errors(entry.predictions)

    def loss(self, predictions: np.ndarray) -> float:
        return float(self._row_losses(predictions).sum())

    def noise(self, first: np.ndarray, second: np.ndarray) -> float:
        """The standard error of the difference between the losses of two sets of predictions."""
        excess = self._row_losses(first) - self._row_losses(second)
        return float(
            np.linalg.norm(np.bincount(self._cluster_ids, excess - self.held.weights * excess.sum()))
        )

    def training_errors(self, network: Network, every: int = 1) -> np.ndarray:
        data = self.problem.data
        return self.problem.errors_of(
            network, data if every == 1 else data.take(np.arange(0, len(data), every))
        )

    def meets_tolerance(self, network: Network) -> bool:
        tolerance = self.problem.tolerance
        return tolerance is not None and bool((self.training_errors(network) <= tolerance).all())

    def _balanced_scales(self) -> np.ndarray:
        """Each output is judged against the best found for it, or the noisiest would choose alone."""
        errors = [self.held.weights @ self._row_errors(self.predictions(runs)) for runs in self.by_recipe]
        best = np.min(errors, axis=0) / self.problem.error_scale + SMALL_ERROR
        return self.problem.error_scale * best / np.exp(np.log(best).mean())

    def _model(self, network: Network) -> Model:
        return Model((network,), self.problem.schema)

    def _row_errors(self, predictions: np.ndarray) -> np.ndarray:
        return self.problem.row_errors(predictions, self.held.targets.values)

    def _row_losses(self, predictions: np.ndarray) -> np.ndarray:
        return self.held.weights * (self._row_errors(predictions) / self.scales).mean(axis=1)

"""How the search's networks predict the rows that they were not trained on.

Predictions are class probabilities, or else targets as the networks see them: standardised, and perhaps
logarithms. Every table has a row for each observation.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from evojax_nn.data.clusters import Clusters
from evojax_nn.data.scaling import Scaling
from evojax_nn.data.series import correlation_time
from evojax_nn.fitting.probes import Probes
from evojax_nn.fitting.search import FoldResult
from evojax_nn.model.blocks import in_blocks
from evojax_nn.model.model import as_predictions
from evojax_nn.network.network import Network
from evojax_nn.problem.problem import Problem

# With fewer clusters than this, holding some out asks for extrapolation, and says little about size.
FEW_CLUSTERS = 30
# As a share of its variance. Or an output that is exactly linear would rule out all hidden nodes.
SMALL_ERROR = 1e-5
# How much the error between a grid's levels counts in a ranking, beside the error at those levels.
GAP_WEIGHT = 0.3


@dataclass(frozen=True, eq=False)
class ScoredModel:
    """A final predictor, and how well it is expected to predict.

    Attributes:
        predictions: What counterparts that had not seen each held-out row predicted for it.
        score: The search's score, if the search found it.
        factor: The expected loss on new rows, as a multiple of that of `predictions`.
        gap: For each output, the further squared error that is expected between the levels of a grid.
    """

    networks: tuple[Network, ...]
    predictions: np.ndarray
    score: float = np.inf
    factor: float = 1.0
    gap: np.ndarray | float = 0.0
    is_ensemble_of_search: bool = False

    @property
    def is_taught(self) -> bool:
        return self.score == np.inf

    @property
    def n_weights(self) -> int:
        return sum(int(network.active.sum()) for network in self.networks)


class CrossValidation:
    """It uses the folds in which every recipe has run, which are all of them unless time ran out.

    Attributes:
        rows: The positions of the held-out rows. `inputs`, `targets`, `weights` and `folds` are theirs.
        by_recipe: The results of each recipe.
    """

    def __init__(
        self, problem: Problem, found: list[FoldResult], folds: np.ndarray, clusters: Clusters
    ) -> None:
        self.problem, by_recipe, first = problem, defaultdict(list), min(each.fold for each in found)
        for each in found:
            by_recipe[each.recipe].append(each)
        self.by_recipe = [runs for runs in by_recipe.values() if any(each.fold == first for each in runs)]
        self.complete_folds = sorted(
            set.intersection(*({each.fold for each in runs} for runs in self.by_recipe))
        )
        self.rows = np.flatnonzero(np.isin(folds, self.complete_folds))
        held, schema = problem.data.take(self.rows), problem.schema
        self.inputs = schema.input_scaling.apply(held.inputs.values).T
        self.targets = schema.target_scaling.apply(held.targets.values).T
        self.weights, self.folds, self._cluster_ids = held.weights, folds[self.rows], clusters.ids[self.rows]
        self.clusters = clusters
        # Replicates share much of their noise, so to a Gaussian process they weigh as one row.
        sizes = np.bincount(self._cluster_ids)[self._cluster_ids] if clusters.kind == "replicates" else 1
        self.process_weights = self.weights / sizes
        self.is_reliable = clusters.have_offsets or clusters.count >= FEW_CLUSTERS
        self._schema = replace(schema, target_scaling=Scaling.identity(self.targets.shape[1]))
        self._order = np.argsort(np.argsort(self.folds, kind="stable"))
        inputs = {fold: self.inputs[self.folds == fold] for fold in self.complete_folds}
        self._predicted = {
            each: self.predict([each.out_of_fold], inputs[each.fold]) for each in found if each.fold in inputs
        }
        # To compare outputs, each one's error is divided by the lowest that any recipe reached on it.
        lowest = (
            np.min([self.errors(self.predictions(runs)) for runs in self.by_recipe], axis=0) + SMALL_ERROR
        )
        self.error_scale = lowest / np.exp(np.log(lowest).mean())

    @cached_property
    def n_independent(self) -> float:
        """How many independent rows the held-out ones are worth, given how far their errors go together."""
        if self.clusters.kind == "rows":
            return len(self.rows)
        best = min(map(self.predictions, self.by_recipe), key=self.loss)
        columns = (best - self.targets).T
        # The tiny errors of an exact output always go together, and say nothing about the other outputs.
        columns = columns[(sizes := self.errors(best)) >= min(SMALL_ERROR, sizes.max())]
        if self.clusters.kind == "blocks":
            return len(self.rows) / max(map(correlation_time, columns))
        # The design effect of a sample in clusters.
        effects = [
            np.square(np.bincount(self._cluster_ids, each)).sum() / (each @ each or 1) for each in columns
        ]
        return len(self.rows) / max(*effects, 1)

    @cached_property
    def probes(self) -> Probes:
        gradients = self.problem.data.gradients
        known = () if gradients is None else np.flatnonzero(np.isfinite(gradients).mean(axis=(0, 1)) > 0.5)
        return Probes(self.inputs, self.problem.schema, known)

    def predict(self, networks: Sequence[Network], inputs: np.ndarray) -> np.ndarray:
        """The mean prediction of those networks."""

        def mean(block: np.ndarray) -> np.ndarray:
            columns = np.ascontiguousarray(block.T)
            return np.mean(
                [as_predictions(self._schema, each.values(columns)[-1]) for each in networks], axis=0
            )

        return in_blocks(mean, inputs, max(max(each.architecture.sizes) for each in networks))

    def by_fold(self, runs: Sequence[FoldResult]) -> list[list[FoldResult]]:
        return [[each for each in runs if each.fold == fold] for fold in self.complete_folds]

    def predictions(self, runs: Sequence[FoldResult]) -> np.ndarray:
        """For each row, the mean over those of `runs` that did not see it."""
        parts = [np.mean([self._predicted[each] for each in fold], axis=0) for fold in self.by_fold(runs)]
        return np.concatenate(parts)[self._order]

    def errors(self, predictions: np.ndarray) -> np.ndarray:
        """Each output's mean squared error, or the cross-entropy."""
        return self.weights @ self.problem.row_errors(predictions, self.targets)

    def loss(self, predictions: np.ndarray) -> float:
        return float((self.errors(predictions) / self.error_scale).mean())

    def rank(self, model: ScoredModel) -> float:
        """Its expected loss. On a grid, this is a geometric mean of that at and between the levels."""
        at_levels = model.factor * self.loss(model.predictions)
        between = at_levels + float(np.mean(model.gap / self.error_scale))
        return at_levels ** (1 - GAP_WEIGHT) * between**GAP_WEIGHT

    def noise(self, first: np.ndarray, second: np.ndarray) -> float:
        """The standard error of the difference between the losses of two sets of predictions."""
        excess = self.problem.row_errors(first, self.targets) - self.problem.row_errors(second, self.targets)
        excess = self.weights * (excess / self.error_scale).mean(axis=1)
        return float(np.linalg.norm(np.bincount(self._cluster_ids, excess - self.weights * excess.sum())))

    def doubt(self, predictions: np.ndarray) -> float:
        """By what factor the loss of the best of many candidates may be too low, for want of clusters."""
        if self.clusters.kind == "rows":  # Here the folds' shorter tables make up for it.
            return 1.0
        return 1 + 2 * self.noise(predictions, self.targets) / (self.loss(predictions) or 1)

    def training_loss(self, network: Network, most_rows: int = 2000) -> float:
        rows = slice(None, None, len(self.rows) // most_rows + 1)
        errors = self.problem.row_errors(self.predict([network], self.inputs[rows]), self.targets[rows])
        return float(np.average(errors / self.error_scale, 0, self.weights[rows]).mean())

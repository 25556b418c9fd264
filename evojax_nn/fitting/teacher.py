"""The most accurate predictor at hand: a mixture of the ensemble and a Gaussian process.

It is too large to be a model, and it holds training rows. So it labels synthetic points for networks to learn
from, and a network's distance from it tells that network's error.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from evojax_nn.fitting.cross_validation import FEW_CLUSTERS, CrossValidation, ScoredModel
from evojax_nn.fitting.gaussian_process import GaussianProcess
from evojax_nn.fitting.kernel import Covariance
from evojax_nn.network.blocks import Rows
from evojax_nn.network.network import Network

SHARES = np.linspace(0, 1, 11)
# A student is tested on this many points, which keep as close to the table as a new row would.
N_PROBES, NEW_ROWS_REACH = 1024, 4
# The table's own rows, where the teacher knows most, get at least about this share of a lesson's weight.
OWN_SHARE = 0.2
# A point counts half where the process's variance is this many times the teacher's held-out error.
TRUSTED = 10
# A student is taken to share all of its teacher's overfitting, unless it has more rows a weight than this.
ROWS_A_WEIGHT = 12


class Teacher:
    """`share` is that of the Gaussian process, which predicts from at most `most_rows` rows."""

    def __init__(
        self,
        validation: CrossValidation,
        ensemble: ScoredModel,
        kernel: Covariance,
        most_rows: int,
        seed: int,
    ) -> None:
        self._validation, self._networks, self._rng = (
            validation,
            ensemble.networks,
            np.random.default_rng(seed),
        )
        self.probes = validation.probes
        table, targets = (
            GaussianProcess(kernel, validation.inputs, validation.targets, validation.process_weights),
            validation.targets,
        )
        fitted = self._rng.permutation(len(targets))[:most_rows]
        self._process, residuals = table.take(fitted).with_enough_noise(), np.empty_like(targets)
        table = table.with_kernel(self._process.kernel)
        for fold in validation.complete_folds:
            is_held = validation.folds == fold
            residuals[is_held] = (
                table.take(fitted[~is_held[fitted]]).predict(table.inputs[is_held]) - targets[is_held]
            )
        # The kernel was tuned on the held-out rows too, which flatters it as any fitted parameters do.
        residuals *= 1 + (len(kernel.parameters) + 1) / min(
            max(validation.clusters.count, FEW_CLUSTERS), most_rows
        )
        self._process_errors = validation.errors(targets + residuals)
        others = np.sqrt(ensemble.factor) * (ensemble.predictions - targets)
        mixtures = [targets + share * residuals + (1 - share) * others for share in SHARES]
        best = int(np.argmin(list(map(validation.loss, mixtures))))
        self.share, self._predictions = float(SHARES[best]), mixtures[best]
        self.errors = validation.errors(self._predictions) + 1e-30

    @property
    def itself(self) -> ScoredModel:
        return ScoredModel((), self._predictions, gap=self._gap_probes[2])

    def lessons(self, count: int) -> Rows:
        """That many labelled points: the table's own rows if there is room, and synthetic ones."""
        own = self._validation.inputs
        own = own if 2 * len(own) <= count else own[self._rng.permutation(len(own))[: count // 2]]
        anchors = np.vstack([own, self.probes.like_rows(count - len(own), self._rng)])
        points, is_moved = anchors.copy(), slice(len(own), None, 2)
        points[is_moved] = self.probes.between_levels(anchors[is_moved], self._rng)
        weights = self._trust(points)
        weights[: len(own)] *= max(OWN_SHARE * count / len(own), 1)
        return Rows(points.T, self._labels(points, anchors).T, weights)

    def scored(self, networks: Sequence[Network]) -> ScoredModel:
        """A student. Its error is the teacher's held-out error, and its own distance from the teacher."""
        validation, (points, labels, trust) = self._validation, self._fresh_probes
        own = validation.predict(networks, validation.inputs)
        n_weights = sum(int(network.active.sum()) for network in networks)
        overfitting = min(ROWS_A_WEIGHT * n_weights / validation.clusters.count, 1)
        predictions = own + overfitting * (self._predictions - self._own_labels)
        # It has learned the labels of the table's rows, and may be further from the teacher elsewhere.
        elsewhere = trust @ np.square(validation.predict(networks, points) - labels)
        excess = np.maximum(elsewhere - validation.weights @ np.square(own - self._own_labels), 0)
        factor = 1 + np.mean(excess / validation.error_scale) / (validation.loss(predictions) or 1)
        return self._with_gap(ScoredModel(tuple(networks), predictions, factor=float(factor)))

    def checked(self, model: ScoredModel) -> ScoredModel:
        """A result of the search. A few held-out rows can miss a wild spot that synthetic points find."""
        validation = self._validation
        # Networks that were given slopes know far more than the process does, so it cannot judge them.
        if self.probes.fills_its_box and validation.problem.data.gradients is None:
            # Two predictors cannot be much further apart than their errors allow.
            distance = np.square(
                validation.predict(model.networks, self._fresh_probes[0]) - self._fresh_smooth
            )
            least = np.mean((distance.mean(axis=0) - 2 * self._process_errors) / validation.error_scale)
            model = replace(
                model, factor=max(model.factor, least / (validation.loss(model.predictions) or 1))
            )
        return self._with_gap(model)

    def _with_gap(self, model: ScoredModel) -> ScoredModel:
        """Between the levels of a grid, a model's error grows by the teacher's doubt and by its distance."""
        if not self.probes.levels:
            return model
        points, labels, doubt = self._gap_probes
        distance = np.square(self._validation.predict(model.networks, points) - labels).mean(axis=0)
        at_rows = self._validation.predict(model.networks, self._validation.inputs) - self._own_labels
        return replace(
            model, gap=doubt + np.maximum(distance - self._validation.weights @ np.square(at_rows), 0)
        )

    def distance(self, model: ScoredModel) -> float:
        """The squared distance of a student from the teacher."""
        points, labels, trust = self._fresh_probes
        return float(np.mean(trust @ np.square(self._validation.predict(model.networks, points) - labels)))

    def uses_input(self, least: float) -> np.ndarray:
        """Which inputs change its predictions, when shuffled, by more than that share of its error."""
        points, labels, _ = self._fresh_probes
        points, labels, errors = points[:128], labels[:128], self.errors
        shuffled = (
            np.where(own, np.roll(points, 1, axis=0), points) for own in np.eye(points.shape[1], dtype=bool)
        )
        return np.array(
            [
                (np.square(self._labels(each) - labels).mean(axis=0) > least * errors).any()
                for each in shuffled
            ]
        )

    def _labels(self, points: np.ndarray, anchors: np.ndarray | None = None) -> np.ndarray:
        """Networks are arbitrary between a grid's levels, so the process leads there from `anchors`."""
        if anchors is not None and self.probes.levels:
            return self._labels(anchors) + self._process.predict(points) - self._process.predict(anchors)
        smooth = self._process.predict(points) if self.share > 0 else 0
        learned = self._validation.predict(self._networks, points) if self.share < 1 else 0
        return np.asarray(self.share * smooth + (1 - self.share) * learned)

    def _trust(self, points: np.ndarray) -> np.ndarray:
        """Row weights. A point counts less where the teacher knows little."""
        if self.probes.fills_its_box and not self.probes.levels:  # Any point is as likely as another.
            return np.full(len(points), 1 / len(points))
        trust = 1 / (1 + (self._process.variances(points) / (TRUSTED * self.errors)).mean(axis=1))
        return trust / trust.sum()

    @cached_property
    def _own_labels(self) -> np.ndarray:
        return self._labels(self._validation.inputs)

    @cached_property
    def _fresh_probes(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        points = self.probes.like_rows(N_PROBES, self._rng, NEW_ROWS_REACH)
        return points, self._labels(points), self._trust(points)

    @cached_property
    def _fresh_smooth(self) -> np.ndarray:
        return self._process.predict(self._fresh_probes[0])

    @cached_property
    def _gap_probes(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Points between the levels, their labels, and how much less sure the process is there."""
        inputs = self._validation.inputs
        if not self.probes.levels:
            return inputs[:0], inputs[:0], np.zeros(1)
        anchors = inputs[self._rng.integers(len(inputs), size=N_PROBES)]
        points = self.probes.between_levels(anchors, self._rng)
        doubt = (self._process.variances(points) - self._process.variances(anchors)).mean(axis=0)
        return points, self._labels(points, anchors), np.maximum(doubt, 0)

"""A model's intervals, from held-out residuals. `model.intervals` describes what is stored."""

import numpy as np
from scipy.linalg import solve_triangular

from evojax_nn.fitting.cross_validation import CrossValidation
from evojax_nn.fitting.kernel import Kernel
from evojax_nn.model.intervals import Calibration, leverage, noise_features, wave_features
from evojax_nn.network.network import Network, mean_outputs

# More rows, scores or features than these would change the intervals little, and make files large.
MOST_ROWS, MOST_SCORES, MOST_WAVES = 10_000, 2000, 80
# The prior of the noise's dependence on a feature weighs as much as this many rows.
NOISE_PRIOR, MOST_NOISE_INPUTS, NOISE_STEPS = 20.0, 48, 8
# The noise counts as varying only if that makes left-out residuals this many nats likelier.
NOISE_MARGIN = 3.0
# The model was chosen for its small held-out residuals, which flatters them by about this many rows' worth.
CHOICE_ROWS = 4
N_POINTS = 1000
FLOORS = np.geomspace(1, 1e-3, 20)


class Calibrator:
    """What all models of one fit share: the leverage of each row, with its fold and without."""

    def __init__(self, validation: CrossValidation, kernel: Kernel) -> None:
        self._validation, n_rows = validation, len(validation.rows)
        self._rows = rows = np.random.default_rng(0).permutation(n_rows)[:MOST_ROWS]
        self._inputs, self._weights = (
            validation.inputs[rows].T,
            validation.weights[rows] / validation.weights[rows].mean(),
        )
        self._frequencies = kernel.random_frequencies(min(max(n_rows, 16), MOST_WAVES))
        features, folds = wave_features(self._frequencies, self._inputs), validation.folds[rows]
        weights = validation.process_weights[rows] / validation.process_weights[rows].mean()
        grams = {fold: _gram(features[:, folds == fold], weights[folds == fold]) for fold in np.unique(folds)}
        total, noise = sum(grams.values()), max(kernel.noise, 1e-10) * len(rows) / n_rows
        self._whitening = _whitening(total + noise * np.eye(len(features))) * np.sqrt(len(rows) / n_rows)
        self._own, self._held_out = leverage(self._whitening, features), np.empty(len(rows))
        for fold, gram in grams.items():
            whitening = _whitening(total - gram + noise * np.eye(len(features))) * np.sqrt(len(rows) / n_rows)
            self._held_out[folds == fold] = leverage(whitening, features[:, folds == fold])

        probes, rng = validation.probes, np.random.default_rng(0)
        # Inputs like those of new rows, if they can be told. Otherwise the table's own must do.
        self.points = probes.like_rows(N_POINTS, rng) if probes.fills_its_box else self._inputs.T[:N_POINTS]
        between = probes.between_levels(self._inputs.T, rng)
        self._between = leverage(self._whitening, wave_features(self._frequencies, between.T))

    def __call__(self, networks: tuple[Network, ...], residuals: np.ndarray, gap_ratio: float) -> Calibration:
        """`residuals` are the held-out rows'. Between a grid's levels they are `gap_ratio` times that."""
        validation, weights, outputs = self._validation, self._weights, mean_outputs(networks, self._inputs)
        residuals = np.abs(residuals[self._rows])
        # A process may pass through every row where this model does not, so its misfit sets a floor.
        misfit = weights @ np.square(outputs.T - validation.targets[self._rows])
        share = min(np.max(misfit / (weights @ np.square(residuals) + 1e-30)), 0.95)
        floor = max((share * np.median(self._held_out) - np.median(self._own)) / (1 - share), 1)
        if validation.clusters.have_offsets:  # It takes their drifts and offsets for signal.
            floor = max(floor, np.median(self._held_out))
        if gap_ratio > 1:  # The leverage must rise as much between the levels as the error does.
            rises = [np.median((each + self._between) / (each + self._held_out)) for each in floor * FLOORS]
            floor *= FLOORS[np.argmax(np.array(rises) >= min(gap_ratio**2, max(rises)))]
        scores = residuals / np.sqrt(1 + self._held_out / floor)[:, None]

        # The noise may follow an input that the model itself has no use for.
        varies = validation.problem.input_varies
        repeats = max(len(weights) / validation.n_independent, 1)
        is_used = np.r_[varies & (varies.sum() <= MOST_NOISE_INPUTS), True]
        noise, ends = np.zeros((len(outputs), 2 * len(is_used) + 1)), np.zeros((2, len(outputs)))
        for output, own in enumerate(outputs):
            features = noise_features(self._inputs, own)[is_kept := np.r_[is_used, is_used, True]]
            noise[output, is_kept], left_out = _noise_model(features, scores[:, output], repeats)
            logarithms = noise[output, is_kept] @ features
            ends[:, output] = logarithms.min(), logarithms.max()
            scores[:, output] /= np.exp(left_out)

        scores *= 1 + CHOICE_ROWS / max(validation.n_independent, 2 * CHOICE_ROWS)
        count = min(len(weights), MOST_SCORES)
        scores = np.quantile(
            scores, (np.arange(count) + 0.5) / count, axis=0, weights=weights, method="inverted_cdf"
        )
        spread = validation.problem.schema.target_scaling.spread
        return Calibration(scores * spread, self._whitening / np.sqrt(floor), self._frequencies, noise, ends)


def _noise_model(features: np.ndarray, sizes: np.ndarray, repeats: float) -> tuple[np.ndarray, np.ndarray]:
    """The logarithm of the residuals' size as a linear function, and its value at each row without that row.

    The likelihood is Laplace's, which a few large residuals sway less than a normal one.
    The last feature is 1. `repeats` rows count as one independent row.
    """
    constant = np.zeros(len(features)), np.zeros(len(sizes))
    if not sizes.any():
        return constant
    means, spreads = features.mean(axis=1), features.std(axis=1) + 1e-6
    means[-1], spreads[-1] = 0, 1
    basis, sizes = (features - means[:, None]) / spreads[:, None], sizes / sizes.mean()
    prior, weights = np.r_[np.full(len(basis) - 1, repeats * NOISE_PRIOR), 0], np.zeros(len(basis))
    for _ in range(NOISE_STEPS):  # Newton's method, with at least half of the expected curvature.
        ratios = sizes * np.exp(-weights @ basis)
        inverse = np.linalg.inv(_gram(basis, (ratios + 1) / 2) + np.diag(prior))
        weights += inverse @ (basis @ (ratios - 1) - prior * weights)
    reach = repeats * (basis * (inverse @ basis)).sum(axis=0)
    left_out = weights @ basis - (reach * (ratios - 1) / np.maximum(1 - reach * (ratios + 1) / 2, 0.01)).clip(
        -3, 3
    )
    if (sizes * np.exp(-left_out) + left_out).sum() + repeats * NOISE_MARGIN > len(sizes):
        return constant
    weights /= spreads
    weights[-1] -= weights @ means
    return weights, left_out


def _gram(features: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return (features * weights) @ features.T


def _whitening(gram: np.ndarray) -> np.ndarray:
    return solve_triangular(np.linalg.cholesky(gram), np.eye(len(gram)), lower=True)

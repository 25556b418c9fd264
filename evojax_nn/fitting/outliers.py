"""Targets that are gross errors, such as a slipped decimal point or a sentinel."""

import numpy as np
from scipy.spatial import KDTree

from evojax_nn.fitting.gaussian_process import GaussianProcess

# In robust standard deviations of the residuals. Ordinary noise reaches neither, even with a long tail.
GROSS, UNUSUAL = 10.0, 4.0
# The same among a row's neighbours alone, since the noise may be larger there.
LOCALLY_GROSS, NEIGHBOURS = 7.0, 16
# In standard deviations of the target. A smaller slip cannot steer the fit, however exact the table is.
SMALLEST_SLIP = 0.05
# With more such rows than this, they are the table's own noise.
MOST_SHARE = 0.1
FEWEST_ROWS, FLANKS, ROUNDS = 20, 4, 3
# Below this robust deviation a table counts as free of noise, and the faintest flank shows a peak.
NOISELESS = 0.005


def find_outliers(table: GaussianProcess, order: np.ndarray, n_tuning: int, n_fitted: int) -> np.ndarray:
    """For each target cell, whether it is far from what the other rows predict while its neighbours are not.

    A true peak lifts the rows around it too. `table` has a tuned kernel, and the first rows of `order` stand
    in for all.
    """
    is_suspect = np.zeros(table.targets.shape, bool)
    if len(order) < FEWEST_ROWS:
        return is_suspect
    process = table
    for _ in range(ROUNDS):  # A large outlier hides smaller ones, and makes its neighbours look bad.
        trusted = order[~is_suspect[order].any(axis=1)]
        residuals, scores = _residuals(process, trusted[:n_fitted])
        spread = np.maximum(table.targets[trusted].std(axis=0), 1e-12)
        is_gross = (scores > GROSS) & (np.abs(residuals) > SMALLEST_SLIP * spread)
        if is_gross.any(axis=1).mean() > MOST_SHARE and not is_suspect.any():
            is_gross &= scores >= np.quantile(scores.max(axis=1), 1 - MOST_SHARE)
        if np.array_equal(is_gross, is_suspect) or is_gross.any(axis=1).mean() > 2 * MOST_SHARE:
            break
        is_suspect, kept = is_gross, order[~is_gross[order].any(axis=1)]
        # The outliers have bent both the standardisation and the kernel.
        targets = (table.targets - table.targets[kept].mean(axis=0)) / np.maximum(
            table.targets[kept].std(axis=0), 1e-12
        )
        table = GaussianProcess(
            table.kernel.typical(table.kernel.frequencies > 0), table.inputs, targets, table.weights
        )
        table = process = GaussianProcess(
            table.take(kept[:n_tuning]).tuned().kernel, table.inputs, targets, table.weights
        )
    is_suspect &= is_gross
    if not is_suspect.any() or is_gross.any(axis=1).mean() > MOST_SHARE:
        return np.zeros_like(is_suspect)

    rows, places = np.flatnonzero(is_suspect.any(axis=1)), table.inputs * table.kernel.frequencies
    places = places[:, table.kernel.frequencies > 0]
    near = KDTree(places).query(places[rows], NEIGHBOURS + 1)[1]
    near = np.array([own[own != row][:NEIGHBOURS] for row, own in zip(rows, near, strict=True)])
    is_suspect[rows] &= np.abs(residuals[rows]) > LOCALLY_GROSS * _deviation(residuals[near.T])
    near = near[:, :FLANKS]
    is_flank = (scores[near] > UNUSUAL) & (np.sign(residuals[near]) == np.sign(residuals[rows, None]))
    is_suspect[rows] &= is_flank.sum(axis=1) < np.where(_deviation(residuals) < NOISELESS, 1, 2)
    return is_suspect


def _residuals(table: GaussianProcess, fitted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's residual under a process that has not seen it, and that as a multiple of a typical one."""
    process = table.take(fitted)
    residuals = table.targets - process.predict(table.inputs)
    residuals[fitted], variances = process.left_out()
    scores = np.abs(residuals) / _deviation(residuals)
    # A row far from all others, or of little weight, is expected to be predicted less well.
    doubtful = np.setdiff1d(np.flatnonzero((scores > UNUSUAL).any(axis=1)), fitted)
    expected = np.tile(typical := np.median(variances, axis=0), (len(scores), 1))
    noises = table.kernel.noise * process.weights.mean() / table.weights[doubtful]
    expected[fitted], expected[doubtful] = (
        variances,
        process.variances(table.inputs[doubtful]) + noises[:, None] * process.amplitudes,
    )
    return residuals, scores / np.sqrt(np.maximum(expected / typical, 1))


def _deviation(residuals: np.ndarray) -> np.ndarray:
    """The standard deviation of normal residuals, from their median size."""
    return np.maximum(1.483 * np.median(np.abs(residuals), axis=0), 1e-9)

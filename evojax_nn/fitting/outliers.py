"""Targets that are gross errors, such as a slipped decimal point or a sentinel."""

import re
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from evojax_nn.fitting.gaussian_process import GaussianProcess
from evojax_nn.fitting.kernel import Kernel

# In robust standard deviations of the residuals. Ordinary noise seldom reaches any of these.
GROSS, UNUSUAL = 10.0, 4.0
# An outlier's residual is also this many times the largest among that many neighbours.
LOCALLY_GROSS, NEIGHBOURS = 5.0, 16
# In standard deviations of the target. A smaller slip cannot steer the fit, however exact the table is.
SMALLEST_SLIP = 0.05
# Beyond this many of those, two rows side by side are likelier to be two slips than a peak.
TOWERING = 10.0
# With more such rows than this, they are the table's own noise.
MOST_SHARE = 0.1
FEWEST_ROWS, FLANKS, ROUNDS = 20, 4, 3


def find_outliers(table: GaussianProcess, order: np.ndarray, n_tuning: int, n_fitted: int) -> np.ndarray:
    """For each target cell, whether it is far from what the other rows predict while its neighbours are not.

    A true peak lifts the rows around it too. `table` has a tuned kernel, and the first rows of `order` stand
    in for all.
    """
    is_suspect = np.zeros(table.targets.shape, bool)
    if len(order) < FEWEST_ROWS or not table.kernel.frequencies.any():
        return is_suspect
    for number in range(ROUNDS):  # A large outlier hides smaller ones, and makes its neighbours look bad.
        trusted = order[~is_suspect[order].any(axis=1)]
        residuals, scores = _residuals(table, trusted[:n_fitted])
        spread = np.maximum(table.targets[trusted].std(axis=0), 1e-12)
        # A slip bends the kernel until it looks ordinary, so the worst row is judged again without that.
        least = GROSS if number else np.clip(np.nextafter(scores.max(), 0), UNUSUAL, GROSS)
        is_gross = (scores > least) & (np.abs(residuals) > SMALLEST_SLIP * spread)
        if is_gross.any(axis=1).mean() > MOST_SHARE and not is_suspect.any():
            is_gross &= scores >= np.quantile(scores.max(axis=1), 1 - MOST_SHARE)
        if np.array_equal(is_gross, is_suspect) or is_gross.any(axis=1).mean() > 2 * MOST_SHARE:
            break
        is_suspect = is_gross
        table = _retuned(table, order[~is_gross[order].any(axis=1)][:n_tuning])
    is_suspect &= is_gross
    if not is_suspect.any() or is_gross.any(axis=1).mean() > MOST_SHARE:
        return np.zeros_like(is_suspect)

    # The kernel knows only the inputs that matter away from a peak, so nearness is judged without it too.
    is_used = table.kernel.frequencies > 0
    for scales in (is_used, table.kernel.frequencies):
        if len(rows := np.flatnonzero(is_suspect.any(axis=1))):
            places = (table.inputs * scales)[:, is_used]
            near = KDTree(places).query(places[rows], NEIGHBOURS + 1)[1]
            near = np.array([own[own != row][:NEIGHBOURS] for row, own in zip(rows, near, strict=True)])
            is_suspect = _isolated(is_suspect, residuals, rows, near)
    return is_suspect


def worst_row(table: GaussianProcess) -> np.ndarray:
    """The position of the row that the others predict worst, if that is unusually bad."""
    scores = _residuals(table, np.arange(len(table.targets)))[1].max(axis=1)
    return np.flatnonzero((scores == scores.max()) & (scores > UNUSUAL))


def find_marks(targets: np.ndarray) -> np.ndarray:
    """For each target cell, whether it is a mark such as -999 in a column that has no other negative value.

    Such a mark forbids the logarithm, and without that it can hide among the large values of its column.
    """
    lowest = targets.min(axis=0)
    is_nines = np.array([re.fullmatch(r"-99+(\.9+)?", f"{each:.12g}") is not None for each in lowest])
    is_mark = (targets == lowest) & is_nines
    return is_mark & ((targets < 0) == is_mark).all(axis=0)


def _isolated(
    is_suspect: np.ndarray, residuals: np.ndarray, rows: np.ndarray, near: np.ndarray
) -> np.ndarray:
    """The suspects that no peak, step or noisy region explains. `near` lists the neighbours of `rows`."""
    flanks, sizes, deviation = near[:, :FLANKS], np.abs(residuals), _deviation(residuals)
    is_alike = np.sign(residuals[flanks]) == np.sign(residuals[rows, None])
    # Slips are scattered over the table, while the rows of a peak are each other's neighbours.
    has_company = (is_suspect[flanks] & is_alike).sum(axis=1) >= np.where(sizes[rows] > TOWERING, 2, 1)
    by_chance = FLANKS * len(rows) / len(residuals)
    is_peak = has_company & (has_company[is_suspect[rows]].mean() > min(3 * by_chance, 0.6))
    # A flank far above the noise shows that the function itself rises there, however faint it is.
    is_flank = is_alike & ~is_suspect[flanks] & (sizes[flanks] > GROSS * deviation)
    is_peak |= is_flank.any(axis=1)
    is_suspect[rows] &= ~is_peak
    while True:  # A row that is cleared explains its neighbours in turn, and smaller residuals anywhere.
        trusted = np.where(is_suspect, 0, sizes)
        ordinary = np.maximum(
            LOCALLY_GROSS * trusted[near].max(axis=1), np.minimum(trusted.max(axis=0), TOWERING)
        )
        if not (is_explained := is_suspect[rows] & (sizes[rows] < ordinary)).any():
            return is_suspect
        is_suspect[rows] &= ~is_explained


def _retuned(table: GaussianProcess, rows: np.ndarray) -> GaussianProcess:
    """Standardised and tuned on those rows alone, since outliers bend both."""
    own = table.targets[rows]
    targets = (table.targets - own.mean(axis=0)) / np.maximum(own.std(axis=0), 1e-12)
    table = replace(table, kernel=Kernel.typical(table.kernel.frequencies > 0), targets=targets)
    return replace(table, kernel=table.take(rows).tuned().kernel)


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

"""How much an experiment is worth, according to a Gaussian process. All arrays are standardised."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree
from scipy.special import ndtr

from evojax_nn.decide.goal import Goal
from evojax_nn.decide.space import TINY
from evojax_nn.fitting.gaussian_process import GaussianProcess

# From candidates' inputs to their worth.
Acquisition = Callable[[np.ndarray], np.ndarray]

# The error near a point is that of this many rows, plus this share of the mean, so no region is given up.
NEIGHBOURS, EXPLORATION = 2, 0.05
# How many measured rows a planned one weighs as. It is taken to be nearly exact, so the next goes elsewhere.
PLANNED_WEIGHT = 100.0


def predicted_improvement(process: GaussianProcess, goal: Goal, known: np.ndarray) -> Acquisition:
    """By how much a candidate's prediction beats the best of the `known` inputs."""
    best = goal.losses(process.predict(known)).min()  # Unlike the measurements, these hold no lucky noise.
    return lambda inputs: best - goal.losses(process.predict(inputs))


def expected_improvement(process: GaussianProcess, goal: Goal, known: np.ndarray) -> Acquisition:
    """The logarithm of a candidate's expected improvement on the `known` inputs (Jones et al., 1998)."""
    best = goal.losses(process.predict(known)).min()
    # The gain is a ramp, or around a wanted value a triangle, which is a sum of three ramps.
    ramps = [(best, 1)] if goal.signs.any() else [(best, 1), (0, -2), (-best, 1)]

    def worth(inputs: np.ndarray) -> np.ndarray:
        losses, stds = goal.losses(process.predict(inputs)), np.sqrt(process.variances(inputs)[:, 0] + 1e-60)
        gains = sum(slope * _mean_excess(foot - losses, stds) for foot, slope in ramps)
        return np.log(np.maximum(gains, TINY))

    return worth


def variance_reduction(process: GaussianProcess, references: np.ndarray, weights: np.ndarray) -> Acquisition:
    """By how much a candidate lowers the weighted variance at the reference inputs (Cohn, 1996)."""
    kernel, whitened = process.kernel, process.whitened(references)

    def worth(inputs: np.ndarray) -> np.ndarray:
        own = process.whitened(inputs)
        covariances = kernel(references, inputs) - whitened.T @ own
        variances = np.maximum(1 - np.square(own).sum(axis=0), 0)
        return weights @ np.square(covariances) / (variances + kernel.noise + 1e-12)

    return worth


def local_errors(process: GaussianProcess, references: np.ndarray) -> np.ndarray:
    """Near each reference input, how large the leave-one-out errors are beside what the process expects.

    A process is equally smooth everywhere, so without these it would merely fill the space evenly.
    """
    residuals, variances = process.left_out()
    ratios, frequencies = (np.square(residuals) / variances).mean(axis=1), process.kernel.frequencies
    tree = KDTree(process.inputs * frequencies)
    _, near = tree.query(references * frequencies, min(NEIGHBOURS, len(ratios)))
    errors = ratios[near].reshape(len(references), -1).mean(axis=1)
    return errors + EXPLORATION * errors.mean() + 1e-30


def with_planned(process: GaussianProcess, inputs: np.ndarray) -> GaussianProcess:
    """As if further experiments had given just what the process predicts."""
    weights = np.append(process.weights, [PLANNED_WEIGHT * process.weights.min()] * len(inputs))
    noise = process.kernel.noise * process.weights.mean() / weights.mean()  # It is that of the mean weight.
    return GaussianProcess(
        replace(process.kernel, noise=noise),
        np.vstack([process.inputs, inputs]),
        np.vstack([process.targets, process.predict(inputs)]),
        weights,
    )


def _mean_excess(means: np.ndarray, stds: np.ndarray) -> np.ndarray:
    """The mean of max(0, x) for a normal x."""
    scores = means / stds
    return means * ndtr(scores) + stds * np.exp(-np.square(scores) / 2) / np.sqrt(2 * np.pi)

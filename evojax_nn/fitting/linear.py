"""Linear models of numeric targets. They are solved on the host, which saves compiling a program for them."""

import numpy as np

from evojax_nn.fitting.screening import relevance_ranks
from evojax_nn.network.architecture import Architecture
from evojax_nn.network.blocks import Rows
from evojax_nn.network.network import Network

MOST_INPUTS = 500  # Of a wider table, the most relevant ones.
DECAYS = np.logspace(-14, 4, 73)[:, None, None]
EXACT = 2e-13  # A smaller error is rounding, and is no evidence.
PATIENCE = 2


def linear_model(
    architecture: Architecture, rows: Rows, price: float, most_inputs: int | None
) -> tuple[Network, float]:
    """The ridge regression with the best score, which is `Memetic`'s: minus the log evidence, plus prices.

    `price` is that of an input. With `most_inputs`, up to that many are added one by one,
    for as long as they are worth it.
    """
    inputs, targets, weights = (np.asarray(each, float) for each in rows)
    offered = np.flatnonzero(np.ptp(inputs, axis=1) > 1e-6)
    if len(offered) > MOST_INPUTS:
        offered = offered[relevance_ranks(Rows(inputs[offered], targets, weights)) < MOST_INPUTS]
    columns, size = np.vstack([inputs[offered], targets]), len(offered)
    means = columns @ weights
    columns -= means[:, None]
    moments = (columns * weights) @ columns.T

    def solved(chosen: list[int]) -> tuple[float, list[int], np.ndarray]:
        curvatures, axes = np.linalg.eigh(moments[np.ix_(chosen, chosen)])
        curvatures, slopes = np.maximum(curvatures, 0)[:, None], axes.T @ moments[chosen, size:]
        steps = slopes / (curvatures + DECAYS)
        penalised = np.maximum(moments.diagonal()[size:] - (steps * slopes).sum(axis=1), EXACT)
        costs = (len(weights) - 1) * np.log(penalised) / 2 + np.log1p(curvatures / DECAYS).sum(axis=1) / 2
        best = steps[costs.argmin(axis=0), :, np.arange(len(targets))]
        return costs.min(axis=0).sum() + price * (len(chosen) + 1), chosen, best @ axes.T

    trials, left = [solved([] if most_inputs is not None else list(range(size)))], moments.copy()
    while len(chosen := trials[-1][1]) < min(most_inputs or 0, size):
        # `left` holds the moments of what the chosen inputs do not explain.
        variances = np.maximum(left.diagonal(), EXACT)
        gains = (np.square(left[:size, size:]) / variances[size:]).sum(axis=1) / variances[:size]
        gains[chosen] = -1
        trials.append(solved([*chosen, added := int(gains.argmax())]))
        left -= np.outer(left[added], left[added]) / variances[added]
        if np.argmin([trial[0] for trial in trials]) < len(trials) - PATIENCE:
            break

    score, chosen, slopes = min(trials, key=lambda trial: trial[0])
    layer, active = np.zeros(architecture.shapes[0]), np.zeros(architecture.shapes[0], bool)
    layer[:, offered[chosen]], layer[:, -1] = slopes, means[size:] - slopes @ means[chosen]
    active[:, [*offered[chosen], -1]] = True
    return Network(architecture, layer.ravel(), active.ravel()), score

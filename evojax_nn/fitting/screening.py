"""A first guess at the inputs that matter, for tables with too many to search them all from the start."""

import numpy as np

from evojax_nn.network.blocks import Rows


def relevance_ranks(rows: Rows) -> np.ndarray:
    """From 0, for the input whose value or square correlates most with a target or its square.

    The squares show a curve with no trend, and an input that acts only through a product with another.
    """
    inputs, targets = (_standardised_powers(each, rows.weights) for each in (rows.inputs, rows.targets))
    correlations = inputs @ (np.concatenate(targets) * rows.weights).T
    relevance = np.square(correlations).sum(axis=(0, 2))
    return np.argsort(np.argsort(-relevance, kind="stable"))


def _standardised_powers(columns: np.ndarray, weights: np.ndarray) -> np.ndarray:
    powers = np.array([columns, np.square(columns - (columns @ weights)[:, None])])
    powers -= (powers @ weights)[..., None]
    return powers / (np.sqrt(np.square(powers) @ weights)[..., None] + 1e-6)

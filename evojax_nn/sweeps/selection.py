"""Choosing among trained networks without validation rows."""

import numpy as np

from evojax_nn.problem.problem import Problem


def bic(errors: np.ndarray, n_weights: np.ndarray, n_rows: np.ndarray, problem: Problem) -> np.ndarray:
    """The Bayesian information criterion of each run, from its errors by output. Lower is better.

    A squared error that is only rounding earns nothing. Cross-entropy is a log likelihood, and so is a
    custom loss taken to be where it can be negative.
    """
    if (floor := problem.rounding_error()) is not None:
        fit = np.log(np.maximum(errors, floor)).sum(axis=-1)
    elif problem.schema.classes or (errors < 0).any():
        fit = 2 * errors[..., 0]
    else:
        fit = np.log(np.maximum(errors[..., 0], np.finfo(float).tiny))
    return n_rows * fit + n_weights * np.log(n_rows * errors.shape[-1])


def best_by_bic(
    bics: np.ndarray, n_weights: np.ndarray, has_nodes: np.ndarray, n_values: int, meets: np.ndarray
) -> int:
    """The index of the best run. If any meet the tolerance, it is the smallest of those."""
    scores = np.where(np.isfinite(bics), bics, np.inf)
    if meets.any():
        return int(np.lexsort((scores, n_weights, ~meets))[0])
    # BIC assumes many more values than weights. A network that can pass through every row would always win.
    is_modest = (2 * n_weights <= n_values) & np.isfinite(scores)
    return int(
        np.where(is_modest, scores, np.inf).argmin() if (is_modest & has_nodes).any() else scores.argmin()
    )

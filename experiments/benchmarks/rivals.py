"""What a user of scikit-learn would fit to a table. It imports no JAX, so it can be timed alone."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPClassifier, MLPRegressor

Predictor = Callable[[np.ndarray], np.ndarray]
GRID = {"hidden_layer_sizes": [4, 8, 16, 32], "alpha": [1e-3, 0.1, 1]}
MLP = {"solver": "lbfgs", "activation": "tanh", "max_iter": 500, "random_state": 0}


def grid_search(X: np.ndarray, y: np.ndarray) -> Predictor:
    return _regression(GridSearchCV(MLPRegressor(**MLP), GRID, cv=3, n_jobs=2), X, y)


def boosted_trees(X: np.ndarray, y: np.ndarray) -> Predictor:
    from sklearn.ensemble import HistGradientBoostingRegressor

    return _regression(HistGradientBoostingRegressor(max_iter=500, random_state=0), X, y)


def tuned_classifier(X: np.ndarray, y: np.ndarray) -> Predictor:
    """The same grid, chosen by log loss. It predicts probabilities."""
    search = GridSearchCV(MLPClassifier(**MLP), GRID, cv=3, n_jobs=2, scoring="neg_log_loss")
    scaled = _fit_standardised(search, X, y)
    return lambda rows: search.predict_proba(scaled(rows))


def gaussian_process(X: np.ndarray, y: np.ndarray) -> Any:
    """The likelier of an RBF and a Matérn 5/2 kernel, each with a length for every input and white noise.

    It returns the estimator, and holds all of its settings, so that joblib can cache it by its source.
    """
    from sklearn.gaussian_process import GaussianProcessRegressor
    from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Matern, WhiteKernel
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    lengths, candidates = (np.full(X.shape[1], 2.0), (1e-2, 1e4)), []
    for shape in (RBF(*lengths), Matern(*lengths, nu=2.5)):
        kernel = ConstantKernel(1, (1e-3, 1e6)) * shape + WhiteKernel(1e-3, (1e-10, 1))
        process = GaussianProcessRegressor(kernel, normalize_y=True, n_restarts_optimizer=2, random_state=0)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            candidates.append(make_pipeline(StandardScaler(), process).fit(X, y))
    return max(candidates, key=lambda pipeline: pipeline[-1].log_marginal_likelihood_value_)


def gradient_enhanced(X: np.ndarray, y: np.ndarray, slopes: np.ndarray) -> Predictor:
    from smt.surrogate_models import GENN

    # On other functions without noise, this rate and no weight decay did better than the defaults.
    network = GENN(hidden_layer_sizes=[12, 12], alpha=0.03, lambd=0.0, seed=0, print_global=False)
    network.load_data(X, y, slopes)
    network.train()
    return lambda rows: network.predict_values(rows)[:, 0]


def matern_process(X: np.ndarray, y: np.ndarray) -> Any:
    """The usual Gaussian process of Bayesian optimisation, for inputs in the unit cube."""
    from sklearn.gaussian_process import GaussianProcessRegressor
    from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

    shape = Matern(np.ones(X.shape[1]), (1e-2, 1e2), nu=2.5)
    kernel = ConstantKernel(1, (1e-2, 1e3)) * shape + WhiteKernel(1e-8, "fixed")
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return GaussianProcessRegressor(kernel, normalize_y=True).fit(X, y)


def _regression(estimator: Any, X: np.ndarray, y: np.ndarray) -> Predictor:
    scaled = _fit_standardised(estimator, X, (y - y.mean()) / y.std())
    return lambda rows: estimator.predict(scaled(rows)) * y.std() + y.mean()


def _fit_standardised(estimator: Any, X: np.ndarray, y: np.ndarray) -> Predictor:
    def scaled(rows: np.ndarray) -> np.ndarray:
        return (rows - X.mean(axis=0)) / X.std(axis=0)

    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        estimator.fit(scaled(X), y)
    return scaled

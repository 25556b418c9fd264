"""The objective on rows of slopes, against central differences of the plain float64 network."""

import jax
import numpy as np
import pytest
from helpers import curve, problem_of, reference
from scipy.optimize import approx_fprime

from evojax_nn.network.slopes import SlopeRows


@pytest.mark.parametrize("are_bounds", [False, True])
def test_the_loss_and_its_equations_are_those_of_the_residuals(are_bounds):
    rng, (X, y) = np.random.default_rng(0), curve(rows=7)
    problem = problem_of(X, np.c_[y, X[:, 0]], hidden=(3, 2), dtype="float64")
    values, architecture = problem.objective.rows, problem.objective.architecture
    targets = np.where(rng.uniform(size=(2, 9)) < 0.25, np.nan, 0.2 * rng.normal(size=(2, 9)))
    slopes = SlopeRows(rng.normal(size=(3, 9)), targets, rng.uniform(size=9), rng.integers(3, size=9))
    steps, weights = 1e-4 * np.eye(3)[slopes.by], rng.normal(size=architecture.n_weights)

    def residuals(weights):
        ahead, behind = (
            reference(architecture, weights, slopes.inputs.T + sign * steps).T for sign in (1, -1)
        )
        errors = np.nan_to_num((ahead - behind) / 2e-4 - targets)
        errors = np.where(are_bounds & (errors * targets > 0), 0, errors)
        misfits = reference(architecture, weights, values.inputs.T).T - values.targets
        return (np.c_[misfits, errors] * np.sqrt(np.r_[values.weights, slopes.weights] / 2)).ravel()

    r, J, vector = residuals(weights), approx_fprime(weights, residuals, 1e-6), rng.normal(size=len(weights))

    def everything(objective):
        return [
            *(objective.loss(weights), *objective.loss_and_gradient(weights), objective.n_values),
            *(*objective.normal_equations(weights), objective.diagonal_equations(weights)[0]),
            objective.curvature_times(weights, vector),
        ]

    with jax.enable_x64(True):
        found = jax.jit(everything)(problem.with_slopes(slopes, are_bounds).objective)
    n_values = 14 + np.isfinite(targets).sum()
    expected = [r @ r, r @ r, 2 * r @ J, n_values, J.T @ J, r @ J, (J * J).sum(axis=0), J.T @ J @ vector]
    for own, other in zip(found, expected, strict=True):
        np.testing.assert_allclose(own, other, rtol=1e-3, atol=1e-4)

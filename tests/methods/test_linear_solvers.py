"""Every way of solving for LM's step, against float64 NumPy."""

from dataclasses import replace

import jax
import numpy as np
import pytest
from helpers import problem_of, reference

import evojax_nn as enn
from evojax_nn.core.backend import CPU, GPU
from evojax_nn.core.objective import Candidate
from evojax_nn.methods import curvature
from evojax_nn.methods.row_space import RowSpace

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(20, 3)), RNG.normal(size=(20, 2))


@pytest.mark.parametrize(
    ("hidden", "backend", "is_in_row_space"), [(3, CPU, False), (3, GPU, False), (20, CPU, True)]
)
def test_a_step_solves_the_damped_normal_equations_of_the_active_weights(hidden, backend, is_in_row_space):
    objective = replace(problem_of(X, Y, hidden=(hidden,)).objective, backend=backend)
    size, method, rng = objective.allowed.size, enn.LM(damping=0.5), np.random.default_rng(1)
    active = rng.random(size) < 0.8
    weights = np.float32(0.3 * rng.normal(size=size) * active)

    def residuals(weights):
        outputs = reference(objective.architecture, weights, objective.rows.inputs.T)
        return np.ravel(outputs - objective.rows.targets.T) / np.sqrt(Y.size)

    @jax.jit
    def step(objective, start):
        return method.step(objective, method.init(objective, start, None), None)[0]

    J = np.column_stack([residuals(weights + 1e-30j * e).imag / 1e-30 for e in np.eye(size)]) * active
    change = np.linalg.solve(J.T @ J + 0.5 * np.eye(size), J.T @ residuals(np.float64(weights)))
    after = step(objective, Candidate(weights, active))
    assert isinstance(after.curvature, RowSpace) == is_in_row_space
    np.testing.assert_allclose(after.candidate.weights, weights - change, atol=1e-6)
    assert not after.candidate.weights[~active].any()


def test_elimination_gives_nan_for_an_indefinite_matrix_so_that_the_step_is_rejected():
    objective = replace(problem_of(X, Y).objective, backend=GPU)
    solve = curvature.solver_for(objective, np.float32([[1, 2], [2, 1]]), np.zeros(2, "f"), np.ones(2, bool))
    assert np.isnan(solve(np.ones(2, "f"))).all()


@pytest.mark.parametrize("y", [Y, np.array(list("abc") * 7)[:20]], ids=["values", "classes"])
def test_lm_interpolates_a_table_with_fewer_rows_than_weights(y):
    assert enn.train(X, y, hidden=20, stages=enn.LM()).loss < 1e-5

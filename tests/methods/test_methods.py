"""Each method against an independent answer."""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from helpers import XOR, curve, problem_of, reference
from scipy.optimize import approx_fprime, least_squares

import evojax_nn as enn
from evojax_nn.core import loop, noise
from evojax_nn.core.objective import Candidate
from evojax_nn.methods.gradient import Point
from evojax_nn.methods.line_search import CURVATURE, MAX_TRIALS, SUFFICIENT_DECREASE, line_search
from evojax_nn.methods.population import tournament

PLAIN = {"scale": False, "dtype": "float64"}


def residuals_of(model, X, y):
    return lambda weights: reference(model.networks[0].architecture, weights, X)[:, 0] - y


@pytest.mark.parametrize(
    ("method", "momentum"), [(enn.SD(steps=5), 0), (enn.SDM(steps=5, momentum=0.5), 0.5)]
)
def test_descent_follows_its_formula(method, momentum):
    X, y = curve()
    start = enn.train(X, y, hidden=4, stages=replace(method, steps=0), **PLAIN).model
    weights, velocity, residuals = start.networks[0].weights, 0, residuals_of(start, X, y)
    for _ in range(5):
        velocity = momentum * velocity - 0.05 * approx_fprime(weights, lambda w: np.mean(residuals(w) ** 2))
        weights = weights + velocity
    np.testing.assert_allclose(
        enn.train(X, y, hidden=4, stages=method, **PLAIN).model.networks[0].weights, weights, atol=1e-6
    )


@pytest.mark.parametrize(
    "method", [enn.LM(), enn.CG(), enn.Optax(optax.lbfgs())], ids=lambda method: method.name
)
def test_refiners_end_at_scipys_minimum(method):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 2))
    y = 2 * np.tanh(X @ [1, -0.5] + 0.3) + 0.1 * rng.normal(size=80)
    run = enn.train(X, y, hidden=1, stages=method, **PLAIN)
    found = least_squares(residuals_of(run.model, X, y), [1, -0.5, 0.3, 2, 0], xtol=1e-14, ftol=1e-14)
    assert run.loss == pytest.approx(2 * found.cost / 80, rel=1e-8)
    assert run.steps < method.steps


@pytest.mark.parametrize("guess", [1e-6, 0.1, 1e4])
def test_the_line_search_meets_the_strong_wolfe_conditions(guess):
    objective = problem_of(*curve()).objective
    start = Point.at(objective, Candidate(jnp.linspace(-1, 1, 21), objective.allowed))
    end, length = jax.jit(line_search)(objective, start, -start.gradient, jnp.float32(guess))
    slope = start.gradient @ start.gradient
    assert end.loss <= start.loss - SUFFICIENT_DECREASE * length * slope
    assert abs(end.gradient @ start.gradient) <= CURVATURE * slope


def test_cg_spends_few_evaluations_on_gains_that_rounding_hides():
    calls = []

    def bowl(x):
        jax.debug.callback(lambda: calls.append(None))
        return 1 + jnp.sum(jnp.square(x - 1))

    found = enn.minimize(bowl, jnp.full(3, 1 + 1e-5), stages=enn.CG())
    jax.effects_barrier()
    assert found.status == enn.Status.CONVERGED
    assert 0 < len(calls) < MAX_TRIALS


def test_sa_accepts_uphill_moves_at_the_metropolis_rate():
    objective, method = (
        problem_of(*curve()).objective,
        enn.SA(population=4000, temperature=0.5, resampling_rate=0),
    )
    stage = jax.jit(loop.begin)(method, objective, None, np.uint32(0), np.uint32(0))
    moves = jnp.broadcast_to(stage.best.candidate.weights, (4000, 21))
    before = jnp.full(4000, stage.best.score / 1.4)
    state = stage.state._replace(moves=moves, chains=stage.state.chains._replace(loss=before))
    after, _ = jax.jit(method.step)(objective, state, noise.as_key(stage.key_data))
    assert np.mean(after.chains.loss > before) == pytest.approx(np.exp(-0.4 / 0.5), abs=0.03)


@pytest.mark.parametrize("method", [enn.RGA(), enn.SA(), enn.ES()], ids=lambda method: method.name)
def test_searches_solve_xor_alone(method):
    assert enn.train(*XOR, hidden=4, stages=method).loss < 1e-4


def test_bga_then_cg_solves_xor_with_two_nodes():
    runs = [enn.train(*XOR, hidden=4, stages=[enn.BGA(), enn.CG()], seed=seed) for seed in range(30)]
    assert max(run.loss for run in runs) < 1e-4
    small = [run.model for run in runs if run.model.hidden == (2,)]
    assert len(small) >= 27
    assert all(model.networks[0].weights.size == 9 for model in small)


def test_bga_keeps_what_a_table_needs_and_more_pressure_keeps_less():
    X, y = curve(rows=200)
    default = enn.train(X, y, hidden=10)
    pressed = enn.train(X, y, hidden=10, stages=[enn.BGA(size_pressure=3), enn.LM()])
    assert default.loss < 1e-3
    assert pressed.model.n_weights < default.model.n_weights / 2


def test_bga_goes_on_shrinking_a_network_that_meets_the_tolerance():
    run = enn.train(*curve(), hidden=4, stages=enn.BGA(), tolerance=0.25)
    first = np.argmax(run.history.loss <= 0.25)
    assert run.status is enn.Status.TOLERANCE
    assert run.loss <= 0.25
    assert run.model.n_weights <= 4 < run.history.n_weights[first]


@pytest.mark.parametrize("method", [enn.BGA, enn.RGA, enn.SA, enn.ES])
@pytest.mark.parametrize("population", [1, 2, 3])
def test_tiny_populations_work(method, population):
    run = enn.train(*curve(), hidden=4, stages=method(population=population))
    assert run.loss < run.history.loss[0]


def test_optax_takes_a_factory_and_passes_it_the_rate():
    X, y = curve()
    ours = enn.train(X, y, hidden=4, stages=enn.SD(steps=20, learning_rate=0.02))
    theirs = enn.train(X, y, hidden=4, stages=enn.Optax(optax.sgd, steps=20, learning_rate=0.02))
    np.testing.assert_allclose(theirs.model.networks[0].weights, ours.model.networks[0].weights, atol=1e-5)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: enn.BGA(population=0), "BGA.population must be a whole number"),
        (lambda: enn.LM(steps=-1), "LM.steps"),
        (lambda: enn.LM(steps=2.5), "LM.steps"),
        (lambda: enn.RGA(mutation_rate=1.5), "RGA.mutation_rate must be a number from 0 to 1"),
        (lambda: enn.SD(learning_rate=float("nan")), "SD.learning_rate"),
        (lambda: enn.Optax("adam"), "optax optimiser"),
        (lambda: enn.Optax(optax.sgd(0.1), learning_rate=0.5), "its own learning rate"),
    ],
)
def test_bad_settings_are_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_a_tournament_is_won_by_the_first_of_its_best_entrants():
    rng = np.random.default_rng(0)
    scores, entrants = rng.choice([1, 2, np.inf], 20), rng.integers(20, size=(4, 2, 200))
    expected = np.take_along_axis(entrants, scores[entrants].argmin(axis=0)[None], axis=0)[0]
    np.testing.assert_array_equal(tournament(jnp.asarray(scores), jnp.asarray(entrants)), expected)


def test_preconditioning_speeds_cg_up_on_a_large_network(monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 12))
    objective = problem_of(X, np.cos(X @ rng.normal(size=(12, 4)) / 3).sum(axis=1), (20,)).objective

    def median_loss():
        def run(seed):
            begun = loop.begin(enn.CG(), objective, None, seed, np.uint32(0))
            return loop.advance(enn.CG(), objective, begun, 40, 0)[0].best.score

        return np.median(jax.lax.map(run, np.arange(5, dtype=np.uint32)))

    preconditioned = median_loss()
    monkeypatch.setattr("evojax_nn.methods.conjugate_gradient.MIN_PRECONDITIONED_WEIGHTS", np.inf)
    assert preconditioned < 0.7 * median_loss()

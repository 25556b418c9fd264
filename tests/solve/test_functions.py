"""`minimize` and `least_squares`, against known optima, SciPy and float64 NumPy."""

import gc
import weakref
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from jax import lax
from scipy import optimize

import evojax_nn as enn
from evojax_nn.core.backend import BACKENDS, GPU
from evojax_nn.core.method import Method, Proposal
from evojax_nn.solve import calls, program
from evojax_nn.solve.variables import power_of_two

T = np.linspace(0, 4, 30)
Y = 2 * np.exp(-1.5 * T) + 0.5 + 0.02 * np.random.default_rng(0).normal(size=30)


def decay(p, y, xp=jnp):
    return p[0] * xp.exp(-p[1] * T) + p[2] - y


def scipy_fit(y, **options):
    return optimize.least_squares(
        decay, [1, 1, 1], args=(y, np), ftol=1e-14, xtol=1e-14, gtol=1e-14, **options
    )


class Wanderer(Method[Proposal]):
    """A user's method, which knows nothing of bounds."""

    def init(self, objective, start, key):
        return Proposal(start, objective.loss(start.weights))

    def step(self, objective, state, key):
        moved = state.candidate.weights + 0.1 * jax.random.normal(key, (3,), state.loss.dtype)
        trial = Proposal(state.candidate._replace(weights=moved), objective.loss(moved))
        return (jax.tree.map(partial(jnp.where, trial.loss < state.loss), trial, state),) * 2


METHODS = [
    *(
        enn.BGA(),
        enn.RGA(),
        enn.SA(),
        enn.ES(),
        enn.SD(),
        enn.SDM(),
        enn.CG(),
        enn.Optax(),
        Wanderer(steps=3000, patience=3000),
    ),
    *(enn.LM(), enn.LM(solver="cg"), enn.LM(decay="evidence"), enn.Memetic(population=2)),
]


@pytest.mark.parametrize("method", METHODS, ids=lambda method: method.name)
def test_every_method_keeps_to_bounds_with_parameters_of_very_different_sizes(method):
    def residuals(p):
        # Outside the bounds lies a perfect fit, which any method that looked there would take.
        is_inside = (p["huge"] <= 2e9) & (p["small"][0] >= 1e-9) & (p["small"][1] >= -5)
        misses = jnp.array([p["huge"] / 1e9 - 3, p["small"][0] / 1e-9 - 4, p["small"][1] - 2])
        return jnp.tile(misses, 100) * is_inside

    start = {"huge": np.float32(1e9), "small": np.float32([2e-9, 1])}
    bounds = {"huge": 0, "small": [1e-9, -5]}, {"huge": 2e9, "small": [9e-9, np.inf]}
    with jax.enable_x64(True):  # The start's type must hold even so.
        found = enn.least_squares(residuals, start, bounds=bounds, stages=method)
    assert found.params["small"].dtype == found.loss.dtype == np.float32
    assert 1.999e9 < found.params["huge"] <= 2e9
    np.testing.assert_allclose(found.params["small"], [4e-9, 2], rtol=0.03)
    assert found.loss == pytest.approx(float(jnp.sum(residuals(found.params) ** 2)), rel=1e-5)


@pytest.mark.parametrize("stages", [enn.LM(), enn.CG()], ids=["LM", "CG"])
def test_bounded_fits_end_where_scipys_do(stages):
    rng = np.random.default_rng(0)
    for low, high in zip(rng.uniform(0, 1, (12, 3)), rng.uniform(1, 2.5, (12, 3)), strict=True):
        with jax.enable_x64(True):
            found = enn.least_squares(decay, np.ones(3), (Y,), (low, high), stages)
        expected = scipy_fit(Y, bounds=(low, high))
        np.testing.assert_allclose(found.params, expected.x, rtol=1e-4)
        assert float(found.loss) == pytest.approx(2 * expected.cost, rel=1e-7)


def test_the_default_stages_leave_local_minima():
    def rastrigin(x):
        return jnp.sum((x - 1) ** 2 + 10 - 10 * jnp.cos(2 * np.pi * (x - 1)))

    found = enn.minimize(rastrigin, np.full(4, -3), bounds=(-5, 5))
    np.testing.assert_allclose(found.params, 1, atol=1e-3)
    assert found.steps > 100


@pytest.mark.parametrize("size", [3, 12], ids=["unrolled", "LAPACK"])
def test_lm_solves_linear_problems_whose_start_hides_the_scales(size):
    rng = np.random.default_rng(0)
    matrix, y, scales = rng.normal(size=(40, size)), rng.normal(size=40), 10 ** rng.uniform(-6, 6, (50, size))
    found = jax.vmap(lambda s: enn.least_squares(lambda x: (matrix * (x * s)).sum(1) - y, np.zeros(size)))(
        scales
    )
    expected = np.linalg.lstsq(matrix, y)[0]
    np.testing.assert_allclose(found.params * scales, np.tile(expected, (50, 1)), atol=3e-3)
    assert (found.status == enn.Status.CONVERGED).all()


@pytest.mark.parametrize("unit", [1e-25, 1e25])
def test_residuals_whose_squares_float32_cannot_hold(unit):
    found = enn.least_squares(decay, np.array([unit, 1, unit]), (Y * unit,))
    np.testing.assert_allclose(found.params / np.array([unit, 1, unit]), scipy_fit(Y).x, rtol=1e-3)


def test_scale_tells_a_search_what_a_start_of_zero_cannot():
    found = enn.minimize(lambda x: abs(x - 3e7), 0, stages=enn.SA(), scale=1e7, tolerance=1e4)
    assert found.status == enn.Status.TOLERANCE
    assert found.loss == pytest.approx(abs(float(found.params) - 3e7)) and found.loss <= 1e4


def test_an_entry_that_starts_near_zero_by_chance_moves_like_the_others():
    start = np.append(np.random.default_rng(0).normal(size=29), 1e-4)
    found = enn.minimize(lambda x: jnp.sum((x - 1) ** 2), start, stages=enn.CG(steps=3))
    np.testing.assert_allclose(found.params, 1, atol=1e-3)


def test_bga_prunes_the_idle_entries_and_lm_leaves_them_at_zero():
    X = np.random.default_rng(0).normal(size=(40, 8))
    y = X @ [2, 0, 0, -1, 0, 0, 0, 0] + 0.01 * np.random.default_rng(1).normal(size=40)
    low = np.append(np.full(7, -4), 0.001)  # The last entry may not be zero.
    found = enn.least_squares(lambda w: X @ w - y, np.ones(8), bounds=(low, 4), stages=[enn.BGA(), enn.LM()])
    assert np.flatnonzero(found.params).tolist() == [0, 3, 7]
    np.testing.assert_allclose(found.params, [2, 0, 0, -1, 0, 0, 0, 0], atol=0.01)


@pytest.mark.parametrize("backend", [None, GPU], ids=["this device", "gpu"])
def test_a_batch_under_jit_has_traced_settings_and_keeps_failures_in_their_runs(backend, monkeypatch):
    if backend:
        monkeypatch.setitem(BACKENDS, "cpu", backend)

    def fit(y, low, rate, steps, seed):
        stages = [enn.RGA(population=8, steps=2, mutation_rate=rate), enn.LM(steps=steps)]
        return enn.least_squares(lambda p: decay(p, y), np.ones(3), (), (low, 5), stages, seed)

    tables, lows, steps = (
        np.array([Y, Y * np.nan, 2 * Y, Y, Y]),
        np.array([0, 0, 0, 0, 6]),
        [50, 50, 50, 1, 50],
    )
    with jax.checking_leaks():
        found = jax.jit(jax.vmap(fit))(tables, lows, np.linspace(0, 1, 5), np.array(steps), np.arange(5))
    names = [str(enn.Status(status)) for status in found.status.tolist()]
    assert names == ["converged", "not_finite", "converged", "max_steps", "not_finite"]
    np.testing.assert_allclose(found.params[:3:2], [scipy_fit(Y).x, scipy_fit(2 * Y).x], rtol=1e-3)
    assert found.steps[3] == 3


def by_while_loop(p):
    return lax.while_loop(lambda c: c[0] < 3, lambda c: (c[0] + 1, c[1] * p), (0, jnp.ones_like(p)))[1] - 8


@jax.custom_vjp
def by_custom_vjp(p):
    return p**3 - 8


by_custom_vjp.defvjp(lambda p: (by_custom_vjp(p), p), lambda p, cotangent: (3 * p**2 * cotangent,))


@pytest.mark.parametrize("function", [by_while_loop, by_custom_vjp], ids=["forward", "reverse"])
@pytest.mark.parametrize("method", [enn.LM(), enn.LM(solver="cg"), enn.CG()], ids=["LM", "LM by cg", "CG"])
def test_one_mode_of_autodiff_is_enough(function, method):
    assert enn.least_squares(function, 1.0, stages=method).params == pytest.approx(2, rel=1e-5)


@pytest.mark.parametrize("method", [enn.LM(), enn.CG()], ids=["LM", "CG"])
def test_a_missing_derivative_is_reported_unless_it_lies_on_a_bound(method):
    def residuals(p):
        return jnp.array([jnp.sqrt(p[0]) - 2, p[1] - 3])

    assert enn.least_squares(residuals, np.zeros(2), stages=method).status == enn.Status.DIVERGED
    found = enn.least_squares(residuals, np.zeros(2), bounds=(0, np.inf), stages=method)
    np.testing.assert_allclose(found.params, [4, 3], rtol=1e-3)


def test_leaves_that_are_no_numbers_pass_through_and_whole_numbers_in_args_can_set_shapes():
    def residuals(p, count, name):
        return {name: p["apply"](p["x"]) - jnp.arange(count) / 4, "other": p["y"] - 1}

    start = {"apply": jnp.tanh, "x": np.zeros(3, int), "y": np.float16(3), "flag": True, "nothing": None}
    params = enn.least_squares(residuals, start, (3, "main")).params
    assert (params["apply"], params["flag"], params["nothing"]) == (jnp.tanh, True, None)
    assert (params["x"].dtype, params["y"].dtype, params["y"]) == (np.float32, np.float16, 1)
    np.testing.assert_allclose(params["x"], np.arctanh([0, 0.25, 0.5]), atol=1e-5)


def test_repeated_calls_compile_nothing_and_notice_changed_variables(compilations):
    def residuals(x, factor):
        return factor * x - goal - shift

    shift = 0.0
    for index in range(4):
        goal, stages = np.full(2, index + 1.0), enn.LM(steps=20 + index, damping=index)
        found = enn.least_squares(
            residuals, np.full(2, 1.0 + index), (1.0 + index,), (-9.0, 9.0 + index), stages, index
        )
        np.testing.assert_allclose(found.params, 1, rtol=1e-5)
        assert len(compilations) == 1
    shift = 4.0
    np.testing.assert_allclose(
        enn.least_squares(residuals, np.ones(2), (4.0,), (-9.0, 9.0)).params, 2, rtol=1e-5
    )


def test_old_programs_are_freed_and_none_keeps_a_functions_data(monkeypatch):
    made, make = [], calls.program
    monkeypatch.setattr(calls, "program", lambda *key: made.append(weakref.ref(make(*key))) or made[-1]())

    def call():
        goal = jnp.ones(2)
        jax.eval_shape(lambda: enn.minimize(lambda x: (x - goal).sum(), 1.0, stages=enn.SD()))
        return weakref.ref(goal)

    goals = [call() for _ in range(program.MAX_PROGRAMS + 3)]
    gc.collect()
    assert sum(each() is not None for each in made) == program.MAX_PROGRAMS
    assert all(goal() is None for goal in goals)


def test_powers_of_two_are_exact():
    found = power_of_two(jnp.array([3e-30, 0.7, 1, 100, 3e38, 0, np.inf, np.nan]))
    assert found.tolist() == [2.0**-98, 0.5, 1, 128, 2.0**126, 1, 1, 1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"stages": enn.LM()}, "Give those to `least_squares`"),
        ({"stages": enn.Memetic()}, "Give those to `least_squares`"),
        ({"loss": lambda x: jnp.round(x).sum()}, "CG follows a gradient"),
        ({"loss": lambda x: x}, "must return one number"),
        ({"loss": lambda x: np.sum(np.abs(x))}, "written with jax.numpy"),
        ({"loss": lambda x: 1j * x.sum()}, "real numbers"),
        ({"loss": "mse"}, "must be a function"),
        ({"start": {}}, "start must be an array"),
        ({"start": np.ones(2, complex)}, "start must be real"),
        ({"args": np.ones(2)}, "args must be a tuple"),
        ({"bounds": 1}, "a pair"),
        ({"bounds": (1, 0)}, "no low may be above its high"),
        ({"bounds": (np.nan, 0)}, "no low may be above its high"),
        ({"bounds": (None, 1)}, "written as -inf or inf"),
        ({"bounds": (0, np.ones(3))}, "high bound must be a number, or a pytree"),
        ({"scale": 0}, "scale must be finite and above 0"),
        ({"stages": [enn.CG]}, "stages must be a list of methods"),
        ({"seed": -1}, "seed must be a whole number"),
    ],
)
def test_bad_arguments_are_named_before_anything_compiles(options, message, compilations):
    with pytest.raises(ValueError, match=message):
        enn.minimize(**{"loss": jnp.sum, "start": np.ones(2)} | options)
    assert not compilations


def test_a_traced_population_is_refused():
    with pytest.raises(ValueError, match="population sets the shape"):
        jax.jit(lambda size: enn.RGA(population=size))(4)


TIMES = np.linspace(0, 4, 20)


@pytest.mark.parametrize("times", [np.int64(TIMES * 1e10), TIMES + 1e9, TIMES * 1e40])
def test_data_that_32_bits_would_destroy_is_refused(times):
    with pytest.raises(ValueError, match="32 cannot represent"):
        enn.least_squares(lambda p, t: p * t, 1.0, args=(times,))


def decay_errors(p, times, signal):
    return p[0] * jnp.exp(-p[1] * times) - signal


@pytest.mark.parametrize("size", [2e4, 2e5, 2e7, 2e11])
def test_lm_neither_stalls_nor_leaps_onto_a_plateau_from_a_start_that_is_far_too_small(size):
    columns = pd.Series(TIMES), pd.Series(size * np.exp(-1.5 * TIMES))
    np.testing.assert_allclose(enn.least_squares(decay_errors, np.ones(2), columns).params, [size, 1.5], 1e-4)

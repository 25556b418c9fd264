from dataclasses import dataclass, replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import curve, problem_of

import evojax_nn as enn
from evojax_nn.core.backend import BACKENDS, CPU
from evojax_nn.network.custom_loss import inspect_loss

X, y = curve()


def absolute(predictions, targets):
    return jnp.abs(predictions - targets)


def misses(predictions, targets):
    return jnp.mean(jnp.abs(predictions - targets) > 0.25)


def in_numpy(predictions, targets):
    shape = jax.ShapeDtypeStruct((), predictions.dtype)
    return jax.pure_callback(
        lambda p, t: np.median(np.abs(p - t)), shape, predictions, targets, vmap_method="sequential"
    )


@pytest.mark.parametrize("method", [enn.BGA, enn.RGA, enn.SA, enn.ES, enn.SD, enn.SDM, enn.CG, enn.Optax])
def test_a_loss_in_the_users_units_works_with_every_method_that_can_use_it(method):
    targets = 5000 + 1000 * y
    run = enn.train(X, targets, hidden=4, stages=method(), loss=absolute)
    assert run.loss == pytest.approx(np.mean(np.abs(run.model.predict(X) - targets)))
    assert run.loss == pytest.approx(run.history.loss.min(), rel=0.1)
    assert run.loss < 0.5 * np.mean(np.abs(targets - targets.mean()))


def test_a_weighted_pinball_loss_finds_the_weighted_quantile():
    targets, weights = np.arange(100.0), np.where(np.arange(100) < 50, 3, 1)
    run = enn.train(
        np.ones(100),
        targets,
        hidden=1,
        sample_weight=weights,
        loss=lambda p, t: jnp.maximum(0.9 * (t - p), 0.1 * (p - t)),
    )
    assert 78.9 <= run.model.predict([1])[0] <= 80.1


@pytest.mark.parametrize("loss", [misses, in_numpy, lambda p, t: jnp.abs(jnp.round(p) - t)])
@pytest.mark.parametrize("method", [enn.SD, enn.SDM, enn.CG, enn.Optax, enn.LM])
def test_a_loss_without_a_gradient_is_refused_by_refiners(loss, method):
    with pytest.raises(ValueError, match=f"{method.__name__} .* Use ES, BGA, RGA or SA"):
        enn.train(X, y, hidden=4, stages=[enn.RGA(), method()], loss=loss)


def test_default_stages_suit_a_loss_without_a_gradient():
    run = enn.train(X, y, hidden=4, loss=misses)
    assert run.loss == pytest.approx(np.mean(np.abs(run.model.predict(X) - y) > 0.25))
    assert run.loss < 0.3


def test_a_loss_over_the_whole_table_sees_all_rows_despite_blocks(monkeypatch):
    monkeypatch.setitem(BACKENDS, "cpu", replace(CPU, block_elements=512))
    rows, targets = curve(rows=601)
    targets = np.column_stack([targets, rows[:, 0]])
    stages = [enn.RGA(population=5, steps=3), enn.CG(steps=3)]
    run = enn.train(rows, targets, hidden=2, stages=stages, loss=lambda p, t: jnp.abs(p - t).max())
    assert run.history.loss[-1] == pytest.approx(np.abs(run.model.predict(rows) - targets).max(), rel=1e-5)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_individuals_without_a_finite_loss_never_win(bad):
    stages = [enn.BGA(steps=30), enn.RGA(steps=30), enn.SA(steps=30)]
    run = enn.train(X, y, hidden=4, stages=stages, loss=lambda p, t: jnp.where(p > 0.5, bad, (p - t) ** 2))
    assert run.model.predict(X).max() <= 0.5001
    assert np.isfinite(run.history.loss[-1])


def test_a_status_says_when_nothing_is_finite():
    run = enn.train(X, y, hidden=4, stages=enn.RGA(), loss=lambda p, t: p * jnp.nan)
    assert run.status is enn.Status.NOT_FINITE
    assert np.isfinite(run.model.predict(X)).all()


def test_a_changed_variable_inside_the_loss_is_noticed():
    def shifted(predictions, targets):
        return (predictions - targets - shift) ** 2

    for shift in (1.0, -2.0):
        run = enn.train(X, y, hidden=4, stages=enn.CG(), loss=shifted)
        assert np.mean(run.model.predict(X) - y) == pytest.approx(shift, abs=0.01)


def test_a_loss_of_plain_operations_is_right_on_wide_vectors():
    def loss(p, t, xp=jnp):
        e = p - t
        huber = xp.where(abs(e) < 0.5, e**2, xp.maximum(-e, e) - 0.25)
        return huber + xp.sqrt(1 + xp.square(e)) + xp.log(1 + xp.exp(xp.minimum(e, 3))) / (2 + xp.tanh(e))

    rows, targets = curve(rows=500)
    assert inspect_loss(loss, (500,), np.dtype("float32")).is_plain
    assert not inspect_loss(lambda p, t: jnp.arctan(p - t), (500,), np.dtype("float32")).is_plain
    run = enn.train(rows, targets, hidden=4, stages=enn.RGA(steps=5), loss=loss)
    assert run.history.loss[-1] == pytest.approx(loss(run.model.predict(rows), targets, np).mean(), rel=1e-5)


@pytest.mark.parametrize("block", [2**20, 512])
def test_the_gradient_of_a_loss_that_compares_rows_is_that_of_autodiff(block):
    rows, targets = curve(rows=601)
    objective = problem_of(rows, targets, loss=lambda p, t: jnp.std(p - t) + (p - t).max()).objective
    objective = replace(objective, backend=replace(objective.backend, block_elements=block))
    weights = jnp.linspace(-1, 1, 21)
    both = jax.jit(lambda w: (objective.loss_and_gradient(w)[1], jax.grad(objective.loss)(w)))(weights)
    np.testing.assert_allclose(*both, atol=1e-5)


def test_arctan_is_right_although_some_compiler_settings_break_it():
    rows, targets = curve(rows=512)
    run = enn.train(
        rows, targets, hidden=4, stages=enn.RGA(steps=5), loss=lambda p, t: jnp.arctan((p - t) ** 2)
    )
    assert run.history.loss[-1] == pytest.approx(
        np.mean(np.arctan((run.model.predict(rows) - targets) ** 2)), rel=1e-4
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"loss": absolute, "stages": enn.LM()}, "as `residuals=`"),
        ({"loss": "mae"}, "must be a function"),
        ({"loss": lambda p: p}, "function of .predictions, targets."),
        ({"loss": lambda p, t: np.abs(p - t)}, "written with jax.numpy"),
        ({"loss": lambda p, t: p[:, None] - t}, "one number, one a row"),
        ({"loss": misses, "sample_weight": np.arange(60)}, "a value for each row"),
    ],
)
def test_bad_losses_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        enn.train(X, y, hidden=4, **options)


def test_a_loss_need_not_be_hashable():
    @dataclass
    class Power:
        exponent: int

        def __call__(self, predictions, targets):
            return (predictions - targets) ** self.exponent

    assert inspect_loss(Power(4), (60,), np.dtype("float32")).is_differentiable

"""ES on functions whose minima are known."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.stats import rankdata

import evojax_nn as enn
from evojax_nn.methods.evolution_strategy import _ranks

SIZE = 10
ROTATION = np.linalg.qr(np.random.default_rng(0).normal(size=(SIZE, SIZE)))[0]
QUADRATICS = {
    "axes of very different scales": (np.diag(np.logspace(0, 3, SIZE)), 1),
    "a valley across the axes": (np.diag([1] + [300] * (SIZE - 1)) @ ROTATION, 1),
    "a minimum far from the start": (np.eye(SIZE), 1000),
}


def quadratic(x, matrix, centre):
    return jnp.sum(jnp.square(matrix @ (x - centre)))


def found(loss, *args, method=None, **options):
    def search(seed):
        start = jnp.zeros(SIZE)
        return enn.minimize(loss, start, args=args, stages=method or enn.ES(), seed=seed, **options).params

    return jax.vmap(search)(jnp.arange(5))


@pytest.mark.parametrize("name", QUADRATICS)
def test_it_learns_the_shape_of_a_quadratic(name):
    matrix, centre = QUADRATICS[name]
    np.testing.assert_allclose(found(quadratic, np.float32(matrix), float(centre)), centre, rtol=1e-3)


def test_it_follows_the_curved_valley_of_rosenbrock():
    def rosenbrock(x):
        return jnp.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)

    np.testing.assert_allclose(np.median(found(rosenbrock), axis=0), 1, atol=0.01)


def test_it_finds_a_minimum_with_a_kink_on_a_bound_beside_a_region_of_nan():
    centre = np.linspace(-2, 0.9, SIZE, dtype=np.float32)

    def loss(x):
        return jnp.where(x[-1] > 0.95, jnp.nan, jnp.abs(x - centre).sum())

    assert np.abs(found(loss, bounds=(-1, 1)) - np.maximum(centre, -1)).max() < 1e-3


def test_only_the_order_of_the_losses_matters():
    def steep(x, matrix, centre):
        return quadratic(x, matrix, centre) ** 3

    arguments, short = (np.eye(SIZE, dtype=np.float32), 1.0), enn.ES(steps=10)
    np.testing.assert_array_equal(*(found(loss, *arguments, method=short) for loss in (quadratic, steep)))


@pytest.mark.parametrize("count", [4, 32, 200])
def test_ranks_are_those_of_a_stable_sort(count):
    losses = np.random.default_rng(0).choice([1, 2, 3, np.inf], count)
    np.testing.assert_array_equal(_ranks(jnp.asarray(losses)), rankdata(losses, "ordinal") - 1)

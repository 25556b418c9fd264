"""Weight decay set by the evidence (MacKay, 1992).

The penalised loss is loss + Σ decay w². Each group's decay is set so that its penalty matches the number of
its weights that the data determine.
"""

from typing import NamedTuple, Protocol

import jax.numpy as jnp
from jax import Array

from evojax_nn.core.groups import group_sums
from evojax_nn.core.loop import select
from evojax_nn.core.objective import Candidate, LeastSquares, Objective, Prunable
from evojax_nn.methods.curvature import posterior

# How fast a decay may rise. A network that is held back before it has learned anything stays linear.
MAX_RISE = 2.5
# Caution counts this many more values than there are, or it would flatten any network on a dozen rows.
SPARE_VALUES = 50
# What the methods pass to `first` as `noise` and `caution`, by default.
FIRST_NOISE, CAUTION = 0.02, 4.0


class Likelihood(Objective, LeastSquares, Prunable, Protocol):
    """A loss that can be read as the likelihood of data, which is what the evidence needs."""

    @property
    def n_values(self) -> Array:
        """How many numbers, or labels, there are to fit."""

    @property
    def is_least_squares(self) -> bool:
        """Whether the loss is a mean squared error. Otherwise it is minus a mean log probability."""


class Evidence(NamedTuple):
    """The decays, and what is known of the last point that they were estimated at.

    Attributes:
        cost: Minus the log evidence, plus a constant.
        saliency: What zeroing each weight would add to the cost.
        pooling: How many determined weights of the typical size each input's estimate counts in.
        caution: See `_precision_share`.
    """

    decays: Array
    cost: Array
    saliency: Array
    pooling: Array
    caution: Array


def first(
    objective: Likelihood,
    start: Candidate,
    loss: Array,
    noise: Array | float,
    pooling: Array | float = 0,
    caution: Array | float = 0,
) -> Evidence:
    """As if the data determined half of the weights, and at most a share `noise` of the loss were noise."""
    noise = jnp.minimum(loss, noise * objective.baseline) if objective.is_least_squares else noise / 2
    count = _in_group(objective, start.active.astype(loss.dtype))
    precisions = count / (_in_group(objective, start.weights**2) + 0.01 * count + 1e-6)
    decays = _bounded(objective, noise / (2 * objective.n_values) * precisions)
    unknown, pooling, caution = (jnp.full_like(loss, each) for each in (jnp.inf, pooling, caution))
    return Evidence(decays, unknown, jnp.full_like(decays, unknown), pooling, caution)


def updated(
    objective: Likelihood, point: Candidate, loss: Array, curvature: Array, old: Evidence
) -> Evidence:
    """The evidence for the old decays at a point near their minimum, and better decays."""
    n_values, squares = objective.n_values, point.weights**2
    ridge, variances, log_determinant = posterior(curvature, old.decays, point.active, n_values)
    determined = jnp.where(point.active, jnp.maximum(1 - ridge * variances, 0), 0)
    penalised = loss + jnp.sum(old.decays * squares)
    if objective.is_least_squares:  # The noise variance is unknown, and estimated.
        precision = jnp.maximum(n_values - determined.sum(), 0.5) / (
            2 * jnp.maximum(loss, objective.rounding_loss)
        )
        misfit = n_values / 2 * jnp.log(jnp.maximum(penalised, objective.rounding_loss) / objective.baseline)
    else:
        precision, misfit = n_values, n_values * penalised
    precision *= _precision_share(objective, determined.sum(), old.caution)
    best = _precisions(objective, point, determined, old.pooling) / (2 * precision)
    best = _bounded(objective, jnp.minimum(best, MAX_RISE * old.decays))
    # An input that is switched off would come back at a typical decay.
    typical = jnp.exp(jnp.log(best).mean(where=point.active))
    best = jnp.where(_in_group(objective, point.active.astype(jnp.int32)) > 0, best, typical)
    found = old._replace(
        decays=best, cost=misfit + log_determinant / 2, saliency=precision * squares / variances
    )
    return select(
        jnp.isfinite(found.cost + best.sum()), found, old._replace(cost=jnp.full_like(loss, jnp.inf))
    )


def _precision_share(objective: Likelihood, n_determined: Array, caution: Array) -> Array:
    """The share of the data's precision to believe.

    MacKay's rule takes the network for linear. A real one bends further towards the noise, which lowers the
    decays, which lets it bend more. So each unit of `caution` multiplies by the share of the values that no
    weight is determined by. With one unit, the noise is about generalised cross-validation's error.
    """
    return jnp.maximum(1 - n_determined / (objective.n_values + SPARE_VALUES), 0.1) ** caution


def _precisions(objective: Likelihood, point: Candidate, determined: Array, pooling: Array) -> Array:
    """For each weight, one over the variance of its group's prior."""
    squares, from_input = point.weights**2, objective.genes.is_input[objective.genes.sources]
    typical = squares.sum(where=from_input) / (determined.sum(where=from_input) + 1e-6)
    added = jnp.where(from_input, pooling, 0)
    return (_in_group(objective, determined) + added + 1e-6) / (
        _in_group(objective, squares) + added * typical + 1e-12
    )


def _in_group(objective: Likelihood, values: Array) -> Array:
    """For each weight, the sum over its group."""
    groups = objective.genes.decay_groups
    return group_sums(values, groups, groups.max() + 1, objective.backend)[groups]


def _bounded(objective: Likelihood, decays: Array) -> Array:
    return jnp.clip(decays, objective.baseline * jnp.finfo(decays.dtype).eps ** 2, 1e3 * objective.baseline)

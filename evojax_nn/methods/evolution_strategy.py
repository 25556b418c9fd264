"""A separable natural evolution strategy (Schaul, Glasmachers and Schmidhuber, 2011), with evolution paths.

One scale for each weight cannot describe a valley that runs across the axes. So, as in Rm-ES (Li and Zhang,
2018), a sample also moves along a few paths, which are fading sums of the earlier steps. Each path is one
more axis, and its scale adapts by the same rule as a weight's.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from evojax_nn.core import noise
from evojax_nn.core.loop import finite_or_worst
from evojax_nn.core.method import Proposal
from evojax_nn.core.objective import Candidate, Loss
from evojax_nn.core.settings import Count, Patience, Population, Positive
from evojax_nn.methods.population import PopulationMethod

# These were tuned for the loss after a fixed number of evaluations, on networks and on classic functions.
FADING_RATES = (0.1, 0.04, 0.015)  # One for each path, which so remembers about 10, 25 or 70 steps.
FIRST_PATH_SCALE, MAX_PATH_SCALE = 0.12, 2.0
MEAN_RATE, MOMENTUM = 1.6, 0.28
WEIGHT_SCALE_RATE, PATH_SCALE_RATE, COMMON_SCALE_RATE = 0.35, 0.2, 0.6
# After the mean's loss has risen, the scales shrink, and the paths fade as much as in this many steps.
GROWTH, SHRINKAGE, FORGOTTEN_STEPS = 0.06, 0.7, 8
MAX_WEIGHT_SCALE = 1e12  # The scales grow on a plateau, and must stay finite.
N_PATHS = len(FADING_RATES)
MOST_COMPARED = 128


class Distribution(NamedTuple):
    """`scales` has an entry for each weight, and then one for each row of `paths`."""

    mean: Array
    scales: Array
    paths: Array


class ESState(NamedTuple):
    """A distribution, with the samples that the next step evaluates.

    Attributes:
        samples: The mean plus each of the moves that `draws` give, then minus each, then the mean itself.
        last_loss: The loss of the previous step's mean.
    """

    distribution: Distribution
    draws: Array
    samples: Array
    last_loss: Array
    active: Array


class ES(PopulationMethod[ESState]):
    """An evolution strategy, which moves and reshapes a distribution of weights towards its best samples.

    It uses only the order of the losses, and a step's time and memory are linear in the number of weights.
    It searches around its start, so put `RGA` before it where a loss has many separate minima.

    Attributes:
        population: The number of samples in each step, besides the mean. They come in opposite pairs, so this
            is rounded up to an even number, and to at least 4. Raise it for a rugged loss, or to fill a GPU.
        step_size: The typical distance of the first samples from the start, over all weights. Lower it to
            polish a start that is already good.

    Examples:
        >>> import numpy as np, evojax_nn as enn
        >>> x = np.linspace(0, 3, 20)
        >>> run = enn.train(x, np.sin(x), hidden=3, stages=enn.ES(), loss=lambda p, y: abs(p - y))
    """

    steps: Count = 600
    patience: Patience = 200
    population: Population = 32
    step_size: Positive = 0.5

    wide_vectors = True

    def init(self, objective: Loss, start: Candidate, key: Array) -> ESState:
        mean, active = start
        scale = self.step_size / jnp.sqrt(jnp.maximum(active.sum(dtype=mean.dtype), 1))
        scales = _by_axis(mean, scale, FIRST_PATH_SCALE)
        paths = jnp.zeros((N_PATHS, mean.size), mean.dtype)
        return self._sampled(Distribution(mean, scales, paths), jnp.array(jnp.inf, mean.dtype), active, key)

    def step(self, objective: Loss, state: ESState, key: Array) -> tuple[ESState, Proposal]:
        losses = finite_or_worst(objective.losses(state.samples))
        best = jnp.argmin(losses)
        proposal = Proposal(Candidate(state.samples[best], state.active), losses[best])
        return self._sampled(_updated(objective, state, losses), losses[-1], state.active, key), proposal

    def _sampled(self, distribution: Distribution, last_loss: Array, active: Array, key: Array) -> ESState:
        mean, scales, paths = distribution
        n_pairs = max(-(-self.population // 2), 2)
        draws = noise.triangular(noise.bits(key, 1, (n_pairs, scales.size)), mean.dtype)
        draws = jnp.where(jnp.pad(active, (0, N_PATHS), constant_values=True)[None], draws, 0)
        moves = _move(draws * scales[None], paths)
        samples = mean[None] + jnp.vstack([moves, -moves, jnp.zeros_like(mean)])
        return ESState(distribution, draws, samples, last_loss, active)


def _updated(objective: Loss, state: ESState, losses: Array) -> Distribution:
    """One step along the natural gradient of the expected utility."""
    (mean, scales, paths), draws = state.distribution, state.draws
    by_rank, n_effective = _utilities(2 * len(draws))
    forward, backward = jnp.split(jnp.asarray(by_rank, mean.dtype)[_ranks(losses[:-1])], 2)
    # Within a pair, the difference measures the slope, and the sum measures the curvature.
    shift = _move(scales[None] * ((forward - backward)[:, None] * draws).sum(axis=0, keepdims=True), paths)
    stretch = ((forward + backward)[:, None] * jnp.square(draws)).sum(axis=0)
    # Ranks cannot show this: a mean that swings to and fro across a valley is always on a slope.
    has_overshot = losses[-1] > state.last_loss

    rates = jnp.array(FADING_RATES, mean.dtype)[:, None]
    kept = (1 - rates) * jnp.where(has_overshot, jnp.exp(-FORGOTTEN_STEPS * rates), 1)
    paths = kept * paths + jnp.sqrt(rates * (2 - rates) * n_effective) * shift
    moved = mean + MEAN_RATE * shift[0] + MOMENTUM * paths[0]
    mean = objective.project(moved)
    paths = jnp.where((mean == moved)[None], paths, 0)  # A path must not lead on into a bound.

    # The more weights share the samples, the less these say about each, and the slower its scale changes.
    n_active = jnp.maximum(state.active.sum(dtype=mean.dtype), 1)
    pace = jnp.sqrt(n_effective / (n_effective + n_active))
    path_pace = (n_effective / (n_effective + 10)) ** 0.5
    own = _by_axis(mean, WEIGHT_SCALE_RATE * pace, PATH_SCALE_RATE * path_pace) * stretch
    common = COMMON_SCALE_RATE * stretch[:-N_PATHS].sum() / n_active
    common += jnp.where(has_overshot, -SHRINKAGE * pace, GROWTH * pace)
    scales *= jnp.exp(own + _by_axis(mean, common, 0))
    scales = jnp.minimum(scales, _by_axis(mean, MAX_WEIGHT_SCALE, MAX_PATH_SCALE))
    return Distribution(jnp.where(state.active, mean, 0), scales, paths)


def _ranks(losses: Array) -> Array:
    """Of equal losses, the first ranks first. Among few, comparing all pairs takes one kernel and no sort."""
    if len(losses) > MOST_COMPARED:
        return jnp.argsort(jnp.argsort(losses))
    is_earlier = jnp.tri(len(losses), k=-1, dtype=bool)
    return jnp.where(is_earlier, losses[None] <= losses[:, None], losses[None] < losses[:, None]).sum(axis=1)


def _utilities(count: int) -> tuple[np.ndarray, float]:
    """What each rank is worth, with a sum of 0, and the number of samples that effectively count."""
    shares = np.maximum(np.log((count + 1) / 2 / np.arange(1, count + 1)), 0)
    shares /= shares.sum()
    return shares - 1 / count, float(1 / (shares @ shares))


def _move(lengths: Array, paths: Array) -> Array:
    """The change in the weights for each row of `lengths`, which says how far to go along each axis."""
    return lengths[:, :-N_PATHS] + sum(lengths[:, k - N_PATHS, None] * paths[None, k] for k in range(N_PATHS))


def _by_axis(weights: Array, for_weights: Array | float, for_paths: Array | float) -> Array:
    is_weight = jnp.arange(weights.size + N_PATHS) < weights.size
    return jnp.where(is_weight, for_weights, for_paths).astype(weights.dtype)

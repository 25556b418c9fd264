"""Prediction intervals. Held-out residuals set their size, which then follows the noise and the gaps."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from evojax_nn.core.settings import Number
from evojax_nn.network.network import Network, mean_outputs

LEVEL = Number(1e-9, 1 - 1e-9, "a share between 0 and 1, such as 0.9")


@dataclass(frozen=True)
class Calibration:
    """Conformal prediction, with a residual's size divided by its row's `factors` as the score.

    It holds no training rows. Models of format 2 have only the first two attributes.

    Attributes:
        scores: Quantiles of the held-out scores, in rising order, by outputs. They are in the units of the
            target, or of its logarithm.
        whitening: The leverage of a row with the features f is |whitening f|².
        frequencies: The features are the cosines and sines of these times the scaled inputs. Without them,
            the features are the hidden nodes' values.
        noise: For each output, the logarithm of the noise as a linear function of `noise_features`.
        noise_range: The lowest and the highest such logarithm among the training rows.
    """

    scores: np.ndarray
    whitening: np.ndarray
    frequencies: np.ndarray | None = None
    noise: np.ndarray | None = None
    noise_range: np.ndarray | None = None

    @property
    def std(self) -> np.ndarray:
        return np.sqrt(np.square(self.scores).mean(axis=0))

    def quantile(self, level: float) -> np.ndarray:
        """The score that a share `level` of new rows stay within, for each output."""
        count = len(self.scores)
        rank = math.ceil((count + 1) * level)
        # Past the largest residual, nothing is known but what a normal tail would do.
        return (
            max(normal_width(level) / normal_width(count / (count + 1)), 1)
            * self.scores[min(rank, count) - 1]
        )

    def factors(self, networks: Sequence[Network], inputs: np.ndarray) -> np.ndarray:
        """Rows by outputs: how many times the scores each row's error is. `inputs` are scaled, by rows."""
        if self.frequencies is None or self.noise is None or self.noise_range is None:
            values = networks[0].values(inputs)
            features = np.vstack([np.ones(inputs.shape[1]), *(values[1:-1] or values[-1:])])
            return np.sqrt(1 + leverage(self.whitening, features))[:, None]
        pairs = zip(self.noise, mean_outputs(networks, inputs), strict=True)
        noise = np.array([weights @ noise_features(inputs, output) for weights, output in pairs]).T
        doubt = np.sqrt(1 + leverage(self.whitening, wave_features(self.frequencies, inputs)))
        return np.exp(noise.clip(*self.noise_range)) * doubt[:, None]


def wave_features(frequencies: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    """Random Fourier features (Rahimi and Recht, 2007), on which leverage is a Gaussian process's doubt."""
    phases = frequencies @ inputs
    return np.vstack([np.cos(phases), np.sin(phases)]) / math.sqrt(len(frequencies))


def leverage(whitening: np.ndarray, features: np.ndarray) -> np.ndarray:
    return np.square(whitening @ features).sum(axis=0)


def noise_features(inputs: np.ndarray, output: np.ndarray) -> np.ndarray:
    """The scaled inputs and one scaled prediction, then their squares, and a constant."""
    values = np.vstack([inputs, output])
    return np.vstack([values, np.square(values), np.ones_like(output)])


def normal_width(level: float) -> float:
    return NormalDist().inv_cdf((1 + level) / 2)

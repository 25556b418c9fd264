"""One trained network on the host, in float64 and in scaled units."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from evojax_nn.network.architecture import Architecture
from evojax_nn.network.host import HOST
from evojax_nn.network.structure import compact, connect


@dataclass(frozen=True, eq=False)
class Network:
    """`weights` is flat, and exactly zero wherever `active` is false."""

    architecture: Architecture
    weights: np.ndarray
    active: np.ndarray

    @classmethod
    def compacted(cls, architecture: Architecture, weights: Any, active: Any) -> "Network":
        """A masked network, without the nodes that its mask removes."""
        weights, active = np.asarray(weights).astype(np.float64), np.array(active)
        if active.all():
            return cls(architecture, weights, active)
        active = connect(architecture, active)
        smaller, kept = compact(architecture, active)
        return cls(smaller, weights[kept], active[kept])

    @classmethod
    def dense(cls, architecture: Architecture, weights: np.ndarray) -> "Network":
        """A network in which every weight is live."""
        return cls(architecture, weights, np.ones(len(weights), bool))

    @property
    def layers(self) -> list[np.ndarray]:
        """A matrix for each layer, with a row for each node: its input weights, then its bias."""
        return self.architecture.split(self.weights)

    @property
    def uses_input(self) -> np.ndarray:
        return self.architecture.split(self.active)[0][:, :-1].any(axis=0)

    def values(self, inputs: np.ndarray) -> list[np.ndarray]:
        """Every layer's values, as nodes by rows."""
        return HOST.forward(self.architecture, self.weights, inputs)

    def slopes(self, inputs: np.ndarray) -> np.ndarray:
        """The derivatives of the outputs, as outputs by inputs by rows."""
        return self.slopes_at(self.values(inputs))

    def slopes_at(self, values: list[np.ndarray]) -> np.ndarray:
        """The same, if every layer's values are known."""
        seeds = np.eye(self.architecture.sizes[-1])[:, :, None]
        return np.array([HOST.backward(self.architecture, self.weights, values, seed)[0] for seed in seeds])


def mean_outputs(networks: Sequence[Network], inputs: np.ndarray) -> np.ndarray:
    """Outputs by rows, in scaled units."""
    return np.mean([network.values(inputs)[-1] for network in networks], axis=0)


def inputs_in_use(networks: Sequence[Network]) -> np.ndarray:
    """For each input, whether any of the networks uses it."""
    return np.logical_or.reduce([network.uses_input for network in networks])

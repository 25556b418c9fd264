"""A network of one hidden layer on the host, whose nodes can be added and removed."""

from typing import NamedTuple

import numpy as np

from evojax_nn.network.architecture import Architecture, join
from evojax_nn.network.host import HOST


class Shallow(NamedTuple):
    architecture: Architecture
    weights: np.ndarray

    @property
    def n_nodes(self) -> int:
        return self.architecture.hidden[0]

    @property
    def layers(self) -> list[np.ndarray]:
        return self.architecture.split(self.weights)

    def outputs(self, inputs: np.ndarray) -> np.ndarray:
        return HOST.forward(self.architecture, self.weights, inputs)[-1]

    def nodes_and_sums(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The hidden nodes' values above a row of ones, and the outputs before their activation."""
        nodes = np.vstack(
            [HOST.forward(self.architecture, self.weights, inputs)[1], np.ones(inputs.shape[1])]
        )
        return nodes, HOST.matmul(self.layers[1], nodes)

    def scaled(self, factor: float) -> "Shallow":
        return Shallow(self.architecture, factor * self.weights)

    def with_node(
        self, incoming: np.ndarray, outgoing: np.ndarray, shift: np.ndarray | float = 0
    ) -> "Shallow":
        """`incoming` ends in the node's bias, and `shift` is added to the outputs' biases."""
        first, last = self.layers
        return self._of(
            np.vstack([first, incoming]), np.column_stack([last[:, :-1], outgoing, last[:, -1] + shift])
        )

    def without_node(self, node: int, inputs: np.ndarray) -> "Shallow":
        """The other nodes take over as much of its work as least squares lets them."""
        nodes, sums = self.nodes_and_sums(inputs)
        last = np.linalg.lstsq(np.delete(nodes, node, axis=0).T, sums.T, rcond=1e-4)[0].T
        return self._of(np.delete(self.layers[0], node, axis=0), last)

    def _of(self, first: np.ndarray, last: np.ndarray) -> "Shallow":
        return Shallow(self.architecture.with_hidden((len(first),)), join([first, last]))

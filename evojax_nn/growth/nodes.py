"""Adding and removing the nodes of a network that has one hidden layer."""

import numpy as np

from evojax_nn.network.architecture import join
from evojax_nn.network.host import HOST
from evojax_nn.network.network import Network


def n_nodes(net: Network) -> int:
    return net.architecture.hidden[0]


def nodes_and_sums(net: Network, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The hidden nodes' values above a row of ones, and the outputs before their activation."""
    nodes = np.vstack([net.values(inputs)[1], np.ones(inputs.shape[1])])
    return nodes, HOST.matmul(net.layers[1], nodes)


def with_node(
    net: Network, incoming: np.ndarray, outgoing: np.ndarray, shift: np.ndarray | float = 0
) -> Network:
    """`incoming` ends in the node's bias, and `shift` is added to the outputs' biases."""
    first, last = net.layers
    last = np.column_stack([last[:, :-1], outgoing, last[:, -1] + shift])
    return _with_layers(net, np.vstack([first, incoming]), last)


def without_node(net: Network, node: int, inputs: np.ndarray) -> Network:
    """The other nodes take over as much of its work as least squares lets them."""
    nodes, sums = nodes_and_sums(net, inputs)
    last = np.linalg.lstsq(np.delete(nodes, node, axis=0).T, sums.T, rcond=1e-4)[0].T
    return _with_layers(net, np.delete(net.layers[0], node, axis=0), last)


def _with_layers(net: Network, first: np.ndarray, last: np.ndarray) -> Network:
    return Network.dense(net.architecture.with_hidden((len(first),)), join([first, last]))

"""Trained networks made narrower, wider or into one, on the host, as starts for further training."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from evojax_nn.core.objective import Candidate
from evojax_nn.network.architecture import Architecture, join
from evojax_nn.network.host import HOST
from evojax_nn.network.network import Network
from evojax_nn.network.structure import first_nodes, side_by_side

# Nodes are close to collinear. This keeps those that take over another's work from cancelling wildly.
RIDGE = 1e-7


def fits_inside(network: Network, padded: Architecture) -> bool:
    own = network.architecture.sizes
    return (
        len(own) == len(padded.sizes)
        and own[-1] == padded.sizes[-1]
        and all(np.less_equal(own, padded.sizes))
    )


def embedded(network: Network, padded: Architecture) -> Candidate:
    """The network as the first nodes of a larger architecture."""
    weights, active = np.zeros(padded.n_weights), first_nodes(padded, network.architecture.hidden)
    weights[active], active[active] = network.weights, network.active
    return Candidate(weights, active)


def merged(networks: Sequence[Network]) -> Network:
    """One network with all of their nodes, whose outputs are the mean of theirs."""
    whole = of_outputs(networks)
    *hidden, last = whole.layers
    return _from_layers(whole, [*hidden, last.reshape(len(networks), -1, last.shape[1]).mean(axis=0)])


def by_output(network: Network) -> list[Network]:
    """A network for each output if they share no nodes, and otherwise the network alone."""
    shape = replace(network.architecture, sizes=(*network.architecture.sizes[:-1], 1))

    def alone(flat: np.ndarray, output: int) -> np.ndarray:
        *hidden, last = network.architecture.split(flat)
        return join([*hidden, last[output]])

    parts = [
        Network.compacted(shape, alone(network.weights, output), alone(network.active, output))
        for output in range(network.architecture.sizes[-1])
    ]
    return parts if sum(each.active.sum() for each in parts) == network.active.sum() else [network]


def of_outputs(networks: Sequence[Network]) -> Network:
    """One network with the nodes and the outputs of them all. It is the inverse of `by_output`."""
    widths = zip(*(each.architecture.hidden for each in networks), strict=True)
    padded = networks[0].architecture.with_hidden(tuple(map(max, widths)))
    stacks = map(np.array, zip(*(embedded(network, padded) for network in networks), strict=True))
    return Network.compacted(*side_by_side(padded, *stacks))


def narrowed(network: Network, hidden: Sequence[int], inputs: np.ndarray) -> Network:
    """Without the nodes whose work the rest of their layer can best take over (Hassibi and Stork, 1993)."""
    for depth in reversed(range(len(hidden))):
        layers, values = network.layers, network.values(inputs)
        nodes = np.vstack([values[depth + 1], np.ones(inputs.shape[1])])
        inverse = np.linalg.inv(nodes @ nodes.T / inputs.shape[1] + RIDGE * np.eye(len(nodes)))
        slopes = HOST.backward(network.architecture, network.weights, values, np.ones_like(values[-1]))
        importance, outgoing = np.square(slopes[depth + 2]).mean(axis=1), layers[depth + 1].copy()
        kept = list(range(len(nodes) - 1))
        while len(kept) > hidden[depth]:
            node = kept.pop(np.argmin(importance @ np.square(outgoing[:, kept]) / inverse.diagonal()[kept]))
            shares = inverse[node] / inverse[node, node]
            outgoing -= np.outer(outgoing[:, node], shares)
            inverse -= np.outer(inverse[:, node], shares)
        layers[depth : depth + 2] = layers[depth][kept], outgoing[:, [*kept, -1]]
        network = _from_layers(network, layers)
    return network


def widened(network: Network, hidden: Sequence[int], rng: np.random.Generator) -> Network:
    """The same function with more nodes. The new ones are random, and nothing listens to them yet."""
    layers = []
    for old, (n_nodes, width) in zip(
        network.layers, network.architecture.with_hidden(tuple(hidden)).shapes, strict=True
    ):
        layer = rng.normal(size=(n_nodes, width)) / np.sqrt(width)
        layer[: len(old)] = np.insert(old, [-1] * (width - old.shape[1]), 0, axis=1)
        layers.append(layer)
    return _from_layers(network, layers)


def _from_layers(like: Network, layers: list[np.ndarray]) -> Network:
    """A network in which every weight is live, but for those of the inputs that `like` does not use."""
    sizes = (layers[0].shape[1] - 1, *map(len, layers))
    architecture = Architecture(sizes, like.architecture.activation, like.architecture.output)
    active = np.ones(architecture.n_weights, bool)
    architecture.split(active)[0][:, :-1] = like.uses_input
    return Network(architecture, join(layers) * active, active)

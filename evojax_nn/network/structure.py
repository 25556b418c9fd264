"""Masks: which weights have an effect, and the smaller network that they leave."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from evojax_nn.core.objective import AnyArray
from evojax_nn.network.architecture import Architecture, join


def connect(architecture: Architecture, switches: AnyArray) -> AnyArray:
    """Keep the switched-on weights that lie on a path from an input to an output, and their nodes' biases.

    The switch on a hidden node's bias is the gate of the whole node.
    """
    xp = switches.__array_namespace__()
    layers = architecture.split(switches)
    fed = [xp.ones(architecture.sizes[0], dtype=bool)]
    for layer in layers[:-1]:
        fed.append(layer[:, -1] & (layer[:, :-1] & fed[-1][None]).any(axis=1))
    live = xp.ones(architecture.sizes[-1], dtype=bool)
    masks: list[AnyArray] = []
    for layer, sources in zip(reversed(layers), reversed(fed), strict=True):
        masks.insert(0, layer & live[:, None] & xp.concatenate([sources, xp.ones(1, dtype=bool)])[None])
        live = masks[0][:, :-1].any(axis=0)
    return join(masks)


def first_nodes(architecture: Architecture, hidden: tuple[int, ...]) -> np.ndarray:
    """The switches that leave only that many nodes in each hidden layer."""
    switches = np.ones(architecture.n_weights, bool)
    for layer, nodes in zip(architecture.split(switches)[:-1], hidden, strict=True):
        layer[nodes:] = False
    return switches


def compact(architecture: Architecture, active: np.ndarray) -> tuple[Architecture, np.ndarray]:
    """The architecture without its removed nodes, and the mask of the weights that it keeps."""
    kept = np.ones_like(active)
    live = [layer[:, -1] for layer in architecture.split(active)[:-1]]
    for (incoming, outgoing), nodes in zip(pairwise(architecture.split(kept)), live, strict=True):
        incoming[~nodes] = False
        outgoing[:, :-1][:, ~nodes] = False
    sizes = (architecture.sizes[0], *(int(nodes.sum()) for nodes in live), architecture.sizes[-1])
    return replace(architecture, sizes=sizes), kept

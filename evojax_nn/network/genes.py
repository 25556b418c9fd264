"""Which gate switches each weight of a network, and which groups it belongs to."""

from itertools import accumulate

import numpy as np

from evojax_nn.core.objective import Genes
from evojax_nn.network.architecture import Architecture, join


def genes_of(architecture: Architecture) -> Genes:
    """A gate for each input and hidden node. A decay for each input, and each layer's weights and biases."""
    n_inputs = architecture.sizes[0]
    *firsts, always = accumulate(architecture.sizes[:-1], initial=0)
    sources, targets, groups = (
        [np.empty(shape, np.int32) for shape in architecture.shapes] for _ in range(3)
    )
    for depth, (n_nodes, n_carried) in enumerate(architecture.shapes):
        sources[depth][:] = [*range(firsts[depth], firsts[depth] + n_carried - 1), always]
        is_hidden = depth < len(architecture.hidden)
        targets[depth][:] = firsts[depth + 1] + np.arange(n_nodes)[:, None] if is_hidden else always
        groups[depth][:] = n_inputs + depth
    groups[0][:, :-1] = np.arange(n_inputs)
    groups[-1][:, -1] = n_inputs + len(groups)
    is_input = np.arange(always + 1) < n_inputs
    return Genes(join(sources), join(targets), join(groups), _linkage_groups(architecture), is_input)


def _linkage_groups(architecture: Architecture) -> np.ndarray:
    """For each weight, the index of the bias of its hidden node: the one it feeds, else its source."""
    layers = architecture.split(np.arange(architecture.n_weights, dtype=np.int32))
    for layer in layers[:-1]:
        layer[:] = layer[:, -1:]
    if architecture.hidden:
        layers[-1][:, :-1] = layers[-2][:, -1]
    return join(layers)

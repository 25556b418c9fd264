import numpy as np
import pytest
from helpers import reference

from evojax_nn.network.architecture import Architecture
from evojax_nn.network.network import Network
from evojax_nn.network.surgery import embedded, merged, narrowed, widened


@pytest.mark.parametrize("hidden", [(3,), (4, 2)])
@pytest.mark.parametrize("seed", range(3))
def test_surgery_keeps_the_function(hidden, seed):
    rng, shape = np.random.default_rng(seed), Architecture((3, *hidden, 2))
    first, second = (Network.dense(shape, rng.normal(size=shape.n_weights)) for _ in range(2))
    X, padded = rng.normal(size=(200, 3)), shape.with_hidden(tuple(nodes + 2 for nodes in hidden))

    def outputs(network):
        return reference(network.architecture, network.weights, X)

    np.testing.assert_allclose(
        reference(padded, embedded(first, padded).weights, X), outputs(first), atol=1e-12
    )
    np.testing.assert_allclose(
        outputs(merged([first, second])), (outputs(first) + outputs(second)) / 2, atol=1e-12
    )
    for larger in (widened(first, padded.hidden, rng), merged([first, first])):
        np.testing.assert_allclose(outputs(larger), outputs(first), atol=1e-12)
        smaller = narrowed(larger, hidden, X.T)  # The idle or doubled nodes are the ones to go.
        assert smaller.architecture == shape
        np.testing.assert_allclose(outputs(smaller), outputs(first), atol=1e-2)

"""The sizes of a network, and where each weight sits in the flat vector."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

from evojax_nn.core.arrays import AnyArray

HIDDEN_ACTIVATIONS = ("tanh", "logistic")
OUTPUT_ACTIVATIONS = ("linear", "logistic")


@dataclass(frozen=True)
class Architecture:
    """Layers lie end to end. Each is a matrix with a row a node: its input weights, then its bias."""

    sizes: tuple[int, ...]
    activation: str = "tanh"
    output: str = "linear"

    def __post_init__(self) -> None:
        for name, choices in (("activation", HIDDEN_ACTIVATIONS), ("output", OUTPUT_ACTIVATIONS)):
            if getattr(self, name) not in choices:
                raise ValueError(f"{name} must be one of {choices}, not {getattr(self, name)!r}.")

    @property
    def hidden(self) -> tuple[int, ...]:
        return self.sizes[1:-1]

    @property
    def activations(self) -> tuple[str, ...]:
        return (self.activation,) * len(self.hidden) + (self.output,)

    @property
    def shapes(self) -> list[tuple[int, int]]:
        return [(nodes, inputs + 1) for inputs, nodes in pairwise(self.sizes)]

    @property
    def n_weights(self) -> int:
        return sum(rows * columns for rows, columns in self.shapes)

    def with_hidden(self, hidden: tuple[int, ...]) -> "Architecture":
        return replace(self, sizes=(self.sizes[0], *hidden, self.sizes[-1]))

    def split(self, flat: AnyArray) -> list[AnyArray]:
        """A flat vector, or a stack of them, as a matrix a layer."""
        shapes = self.shapes
        edges = pairwise(accumulate((rows * columns for rows, columns in shapes), initial=0))
        return [
            flat[..., low:high].reshape(flat.shape[:-1] + shape)
            for (low, high), shape in zip(edges, shapes, strict=True)
        ]


def spelled(hidden: tuple[int, ...]) -> str:
    """The nodes of each hidden layer, for a table or a label."""
    return " + ".join(map(str, hidden)) or "linear"


def join(layers: Sequence[AnyArray]) -> AnyArray:
    """The inverse of `Architecture.split`."""
    return layers[0].__array_namespace__().concatenate([layer.reshape(-1) for layer in layers])

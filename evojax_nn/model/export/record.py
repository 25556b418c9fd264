"""What every format is written from: plain layers, and the columns on either side of them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from evojax_nn.data.coding import Levels, indicated
from evojax_nn.data.schema import Schema
from evojax_nn.network.network import Network, inputs_in_use


class Layer(NamedTuple):
    weights: np.ndarray  # Nodes by inputs.
    biases: np.ndarray
    activation: str

    @property
    def matrix(self) -> np.ndarray:
        return np.column_stack([self.weights, self.biases])


@dataclass(frozen=True)
class Record:
    """A model, and how to export it.

    Attributes:
        predict_rows: The model's own, against which an export measures itself.
        name: What tells this model from others in one program.
        dtype: What the export computes in.
    """

    networks: tuple[Network, ...]
    schema: Schema
    predict_rows: Callable[[np.ndarray], np.ndarray]
    name: str = "model"
    dtype: type[np.floating] = np.float64

    @cached_property
    def layers(self) -> list[list[Layer]]:
        """Those of each network. None is empty, since C has no arrays of length 0."""
        return [_layers(network) for network in self.networks]

    @property
    def scaling(self) -> dict[str, np.ndarray]:
        """`input_centre` and `input_spread`, and the same for the target unless it holds classes."""
        return {
            f"{side}_{part}": getattr(getattr(self.schema, f"{side}_scaling"), part)
            for side in (("input", "target") if self.schema.classes is None else ("input",))
            for part in ("centre", "spread")
        }

    @property
    def range(self) -> dict[str, np.ndarray]:
        """`input_low` and `input_high`, unless the model's file is too old to hold them."""
        ends = self.schema.input_range
        return {} if ends is None else {"input_low": ends[0], "input_high": ends[1]}

    @cached_property
    def uses_input(self) -> np.ndarray:
        """For each of the networks' inputs, whether it reaches an output."""
        return inputs_in_use(self.networks)

    @cached_property
    def floors(self) -> dict[int, float]:
        """The floor of each of the networks' inputs that is logged."""
        return dict(self.schema.input_scaling.floors)

    @cached_property
    def logged_targets(self) -> list[int]:
        return [column for column, _ in self.schema.target_scaling.floors]

    @property
    def output_names(self) -> list[str]:
        """The targets, or a classifier's labels."""
        classes = self.schema.classes
        return self.schema.target_names if classes is None else [str(label) for label in classes]

    @property
    def categories(self) -> dict[int, Levels]:
        """The levels of each input that has them."""
        return {column: each for column, each in enumerate(self.schema.input_coding.levels) if each}

    @cached_property
    def codes(self) -> dict[int, list[float]]:
        """The numbers that stand for `categories` where every input must be a number.

        Text is replaced by its position. Numbers stay as they are, or a 2 could silently mean the level 3.
        """
        return {column: _codes(levels) for column, levels in self.categories.items()}

    @property
    def indicates(self) -> np.ndarray:
        """For each of the networks' inputs, the code that turns it on, or NaN if it is a plain number."""
        return np.concatenate(
            [
                np.array(self.codes[column])[indicated(levels)] if levels else [np.nan]
                for column, levels in enumerate(self.schema.input_coding.levels)
            ]
        )


def _codes(levels: Levels) -> list[float]:
    are_numbers = not any(isinstance(level, str) for level in levels)
    if are_numbers and all(abs(level) < 2**53 for level in levels):  # Larger ones may share a float.
        return [float(level) for level in levels]
    return [float(position) for position in range(len(levels))]


def _layers(network: Network) -> list[Layer]:
    shape, layers = network.architecture, list[Layer]()
    for matrix, activation in zip(shape.split(network.weights), shape.activations, strict=True):
        weights = matrix[:, :-1]
        if weights.shape[1] == 0:  # Nothing passes a layer without nodes, so the network begins anew.
            layers, weights = [], np.zeros((len(matrix), shape.sizes[0]))
        layers.append(Layer(weights, matrix[:, -1], activation))
    return layers

"""A trained network that takes and returns the user's units."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from evojax_nn.model import storage
from evojax_nn.network.architecture import Architecture
from evojax_nn.network.forward import backward, forward
from evojax_nn.network.structure import compact, connect
from evojax_nn.runtime.archive import PathLike
from evojax_nn.schema.schema import Schema

# Rows go through in blocks whose nodes stay in the processor's cache.
_BLOCK_ELEMENTS = 2**16


@dataclass(frozen=True, repr=False, eq=False)
class Model:
    """A trained network with its scaling. It computes in float64 NumPy, so it never compiles."""

    architecture: Architecture
    weights: np.ndarray
    active: np.ndarray
    schema: Schema

    @classmethod
    def compacted(cls, architecture: Architecture, weights: Any, active: Any, schema: Schema) -> "Model":
        """The model of a masked network, without the nodes that its mask removes."""
        weights, active = np.asarray(weights).astype(np.float64), np.array(active)
        if active.all():
            return cls(architecture, weights, active, schema)
        active = connect(architecture, active)
        smaller, kept = compact(architecture, active)
        return cls(smaller, weights[kept], active[kept], schema)

    @property
    def hidden(self) -> tuple[int, ...]:
        """The live nodes in each hidden layer."""
        return self.architecture.hidden

    @property
    def n_weights(self) -> int:
        """The live weights and biases."""
        return int(self.active.sum())

    @property
    def inputs_used(self) -> tuple[int, ...]:
        """The indices of the inputs that reach an output."""
        return tuple(np.flatnonzero(self.architecture.split(self.active)[0][:, :-1].any(axis=0)).tolist())

    def predict(self, X: Any) -> np.ndarray:
        """A prediction for each row of `X`, shaped as `y` was in training."""
        predictions = self.predict_rows(self.schema.inputs(X).values)
        return predictions[:, 0] if self.schema.target_is_vector else predictions

    def predict_rows(self, rows: np.ndarray) -> np.ndarray:
        """Rows by outputs, for a float64 matrix that is already checked."""
        predictions = np.empty((len(rows), self.architecture.sizes[-1]))
        for block, values in self._forward(rows):
            predictions[block] = self.schema.target_scaling.undo(values[-1])
        return predictions

    def gradient(self, X: Any) -> np.ndarray:
        """The derivative of each prediction by each input, in the user's units.

        Its shape is that of `predict(X)`, with a last axis for the inputs.
        """
        rows = self.schema.inputs(X).values
        seeds = np.diag(self.schema.target_scaling.spread)
        gradient = np.empty((len(rows), len(seeds), rows.shape[1]))
        for block, values in self._forward(rows):
            for output, seed in enumerate(seeds):
                gradient[block, output] = backward(self.architecture, self.weights, values, seed[:, None])[
                    0
                ].T
        gradient /= self.schema.input_scaling.spread
        return gradient[:, 0] if self.schema.target_is_vector else gradient

    def save(self, path: PathLike) -> None:
        """Write the model to exactly `path`. An existing file stays whole until the new one is."""
        storage.write(path, self.architecture, self.weights, self.active, self.schema)

    def __repr__(self) -> str:
        shape = self.architecture
        return (
            f"Model({'-'.join(map(str, shape.sizes))}, {shape.activation} nodes, {shape.output} output, "
            f"{self.n_weights} weights, {len(self.inputs_used)} of {shape.sizes[0]} inputs used)"
        )

    def _forward(self, rows: np.ndarray) -> Iterator[tuple[slice, list[np.ndarray]]]:
        size = max(_BLOCK_ELEMENTS // max(self.architecture.sizes), 64)
        for first in range(0, len(rows), size):
            block = slice(first, first + size)
            yield (
                block,
                forward(self.architecture, self.weights, self.schema.input_scaling.apply(rows[block])),
            )


def load(path: PathLike) -> Model:
    """Read a model that `Model.save` wrote. Loading runs no code from the file."""
    return Model(*storage.read(path))

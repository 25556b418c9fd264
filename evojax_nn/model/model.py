"""A trained network, or an ensemble of them, that takes and returns the user's units."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

import evojax_nn.model.export as formats
from evojax_nn.core.outputs import PathLike, check_output
from evojax_nn.core.settings import as_dtype
from evojax_nn.data.coding import printable
from evojax_nn.data.schema import Schema
from evojax_nn.model import storage
from evojax_nn.model.blocks import in_blocks
from evojax_nn.model.export.record import Record
from evojax_nn.model.intervals import LEVEL, Calibration, normal_width
from evojax_nn.network.network import Network, inputs_in_use
from evojax_nn.network.probability import all_classes, log_probabilities

if TYPE_CHECKING:
    import jax


@dataclass(frozen=True, repr=False, eq=False)
class Model:
    """The mean of one or more networks, with their scaling. It computes in float64 NumPy.

    Examples:
        >>> import numpy as np, evojax_nn as enn
        >>> x = np.linspace(0, 3, 20)
        >>> model = enn.train(x, np.sin(x), hidden=3, stages=enn.LM()).model
        >>> model.predict([1.0]).round(1), model.gradient([1.0]).round(1)
        (array([0.8]), array([[0.5]]))
        >>> model.outside_range([1.0, 5.0]).tolist()
        [False, True]
    """

    networks: tuple[Network, ...]
    schema: Schema
    calibration: Calibration | None = None

    @property
    def hidden(self) -> tuple[int, ...]:
        """The nodes in each hidden layer, summed over all networks. A linear model has no such layer."""
        return tuple(
            map(sum, zip_longest(*(each.architecture.hidden for each in self.networks), fillvalue=0))
        )

    @property
    def n_weights(self) -> int:
        """The number of weights and biases, without those that were pruned."""
        return sum(int(each.active.sum()) for each in self.networks)

    @property
    def inputs_used(self) -> tuple[int, ...]:
        """The indices of the inputs that reach an output."""
        return tuple(np.unique(self.schema.input_coding.sources[self._uses_input]).tolist())

    @property
    def logged(self) -> tuple[str, ...]:
        """The names of the inputs in use, and then the targets, whose logarithms the networks work with."""
        schema = self.schema
        inputs = schema.input_coding.sources[schema.input_scaling.logged & self._uses_input]
        targets = np.flatnonzero(schema.target_scaling.logged)
        return (*(schema.input_names[at] for at in inputs), *(schema.target_names[at] for at in targets))

    @property
    def classes(self) -> np.ndarray | None:
        """A classifier's labels, in the order of `predict_proba`'s columns. Otherwise None."""
        return None if self.schema.classes is None else np.array(self.schema.classes)

    def predict(self, X: Any) -> np.ndarray:
        """A prediction for each row of `X`, shaped as `y` was in training. A classifier gives labels."""
        predictions = self.predict_rows(self.schema.inputs(X).values)
        if (classes := self.classes) is not None:
            predictions = classes[predictions.argmax(axis=1)][:, None]
        return self._shaped(predictions)

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each of `classes`, for each row of `X`."""
        if self.schema.classes is None:
            raise ValueError("This model predicts numbers. For classes, train with task='classification'.")
        return self.predict_rows(self.schema.inputs(X).values)

    def predict_interval(self, X: Any, level: float = 0.9) -> tuple[np.ndarray, np.ndarray]:
        """Lower and upper bounds, shaped as `predict(X)`, that hold a share `level` of new targets."""
        level = LEVEL.checked("level", level)
        centre, half = self._spread(X, lambda calibration: (calibration.quantile(level), normal_width(level)))
        is_logged, bounds = self.schema.target_scaling.logged, [centre - half, centre + half]
        with np.errstate(over="ignore"):  # Far outside the data, infinity is the nearest float.
            for bound, sign in zip(bounds, (-1, 1), strict=True):
                bound[:, is_logged] = centre[:, is_logged] * np.exp(sign * half[:, is_logged])
        return self._shaped(bounds[0]), self._shaped(bounds[1])

    def predict_std(self, X: Any) -> np.ndarray:
        """The standard deviation of a new target about `predict(X)`, in the target's units.

        It includes both the noise and the model's uncertainty, which grows away from the training rows.
        """
        centre, std = self._spread(X, lambda calibration: (calibration.std, 1.0))
        return self._shaped(np.where(self.schema.target_scaling.logged, centre * std, std))

    def _spread(
        self, X: Any, sizes: Callable[[Calibration], tuple[np.ndarray, float]]
    ) -> tuple[np.ndarray, np.ndarray]:
        """The predictions, and how far targets or their logarithms stray from them.

        `sizes` says how far that is for the calibration's scores, and for a standard normal variable.
        """
        if self.schema.classes is not None:
            raise ValueError("A classifier has no intervals. Use predict_proba.")
        if (calibration := self.calibration) is None:
            raise ValueError("Only a model from `fit` has calibrated intervals, and this one has none.")
        rows, (size, normal) = self.schema.inputs(X).values, sizes(calibration)
        factors = self._by_blocks(rows, lambda inputs: calibration.factors(self.networks, inputs))
        # Outside the data, allow for a slope of one standard deviation of y for each of an input.
        distance = np.linalg.norm(self.schema.excess(rows)[:, self._uses_input], axis=1, keepdims=True)
        return self.predict_rows(rows), np.hypot(
            size * factors, normal * distance * self.schema.target_scaling.spread
        )

    def outside_range(self, X: Any) -> np.ndarray:
        """For each row of `X`, whether any input lies outside its range in the training rows."""
        rows = self.schema.inputs(X).values
        return np.count_nonzero(rows != self.schema.clipped(rows), axis=1) > 0

    def gradient(self, X: Any) -> np.ndarray:
        """The derivative of each prediction, or class probability, by each input, in the user's units.

        Its shape is that of `predict(X)` or `predict_proba(X)`, with a last axis for the inputs. It is NaN
        for a column of categories.
        """
        coding, gradient = self.schema.input_coding, self.gradient_of_rows(self.schema.inputs(X).values)
        if coding.has_levels:
            gradient = gradient[..., np.unique(coding.sources, return_index=True)[1]]
            gradient[..., [levels is not None for levels in coding.levels]] = np.nan
        return self._shaped(gradient) if self.schema.classes is None else gradient

    def save(self, path: PathLike, overwrite: bool = False) -> None:
        """Write the model to exactly `path`. An earlier model there stays whole until the new one is.

        Args:
            path: The file, such as `model.npz`.
            overwrite: Replace a file that is not a model, too. A read-only file is never replaced.
        """
        check_output(path, storage.KIND, overwrite)
        storage.write(path, self.networks, self.schema, self.calibration)

    def export(
        self, path: PathLike, name: str | None = None, *, dtype: Any = "float64", overwrite: bool = False
    ) -> None:
        """Write a file that predicts without this package: C99, Python, ONNX or a LaTeX formula.

        Args:
            path: Its suffix chooses the format: `.c`, its header `.h`, `.py`, `.onnx` or `.tex`.
            name: What the C functions begin with, and the ONNX graph's name. By default the file's.
            dtype: What C computes in: "float64" or "float32". A float32 file states how far it deviates from
                `predict`. Give a `.c` file and its header the same name and type.
            overwrite: Replace a file that is not an earlier export in this format, too.
        """
        record = Record(
            self.networks, self.schema, self.predict_rows, name or Path(path).stem, as_dtype(dtype).type
        )
        formats.write(path, record, overwrite)

    def to_jax(self) -> Callable[[Any], "jax.Array"]:
        """A pure function for `jit`, `vmap` and `grad`, from inputs on a last axis to predictions.

        A classifier's function gives probabilities. A text category is passed as its position among the
        column's sorted categories, and an unknown one gives NaN.
        """
        from evojax_nn.model.export.jax_function import function_of  # Nothing else in a model needs JAX.

        return function_of(Record(self.networks, self.schema, self.predict_rows))

    def predict_rows(self, rows: np.ndarray) -> np.ndarray:
        """Rows by outputs, or by class probabilities, for a float64 matrix that is already checked."""
        return self._by_blocks(rows, lambda inputs: self._mean(self._outputs, inputs))

    def gradient_of_rows(self, rows: np.ndarray) -> np.ndarray:
        """The derivatives of `predict_rows`, with a last axis for the network's inputs."""
        gradient = self._by_blocks(rows, lambda inputs: self._mean(self._slopes, inputs))
        gradient /= self.schema.input_scaling.slopes(rows)[:, None]
        return gradient

    def _by_blocks(self, rows: np.ndarray, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Apply a function from scaled inputs by rows, to anything with the rows on its first axis."""
        scale = self.schema.input_scaling.apply
        return in_blocks(lambda block: function(scale(block)), rows, self._widest)

    def __repr__(self) -> str:
        shape = self.networks[0].architecture
        layout = (
            "-".join(map(str, shape.sizes)) if len(self.networks) == 1 else f"{len(self.networks)} networks"
        )
        nodes = f"{shape.activation} nodes" if self.hidden else "no hidden nodes"
        output = f"{shape.output} output" if self.classes is None else f"{len(self.classes)} classes"
        logarithms = f", logarithms of {', '.join(map(printable, names))}" if (names := self.logged) else ""
        return (
            f"Model({layout}, {nodes}, {output}, {self.n_weights} weights, "
            f"{len(self.inputs_used)} of {len(self.schema.input_coding.levels)} inputs used{logarithms})"
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds just what the model's file holds, so later releases can read it too."""
        return _unpickled, storage.contents(self.networks, self.schema, self.calibration)

    @cached_property
    def _uses_input(self) -> np.ndarray:
        return inputs_in_use(self.networks)

    @cached_property
    def _widest(self) -> int:
        return max(max(each.architecture.sizes) for each in self.networks)

    def _shaped(self, by_output: np.ndarray) -> np.ndarray:
        return by_output[:, 0] if self.schema.target_coding.is_vector else by_output

    def _mean(self, function: Callable[[Network, np.ndarray], np.ndarray], inputs: np.ndarray) -> np.ndarray:
        first, *others = (function(network, inputs) for network in self.networks)
        return sum(others, first) / len(self.networks) if others else first

    def _outputs(self, network: Network, inputs: np.ndarray) -> np.ndarray:
        return as_predictions(self.schema, network.values(inputs)[-1])

    def _slopes(self, network: Network, inputs: np.ndarray) -> np.ndarray:
        """Rows by outputs by scaled inputs."""
        values = network.values(inputs)
        slopes = network.slopes_at(values) * self.schema.target_scaling.spread[:, None, None]
        if self.schema.classes is not None:
            slopes, chances = all_classes(slopes, 0), np.exp(log_probabilities(values[-1]))[:, None]
            slopes = chances * (slopes - (chances * slopes).sum(axis=0))
        elif (scaling := self.schema.target_scaling).floors:  # The slope of exp is its value.
            slopes *= np.where(scaling.logged, scaling.undo(values[-1]), 1).T[:, None]
        return slopes.transpose(2, 0, 1)


def as_predictions(schema: Schema, outputs: np.ndarray) -> np.ndarray:
    """A network's outputs by rows, as rows of values in the user's units or of class probabilities."""
    if schema.classes is None:
        return schema.target_scaling.undo(outputs)
    return np.exp(log_probabilities(outputs)).T


def load(path: PathLike) -> Model:
    """Read a model that `Model.save` wrote. Loading runs no code from the file.

    Examples:
        >>> import tempfile, numpy as np, evojax_nn as enn
        >>> x = np.linspace(0, 3, 20)
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     enn.train(x, np.sin(x), hidden=3, stages=enn.LM()).model.save(f"{folder}/sine.npz")
        ...     enn.load(f"{folder}/sine.npz").hidden
        (3,)
    """
    return Model(*storage.read(path))


def _unpickled(header: dict, arrays: storage.Arrays) -> Model:
    """Pickles refer to this function by its module and name, so both must stay."""
    return Model(*storage.parsed("The pickle", header, arrays))

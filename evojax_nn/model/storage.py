"""The model file, which is an uncompressed `.npz`. Format 3 has these arrays:

- `header`: UTF-8 JSON, with the keys below.
- `weights`: The float64 weights, network by network and layer by layer. Each node has its input weights and
    then its bias.
- `active`: Which weights are in use. The others are exactly 0.
- `input_centre`, `input_spread`, `target_centre`, `target_spread`: The user's value, or its logarithm, is
    centre + spread * the network's value.
- `input_floor`: For each of the network's inputs, its floor if it is logged, and otherwise 0.
- `target_logged`: For each output, whether it is logged.
- `input_range`: Optional: two rows, with the lowest and the highest training value of each of the network's
    inputs.
- `scores`, `whitening`: Optional, for intervals: quantiles of the held-out residuals, and the matrix that
    gives a row's leverage from its features.
- `frequencies`: Optional: the features are the cosines and sines of these times the scaled inputs. Without
    this array, they are the hidden nodes' values.
- `noise`, `noise_range`: With `frequencies`: the coefficients and the bounds of each output's log noise. The
    terms are the scaled inputs and prediction, their squares, and 1.

The header has these keys:

- `format`, `version`: `"evojax_nn model"` and 3.
- `sizes`: For each network, its layers' sizes, from the inputs to the outputs.
- `activation`, `output`: The activation functions of the hidden and the output nodes.
- `input_names`, `target_names`: The columns' names, or null.
- `input_levels`, `target_levels`: For each column, its categories in order, or null for numbers.
- `input_switches`: Optional: the columns that came as true and false.
- `target_is_vector`: Whether `y` had one axis.

Categories are one-hot encoded, and a classifier has one logit for each class. Where there are just two
categories or classes, only the second has an input or a logit.

Format 2 has no logarithms and no `frequencies`. Format 1 also holds just one network on columns of numbers:
`sizes` is one list, and there are no levels, range or intervals.
"""

from typing import Any

import numpy as np

from evojax_nn.core.archive import archives_of, read_archive, write_archive
from evojax_nn.core.outputs import PathLike
from evojax_nn.data.coding import Coding
from evojax_nn.data.scaling import Scaling
from evojax_nn.data.schema import Schema
from evojax_nn.model.intervals import Calibration
from evojax_nn.network.architecture import Architecture
from evojax_nn.network.network import Network

VERSION = 3
KIND = archives_of("model")
Arrays = dict[str, np.ndarray]
Parts = tuple[tuple[Network, ...], Schema, Calibration | None]


def write(
    path: PathLike, networks: tuple[Network, ...], schema: Schema, calibration: Calibration | None
) -> None:
    write_archive(path, "model", VERSION, *contents(networks, schema, calibration))


def read(path: PathLike) -> Parts:
    return parsed(path, *read_archive(path, "model", VERSION))


def contents(
    networks: tuple[Network, ...], schema: Schema, calibration: Calibration | None
) -> tuple[dict, Arrays]:
    """The file's header and arrays."""
    header: dict[str, Any] = {
        "version": VERSION,
        "sizes": [each.architecture.sizes for each in networks],
        "activation": networks[0].architecture.activation,
        "output": networks[0].architecture.output,
        "input_switches": schema.input_coding.switches,
        "target_is_vector": schema.target_coding.is_vector,
    }
    arrays = {
        name: np.concatenate([getattr(each, name) for each in networks]) for name in ("weights", "active")
    }
    for side in ("input", "target"):
        coding, scaling = getattr(schema, f"{side}_coding"), getattr(schema, f"{side}_scaling")
        header |= {f"{side}_names": coding.names, f"{side}_levels": coding.levels}
        arrays |= {f"{side}_centre": scaling.centre, f"{side}_spread": scaling.spread}
    arrays["input_floor"] = np.zeros_like(schema.input_scaling.centre)
    for column, floor in schema.input_scaling.floors:
        arrays["input_floor"][column] = floor
    arrays["target_logged"] = schema.target_scaling.logged
    if schema.input_range is not None:
        arrays["input_range"] = schema.input_range
    intervals = vars(calibration) if calibration else {}
    return header, arrays | {name: array for name, array in intervals.items() if array is not None}


def parsed(source: PathLike, header: dict, arrays: Arrays) -> Parts:
    """The inverse of `contents`, for every format so far. Messages name the `source`."""
    try:
        if header["version"] == 1:  # One network, on columns of numbers.
            levels = {
                f"{side}_levels": [None] * arrays[f"{side}_centre"].size for side in ("input", "target")
            }
            header |= {"sizes": [header["sizes"]], **levels}
        networks = _networks(header, arrays)
        n_inputs, *hidden, n_outputs = networks[0].architecture.sizes
        if header["version"] < 3:  # No logarithms.
            arrays |= {"input_floor": np.zeros(n_inputs), "target_logged": np.zeros(n_outputs, bool)}
        floor = _array(arrays, "input_floor", n_inputs)
        logged = _array(arrays, "target_logged", n_outputs, dtype=np.bool_)
        if (floor < 0).any():
            raise ValueError("input_floor must not be negative")
        schema = Schema(
            _coding(header, "input", n_inputs),
            _coding(header, "target", n_outputs),
            _scaling(arrays, "input", floor > 0, floor),
            _scaling(arrays, "target", logged, np.zeros(n_outputs)),
            _array(arrays, "input_range", 2, n_inputs) if "input_range" in arrays else None,
        )
        if "scores" not in arrays:
            return networks, schema, None
        scores = _array(arrays, "scores", len(arrays["scores"]) or 1, n_outputs)
        if "frequencies" not in arrays:  # The features are the hidden nodes, as in format 2.
            size = 1 + sum(hidden or [n_outputs])
            return networks, schema, Calibration(scores, _array(arrays, "whitening", size, size))
        count = len(arrays["frequencies"])
        shapes = {
            "whitening": (2 * count, 2 * count),
            "frequencies": (count, n_inputs),
            "noise": (n_outputs, 2 * (n_inputs + 1) + 1),
            "noise_range": (2, n_outputs),
        }
        return (
            networks,
            schema,
            Calibration(scores, *(_array(arrays, name, *shape) for name, shape in shapes.items())),
        )
    except KeyError as error:
        raise ValueError(f"{source} is a damaged model file: it lacks {error}.") from error
    except (TypeError, ValueError) as error:
        raise ValueError(f"{source} is a damaged model file: {error}.") from error


def _networks(header: dict, arrays: Arrays) -> tuple[Network, ...]:
    shapes = [Architecture(tuple(sizes), header["activation"], header["output"]) for sizes in header["sizes"]]
    if not all(len(s.sizes) > 1 and all(type(n) is int and n >= 0 for n in s.sizes) for s in shapes):
        raise ValueError("each network's sizes must be two or more whole numbers")
    if len({(shape.sizes[0], shape.sizes[-1]) for shape in shapes}) != 1:
        raise ValueError("there must be one or more networks, all with the same inputs and outputs")
    counts = [shape.n_weights for shape in shapes]
    flat = _array(arrays, "weights", sum(counts)), _array(arrays, "active", sum(counts), dtype=np.bool_)
    return tuple(map(Network, shapes, *(np.split(each, np.cumsum(counts)) for each in flat)))


def _coding(header: dict, side: str, width: int) -> Coding:
    names, columns = header[f"{side}_names"], header[f"{side}_levels"]
    if names is not None and len(names) != len(columns):
        raise ValueError(f"{side}_names must hold {len(columns)} names")
    levels = tuple(None if each is None else tuple(each) for each in columns)
    is_vector = side == "target" and bool(header["target_is_vector"])
    switches = tuple(header.get(f"{side}_switches", ()))
    if not all(type(at) is int and 0 <= at < len(levels) and levels[at] is None for at in switches):
        raise ValueError(f"{side}_switches must list columns of numbers")
    coding = Coding(None if names is None else tuple(map(str, names)), levels, is_vector, switches)
    are_labels = all(isinstance(level, str | int | float) for each in levels for level in each or ())
    if not (levels and are_labels and len(coding.sources) == width):
        raise ValueError(f"{side}_levels must be labels that give the network {width} columns")
    return coding


def _scaling(arrays: Arrays, side: str, logged: np.ndarray, floor: np.ndarray) -> Scaling:
    centre, spread = (_array(arrays, f"{side}_{part}", len(logged)) for part in ("centre", "spread"))
    scaling = Scaling(centre, spread, tuple((at, float(floor[at])) for at in np.flatnonzero(logged).tolist()))
    if not (scaling.spread > 0).all():
        raise ValueError(f"{side}_spread must be positive")
    return scaling


def _array(arrays: Arrays, name: str, *shape: int, dtype: type = np.float64) -> np.ndarray:
    found = arrays[name]
    if found.shape != shape or found.dtype != dtype or not np.isfinite(found).all():
        raise ValueError(
            f"{name} must hold {' by '.join(map(str, shape))} finite values of type {np.dtype(dtype)}"
        )
    return found

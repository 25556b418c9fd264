"""How far the C export in float32 strays from `predict`, found by doing its arithmetic in NumPy."""

import numpy as np

from evojax_nn.data.scaling import floored_log
from evojax_nn.model.export.record import Layer, Record

N_ROWS = 8192
# Other rows, maths libraries and compilers round differently, so the file states this multiple as well.
MARGIN = 2
# Beyond this share of an output's variation, the export would be another model.
MAX_SHARE = 0.01
_ALL_CORNERS_UP_TO = 10
_NEAR = 0.01


def largest_deviations(record: Record) -> np.ndarray:
    """For each output, over the training range. It includes rounding the inputs to float32."""
    schema, advice = record.schema, "Export it in float64, or shift and rescale the columns and train again."
    if schema.input_range is None:
        raise ValueError("A float32 export is checked over the training range, which format 1 files lack.")
    rows = _sample(record, *schema.input_range)
    expected = record.predict_rows(rows)
    with np.errstate(all="ignore"):
        deviations = np.abs(_predictions(record, rows.astype(np.float32)) - expected).max(axis=0)
        constants = np.concatenate([*schema.input_range, *record.scaling.values()]).astype(np.float32)
        for column, codes in record.codes.items():
            if len(set(rounded := np.array(codes, np.float32))) < len(codes) or np.isinf(rounded).any():
                name = schema.input_names[column]
                raise ValueError(f"float32 cannot tell the categories of {name!r} apart. {advice}")
    if not (np.isfinite(deviations).all() and np.isfinite(constants).all()):
        raise ValueError(f"This model's numbers are too large or too small for float32. {advice}")
    # A model that is nearly constant is judged by how much its targets varied.
    variation = np.maximum(np.ptp(expected, axis=0), schema.target_scaling.slopes(expected).min(axis=0))
    if (shares := deviations / variation).max() > MAX_SHARE:
        raise ValueError(
            f"In float32, {record.output_names[shares.argmax()]!r} would be off by up to "
            f"{deviations[shares.argmax()]:.2g}, which is over {MAX_SHARE:.0%} of its variation. {advice}"
        )
    return deviations


def _sample(record: Record, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Rows by the networks' inputs. In every other row, a logged input is spread over its logarithm."""
    coding = record.schema.input_coding
    unit = _unit_sample(len(coding.levels))[:, coding.sources]
    rows = (1 - unit) * low + unit * high
    for index, floor in record.floors.items():
        rows[::2, index] = floor ** (1 - unit[::2, index]) * high[index] ** unit[::2, index]
    for column, codes in record.codes.items():
        own = coding.sources == column
        positions = np.minimum(unit[:, own] * len(codes), len(codes) - 1).astype(int)
        rows[:, own] = np.array(codes)[positions] == record.indicates[own]
    return rows


def _unit_sample(n_columns: int) -> np.ndarray:
    """A Latin hypercube, the corners, and rows close to them, since the values are often largest there."""
    rng, shape = np.random.default_rng(0), (N_ROWS // 4, n_columns)
    strata = rng.permuted(np.tile(np.arange(N_ROWS // 2), (n_columns, 1)), axis=1).T
    if n_columns <= _ALL_CORNERS_UP_TO:
        corners = np.arange(shape[0])[:, None] >> np.arange(n_columns) & 1
    else:
        corners = rng.integers(2, size=shape)
    hypercube = (strata + rng.random(strata.shape)) / len(strata)
    return np.vstack([hypercube, corners, np.abs(corners - _NEAR * rng.random(shape))])


def _predictions(record: Record, rows: np.ndarray) -> np.ndarray:
    """Each operation is that of the C file, in its order."""
    arrays = {label: values.astype(rows.dtype) for label, values in record.scaling.items()}
    for index, floor in record.floors.items():
        rows[:, index] = floored_log(rows[:, index], floor)
    inputs, total = ((rows - arrays["input_centre"]) / arrays["input_spread"]).T.copy(), 0
    for layers in record.layers:
        values = inputs
        for layer in layers:
            values = _layer(layer, values)
        if record.schema.classes is None:
            values = values.T * arrays["target_spread"] + arrays["target_centre"]
            values[:, record.logged_targets] = np.exp(values[:, record.logged_targets])
        else:
            values = _probabilities(values).T
        total += values
    return np.asarray(total) / len(record.layers)


def _layer(layer: Layer, inputs: np.ndarray) -> np.ndarray:
    """A matrix product would add in another order, and more accurately."""
    *weights, biases = layer.matrix.astype(inputs.dtype).T[:, :, None]
    sums = sum(column * values for column, values in zip(weights, inputs, strict=True)) + biases
    if layer.activation == "logistic":
        return 0.5 + 0.5 * np.tanh(0.5 * sums)
    return np.tanh(sums) if layer.activation == "tanh" else sums


def _probabilities(logits: np.ndarray) -> np.ndarray:
    if len(logits) == 1:
        return 1 / (1 + np.exp(np.vstack([logits, -logits])))
    odds = np.exp(logits - logits.max(axis=0))
    return odds / odds.sum(axis=0)

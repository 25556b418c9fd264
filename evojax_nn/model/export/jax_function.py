"""A model as a pure JAX function."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from evojax_nn.data.scaling import floored_log
from evojax_nn.model.export.record import Record
from evojax_nn.network.device import DEVICE
from evojax_nn.network.probability import log_probabilities


def function_of(record: Record) -> Callable[[Any], jax.Array]:
    schema, n_inputs = record.schema, len(record.schema.input_names)

    def predict(x: Any) -> jax.Array:
        x = _as_floats(x)
        if x.shape[-1:] != (n_inputs,):
            raise ValueError(f"The last axis of x must hold the {n_inputs} inputs. Its shape is {x.shape}.")
        rows = x.reshape(-1, n_inputs)
        scaled = jnp.asarray(_scaled(record, rows)).T
        outputs = [
            DEVICE.forward(network.architecture, jnp.asarray(network.weights, scaled.dtype), scaled)[-1]
            for network in record.networks
        ]
        if schema.classes is not None:
            mean = jnp.stack([jnp.exp(log_probabilities(each)) for each in outputs]).mean(axis=0).T
        else:
            mean = jnp.stack([_targets(record, each.T) for each in outputs]).mean(axis=0)
        # Compiled code cannot raise. A factor, unlike `where`, spoils the row's gradient too.
        for column, codes in record.codes.items():
            matches = (rows[:, column, None] == np.array([codes], rows.dtype)).sum(axis=1, keepdims=True)
            mean *= jnp.where(matches == 1, 1.0, jnp.nan)  # In float32, long part numbers may match twice.
        is_vector = schema.classes is None and schema.target_coding.is_vector
        return mean.reshape(x.shape[:-1] + (() if is_vector else mean.shape[1:]))

    return predict


def _targets(record: Record, outputs: jax.Array) -> jax.Array:
    scaling = record.schema.target_scaling
    values = outputs * scaling.spread.astype(outputs.dtype)[None] + scaling.centre.astype(outputs.dtype)[None]
    for column in record.logged_targets:
        values = values.at[:, column].set(jnp.exp(values[:, column]))
    return values


def _as_floats(x: Any) -> Any:
    """What is still on the host stays there, in float64, until it is scaled."""
    if not any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(x)):
        return np.asarray(x, np.float64)
    x = jnp.asarray(x)
    return x if x.dtype in (np.float32, np.float64) else x.astype(float)


def _scaled(record: Record, rows: Any) -> Any:
    xp, scaling = rows.__array_namespace__(), record.schema.input_scaling
    if record.categories:
        rows, codes = rows[:, record.schema.input_coding.sources], record.indicates.astype(rows.dtype)[None]
        rows = xp.where(np.isnan(codes), rows, (rows == codes).astype(rows.dtype))
    # An unused input may have a scale that float32 cannot hold, and a weight of 0 would not remove its NaN.
    is_used = record.uses_input[None]
    if floors := {index: floor for index, floor in record.floors.items() if is_used[0, index]}:
        columns = (
            floored_log(x, floors[at]) if at in floors else x for at, x in enumerate(xp.unstack(rows, axis=1))
        )
        rows = xp.stack(list(columns), axis=1)
    centre, spread = np.where(is_used, scaling.centre, 0), np.where(is_used, scaling.spread, np.inf)
    # The centre's rounding error is put right after the division. Before it, XLA would merge the two.
    rounded = centre.astype(rows.dtype)
    return (rows - rounded) / spread.astype(rows.dtype) + ((rounded - centre) / spread).astype(rows.dtype)

"""Which columns to take logarithms of. Physical laws are mostly products, which logarithms turn into sums."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from evojax_nn.data.coding import listed
from evojax_nn.data.dataset import Dataset
from evojax_nn.data.scaling import Columns, Scaling
from evojax_nn.fitting.gaussian_process import GaussianProcess
from evojax_nn.fitting.kernel import Kernel

# A logarithm must raise the evidence by this many nats, or the plainer model stays.
MARGIN = 10.0
# A target's logarithm makes its large values count less. If it spans a decade, that may raise its squared
# error by the first factor. Otherwise it must lower it to the second.
MOST_HARM, LEAST_GAIN = 1.5, 0.9
# If a target's low values have this many times the relative error of its high ones, its noise is additive,
# and only a logarithm that cuts the squared error to that share is worth having.
ADDITIVE, CLEAR_GAIN = 3.0, 0.25


def named_logarithms(log: Any, data: Dataset) -> np.ndarray | None:
    """For each of the network's inputs and then each target, whether `log` names it. "auto" gives None."""
    if isinstance(log, str) and log == "auto":
        return None
    if not (log is False or isinstance(log, Iterable)):
        raise ValueError(f"log must be 'auto', False or a list of columns, not {log!r}.")
    inputs, targets = data.inputs.coding, data.targets.coding
    names = [*map(inputs.name, inputs.sources), *(targets.target_names[at] for at in targets.sources)]
    possible, logged = np.concatenate(possible_logarithms(data)), np.zeros(len(names), bool)
    for column in [log] if isinstance(log, str) else log or ():
        name = (
            inputs.name(int(column))
            if isinstance(column, int | np.integer) and 0 <= column < len(inputs.levels)
            else column
        )
        if name not in names:
            raise ValueError(f"log names {column!r}, which is none of {listed(list(dict.fromkeys(names)))}.")
        if not possible[is_named := np.equal(names, name)].all():
            raise ValueError(f"log names {column!r}, but only a column of positive numbers has a logarithm.")
        logged |= is_named
    return logged


def standardised(data: Dataset, logged: np.ndarray, kernel: Kernel) -> GaussianProcess:
    """The table as the networks will see it, under a Gaussian process."""
    inputs, targets = (
        Scaling.standard(Columns(table.values), data.weights, own).apply(table.values).T
        for table, own in zip(
            (data.inputs, data.targets), np.split(logged, [data.inputs.n_columns]), strict=True
        )
    )
    return GaussianProcess(kernel, inputs, targets, data.weights)


def choose_logarithms(
    data: Dataset, sample: Dataset, kernel: Kernel, of_targets: bool
) -> tuple[np.ndarray, Kernel]:
    """The logarithms under which a `sample` of the table has the most evidence, and their kernel.

    All inputs and all targets are tried together, and then each column is switched alone.
    """
    inputs, targets = (
        own & _has_a_curve(table.values)
        for own, table in zip(possible_logarithms(data), (sample.inputs, sample.targets), strict=True)
    )
    inputs, targets, n_inputs = inputs & (kernel.frequencies > 0), targets & of_targets, len(inputs)
    trials = {}
    for with_inputs, with_targets in product({False, bool(inputs.any())}, {False, bool(targets.any())}):
        logged = np.concatenate([inputs & with_inputs, targets & with_targets])
        process = standardised(sample, logged, kernel).tuned()
        cost = _cost(sample, logged, process) + MARGIN * (int(with_inputs) + int(with_targets))
        trials[with_inputs, with_targets] = cost, logged, process

    plain = min((trial for key, trial in trials.items() if not key[1]), key=lambda trial: trial[0])
    values = sample.targets.values
    without = _errors(sample, *plain[1:])
    most = np.where(values.max(axis=0) > 10 * values.min(axis=0), MOST_HARM, LEAST_GAIN)

    def suits(logged: np.ndarray, process: GaussianProcess) -> np.ndarray:
        """For each target, whether it has a logarithm that does no harm."""
        by_size = np.take_along_axis(np.abs(process.left_out()[0]), values.argsort(axis=0), axis=0)
        low, _, high = (np.median(third, axis=0) for third in np.array_split(by_size, 3))
        limit = np.where(low > ADDITIVE * high, CLEAR_GAIN, most)
        return logged[n_inputs:] & (_errors(sample, logged, process) <= limit * without)

    allowed = [trial for trial in trials.values() if suits(*trial[1:]).any()]
    _, logged, process = min([plain, *allowed], key=lambda trial: trial[0])
    for column in np.flatnonzero(np.concatenate([inputs, targets])):
        other = logged ^ (np.arange(len(logged)) == column)
        trial, output = replace(standardised(sample, other, kernel), kernel=process.kernel), column - n_inputs
        is_better = _cost(sample, other, trial) + MARGIN < _cost(sample, logged, process)
        if output >= 0 and not suits(*((other, trial) if other[column] else (logged, process)))[output]:
            is_better = logged[column]
        if is_better:
            logged, process = other, trial
    return logged, process.kernel


def possible_logarithms(data: Dataset) -> list[np.ndarray]:
    """For the inputs and for the targets, which columns hold positive numbers."""
    return [
        (table.values.min(axis=0) > 0)
        & np.array([levels is None for levels in table.coding.levels])[table.coding.sources]
        for table in (data.inputs, data.targets)
    ]


def _has_a_curve(values: np.ndarray) -> np.ndarray:
    """On two values, or over a tiny share of its size, a logarithm is only a change of units."""
    low, high = values.min(axis=0), values.max(axis=0)
    return (high > 1.001 * low) & ((low < values) & (values < high)).any(axis=0)


def _slopes(data: Dataset, logged: np.ndarray) -> tuple[Scaling, np.ndarray]:
    scaling = Scaling.standard(Columns(data.targets.values), data.weights, logged[data.inputs.n_columns :])
    return scaling.without_floors(), scaling.slopes(data.targets.values)


def _cost(data: Dataset, logged: np.ndarray, process: GaussianProcess) -> float:
    """Minus the log evidence of the targets in the user's units, so with the Jacobian of their transform."""
    return float(process.costs.sum() + np.log(_slopes(data, logged)[1]).sum())


def _errors(data: Dataset, logged: np.ndarray, process: GaussianProcess) -> np.ndarray:
    """Each target's leave-one-out squared error, in the user's units."""
    predictions = _slopes(data, logged)[0].undo((process.targets - process.left_out()[0]).T)
    with np.errstate(over="ignore"):  # The exponential of a wild prediction has an infinite error.
        return data.weights @ np.square(predictions - data.targets.values)

"""The Gaussian process that experiments are planned with. It starts from the one that `fit` prepares."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from evojax_nn.data.dataset import Dataset
from evojax_nn.data.scaling import Columns, Scaling
from evojax_nn.decide.goal import Goal
from evojax_nn.decide.space import Space
from evojax_nn.fitting.gaussian_process import GaussianProcess
from evojax_nn.fitting.kernel import Kernel
from evojax_nn.fitting.preparation import FEWEST_KERNEL_ROWS, Prepared

MOST_ROWS, TUNING_ROWS = 1000, 256
# Results count as exact, unless noise raises the evidence by this many nats.
EXACT, NOISE_MARGIN = 1e-8, 3.0
# A row within this share of every range is close enough to show that a result is a mistake.
WITNESS = 0.05


class Surrogate(NamedTuple):
    """The process works in standardised units, and so does `goal`. `known` are the rows within the bounds."""

    process: GaussianProcess
    input_scaling: Scaling
    goal: Goal | None
    known: np.ndarray


def surrogate_of(
    given: Dataset, prepared: Prepared, space: Space, goal: Goal | None, rng: np.random.Generator
) -> Surrogate:
    data = _with_best_row(given, prepared, space, goal) if goal else prepared.data
    input_scaling, target_scaling = (
        Scaling.standard(Columns(table.values), data.weights, logged)
        for table, logged in zip(
            (data.inputs, data.targets), np.split(prepared.logged, [data.inputs.n_columns]), strict=True
        )
    )
    inputs, targets = input_scaling.apply(data.inputs.values).T, target_scaling.apply(data.targets.values).T
    goal, kept = goal and goal.scaled(target_scaling), rng.permutation(len(data))
    if goal:  # Of a large table, the best rows must be among those that are kept.
        best, others = np.split(np.argsort(goal.losses(targets)), [MOST_ROWS // 2])
        kept = np.append(best, rng.permutation(others))
    assert prepared.kernel is not None
    process = GaussianProcess(prepared.kernel, inputs, targets, data.weights)
    process = process.take(rng.permutation(kept[:MOST_ROWS]))
    allowed = input_scaling.apply(space.rows(space.values(space.sample(TUNING_ROWS, rng)))).T
    kernel = _for_untried_inputs(_exact_if_likely(process.take(slice(TUNING_ROWS))), inputs, allowed)
    return Surrogate(
        replace(process, kernel=kernel), input_scaling, goal, inputs[space.holds(data.inputs.values)]
    )


def _with_best_row(given: Dataset, prepared: Prepared, space: Space, goal: Goal) -> Dataset:
    """A narrow optimum looks like an outlier. So the best row stays until one beside it tells otherwise."""
    best, trusted = goal.losses(given.targets.values).argmin(), prepared.data
    if prepared.logged[-1] and given.targets.values[best, 0] <= 0:  # A mark for a failed run, such as -9999.
        return trusted
    if best in trusted.rows or not space.holds(given.inputs.values[[best]])[0]:
        return trusted
    places = space.places(given.inputs.values)
    if np.abs(places[trusted.rows] - places[best]).max(axis=1).min() < WITNESS:
        return trusted
    return given.take(np.append(trusted.rows, best))


def _exact_if_likely(process: GaussianProcess) -> Kernel:
    """On few rows, a search that starts with noise explains away the detail in which an optimum lies."""
    frequencies = process.kernel.frequencies
    if len(process.inputs) < FEWEST_KERNEL_ROWS or not frequencies.any() or not process.targets.any():
        return process.kernel
    starts = Kernel(frequencies, EXACT, is_smooth=True), Kernel(frequencies / 2, EXACT, is_smooth=False)
    exact = min((replace(process, kernel=each).tuned() for each in starts), key=lambda own: own.costs.sum())
    return exact.kernel if exact.costs.sum() < process.costs.sum() + NOISE_MARGIN else process.kernel


def _for_untried_inputs(kernel: Kernel, inputs: np.ndarray, allowed: np.ndarray) -> Kernel:
    """An input that has been constant so far may matter, if the bounds now let it vary."""
    spreads, typical = allowed.std(axis=0), Kernel.typical(np.ones(inputs.shape[1], bool)).frequencies
    is_untried = ~Columns(inputs).varies & Columns(allowed).varies
    return replace(
        kernel, frequencies=np.divide(typical, spreads, kernel.frequencies.copy(), where=is_untried)
    )

"""`train`: one network, through a chain of methods."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from evojax_nn.core import fingerprint
from evojax_nn.core.archive import PathLike
from evojax_nn.core.method import Method
from evojax_nn.core.objective import Candidate
from evojax_nn.core.settings import Number
from evojax_nn.data.dataset import Dataset
from evojax_nn.data.splits import hold_out
from evojax_nn.engine.controls import Controls
from evojax_nn.engine.execute import execute
from evojax_nn.engine.spec import RunSpec
from evojax_nn.model import Model
from evojax_nn.network.architecture import Architecture
from evojax_nn.network.custom_loss import LossFunction
from evojax_nn.problem.build import build_problem
from evojax_nn.problem.default_stages import default_stages
from evojax_nn.problem.options import (
    SEED,
    Options,
    as_architecture,
    as_hidden,
    as_stages,
    check_positions,
    checked_data,
)
from evojax_nn.problem.run import Outcomes, Run

_SHARE = Number(1e-9, 1 - 1e-9, "a share of the rows between 0 and 1, or a pair (X, y)")


def train(
    X: Any,
    y: Any,
    *,
    hidden: int | Sequence[int] | None = None,
    stages: Sequence[Method] | Method | None = None,
    seed: int = 0,
    task: str | None = None,
    activation: str | None = None,
    output: str | None = None,
    init: str | float = "nguyen-widrow",
    start: Model | None = None,
    loss: LossFunction | None = None,
    residuals: LossFunction | None = None,
    tolerance: Any = None,
    validation: Any = None,
    sample_weight: Any = None,
    scale: bool = True,
    dtype: Any = "float32",
    progress: bool | None = None,
    max_seconds: float | None = None,
    checkpoint: PathLike | None = None,
) -> Run:
    """Train one network with a chain of methods. Each stage starts from the best network of the one before.

    Args:
        X: The inputs in any units, with a row for each sample: an array, a list or a data frame.
        y: The targets: one or several columns of numbers, or one column of class labels.
        hidden: The number of nodes in the hidden layer, or in each of several layers, such as `(12, 8)`.
        stages: The methods, in order. By default `BGA()` chooses the structure, unless there is a
            `start`, and then `LM(decay="evidence")` trains it. With a `tolerance`, or on a complete truth
            table, LM has no decay. With a custom `loss`, CG takes LM's place, or RGA if it has no gradient.
        seed: Sets all random draws. On one machine, the same seed gives the same model, bit for bit.
        task: "regression" or "classification". By default text, booleans and categoricals are classes.
            Numbers, even when they are written as text, are classes only with "classification".
        activation: The activation function of the hidden nodes: "tanh", the default, or "logistic".
        output: The activation function of the output nodes: "linear", the default, or "logistic", which maps
            the target's range to the interval from 0.1 to 0.9.
        init: "nguyen-widrow", or a number w for initial weights drawn uniformly between -w and w.
        start: A model of one network to train further, in place of `hidden`. Its architecture and scaling are
            kept, and only BGA and Memetic change which weights are pruned. The new model has no intervals.
        loss: A `jax.numpy` function of (predictions, targets) in the user's units, each shaped as `y`.
            It returns one number, or a value for each row or cell, of which the weighted mean is taken.
        residuals: In place of `loss`, a function of the same arguments that returns an error for each cell,
            such as a relative error. The loss is their mean square, and LM and Memetic can minimise it.
        tolerance: The training error that is good enough, for all outputs or for each. Most methods stop when
            they reach it. BGA and Memetic go on to look for the smallest network that meets it.
        validation: A share of the rows to hold out, or a pair `(X, y)`. Each stage then keeps the network
            that is best on those rows, and stops when that has not changed for its `patience`.
        sample_weight: A weight for each row. A weight of 0 drops the row, and a weight of 2 counts it twice.
            The overall scale has no effect.
        scale: Whether the model standardises each input and target. It does so in float64.
        dtype: The precision of training: "float32", or "float64", which a TPU lacks. No global JAX setting
            changes.
        progress: True always shows a progress bar, and False never does. By default a bar appears after
            2 seconds, in a terminal or a notebook.
        max_seconds: Stop after about this long, with the best model so far.
        checkpoint: A file to save the run to as it goes. If it exists, the same call resumes from it.

    Raises:
        ValueError: On bad input, before training starts.

    Examples:
        >>> import numpy as np, evojax_nn as enn
        >>> x = np.linspace(0, 3, 20)
        >>> run = enn.train(x, np.sin(x), hidden=3, stages=enn.LM())
        >>> run.model.predict(x).shape
        (20,)
    """
    controls = Controls.checked(progress, max_seconds, checkpoint)
    data, first = checked_data(X, y, task, sample_weight, None, start), None
    if start is None:
        architecture = as_architecture(data, hidden, activation or "tanh", output or "linear")
    else:
        architecture = _architecture_of(start, hidden, activation, output)
        check_positions(y, "y", data.targets.coding, tolerance=np.size(tolerance) > 1)
        first = Candidate(start.networks[0].weights, start.networks[0].active)
    seed = SEED.checked("seed", seed)
    options = Options.checked(dtype, scale, loss, tolerance, init, residuals)

    with jax.enable_x64(options.dtype == np.float64):
        problem = build_problem(*_split(data, validation, seed, controls), architecture, options, start)
        methods = as_stages(
            default_stages(problem, bool(start)) if stages is None else stages, problem.objective
        )

    controls.describe = lambda: problem.described(
        "train",
        () if stages is None else methods,
        hidden=architecture.hidden,
        seed=seed,
        start=first and fingerprint.of_arrays(*first),
    )
    spec = RunSpec(problem.objective, methods, np.array([seed], np.uint32), first)
    (results,) = execute([spec], controls, history=True, max_runs=1)
    return Outcomes.of(problem, architecture, results).run(0)


def _architecture_of(start: Model, hidden: Any, activation: str | None, output: str | None) -> Architecture:
    architecture = start.networks[0].architecture
    given = {
        "hidden": hidden if hidden is None else as_hidden(hidden),
        "activation": activation,
        "output": output,
    }
    for name, value in given.items():
        if value not in (None, own := getattr(architecture, name)):
            raise ValueError(f"{name} is {value!r}, but the start model has {own!r}. Leave {name} out.")
    return architecture


def _split(data: Dataset, validation: Any, seed: int, controls: Controls) -> tuple[Dataset, Dataset | None]:
    if validation is None:
        return data, None
    if isinstance(validation, tuple | list) and len(validation) == 2:
        return data, data.alike(*validation)
    return hold_out(data, _SHARE.checked("validation", validation), seed, controls.stored_clusters(data))

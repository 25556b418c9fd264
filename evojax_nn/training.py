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
from evojax_nn.problem.options import SEED, Options, as_architecture, as_hidden, as_stages, checked_data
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
    """Train one network. Each stage starts from the best individual of the one before.

    Args:
        X: Inputs, rows by columns, in any units: an array, a list or a data frame.
        y: Targets: one column or several.
        hidden: The nodes in the hidden layer, or in each of several, such as `(12, 8)`.
        stages: The methods, in order. By default `BGA()` chooses the structure, unless there is a
            `start`, and then `LM(decay="evidence")` trains it. For a custom loss, CG or RGA does.
        seed: Decides all randomness.
        task: "regression" or "classification". By default text, booleans and categoricals are classes, and
            numbers are not.
        activation: Of the hidden nodes: "tanh", the default, or "logistic".
        output: Of the output nodes: "linear", the default, or "logistic".
        init: "nguyen-widrow", or a number w for start weights drawn uniformly between -w and w.
        start: A model to go on from. Its architecture and scaling are kept. A refiner keeps its mask.
        loss: A `jax.numpy` function of (predictions, targets) in the user's units, each shaped as `y`.
            It returns one number, or a value for each row or cell, of which the weighted mean is taken.
        residuals: In place of `loss`, a function of the same arguments that returns an error for each cell,
            such as a relative error. The loss is their mean square, and LM and Memetic can minimise it.
        tolerance: The training error that is good enough, for all outputs or for each. It ends a refiner.
            A structure search goes on, and shrinks the network.
        validation: A share of the rows to hold out, or a pair `(X, y)`. Each stage then keeps the network
            that is best on those rows, and stops when that has not changed for its `patience`.
        sample_weight: A weight for each row. A weight of 2 is a repeated row.
        scale: Whether to standardise inputs and targets inside the model.
        dtype: What the device computes in: "float32" or "float64".
        progress: True for a progress bar, False for none. By default long runs show one, in a terminal or
            a notebook.
        max_seconds: Stop after about this long, with the best model so far.
        checkpoint: A file to save the run to as it goes. If it exists, the same call resumes from it.

    Raises:
        ValueError: On bad input, before training starts.
    """
    controls = Controls.checked(progress, max_seconds, checkpoint)
    data, first = checked_data(X, y, task, sample_weight, None, start), None
    if start is None:
        architecture = as_architecture(data, hidden, activation or "tanh", output or "linear")
    else:
        architecture = _architecture_of(start, hidden, activation, output)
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

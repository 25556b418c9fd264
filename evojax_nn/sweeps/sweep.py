"""`sweep`: many runs in a few compiled programs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from time import perf_counter
from typing import Any

import jax
import numpy as np

from evojax_nn.core.archive import PathLike
from evojax_nn.core.method import Method
from evojax_nn.core.settings import MAX_COUNT, Number, as_flag
from evojax_nn.data.dataset import Dataset
from evojax_nn.data.splits import k_fold
from evojax_nn.data.table import as_table, as_targets
from evojax_nn.engine.controls import Controls
from evojax_nn.network.custom_loss import LossFunction
from evojax_nn.problem.build import build_fold_problems, build_problem
from evojax_nn.problem.options import SEED, Options, as_architecture, as_stages
from evojax_nn.problem.problem import Problem
from evojax_nn.sweeps.grid import Setting, as_list, expand
from evojax_nn.sweeps.plan import Plan
from evojax_nn.sweeps.result import Sweep

_FOLDS = Number(2, MAX_COUNT, "None or a whole number of at least 2", whole=True, optional=True)


def sweep(
    X: Any,
    y: Any,
    *,
    hidden: int | Sequence[int] | None = None,
    stages: Sequence[Method] | Method | None = None,
    seeds: Iterable[int] = (0,),
    grid: Mapping[str, Iterable[Any]] | None = None,
    folds: int | None = None,
    groups: Any = None,
    history: bool = False,
    task: str | None = None,
    activation: str = "tanh",
    output: str = "linear",
    init: str | float = "nguyen-widrow",
    loss: LossFunction | None = None,
    tolerance: Any = None,
    sample_weight: Any = None,
    scale: bool = True,
    dtype: Any = "float32",
    progress: bool | None = None,
    max_seconds: float | None = None,
    checkpoint: PathLike | None = None,
) -> Sweep:
    """Train a network for every setting, seed and fold, on all devices and processes.

    The arguments that are not described here are those of `train`.

    Args:
        seeds: A run for each, such as `range(100)`.
        grid: Values to try, by key: "hidden", or a stage's numeric setting, such as "BGA.mutation_rate" or,
            by position, "1.steps". They replace what `hidden` and `stages` say.
        folds: Into how many folds to cross-validate. A fold's validation rows never reach its runs.
        groups: A label for each row. Rows with one label stay in one fold, as do rows with equal inputs.
        history: Whether to keep each run's history.
    """
    controls = Controls.checked(progress, max_seconds, checkpoint)
    data = Dataset.checked(as_table(X, "X"), as_targets(y, task), sample_weight, groups)
    options, history = Options.checked(dtype, scale, loss, tolerance, init), as_flag("history", history)
    seed_array = np.array([SEED.checked("Each seed", seed) for seed in as_list("seeds", seeds)], np.uint32)
    folds = _FOLDS.checked("folds", folds)
    if groups is not None and folds is None:
        raise ValueError("groups decides which rows share a fold. Pass folds too, such as folds=5.")

    with jax.enable_x64(options.dtype == np.float64):
        architecture = as_architecture(data, 1, activation, output)  # Each group of runs resizes it.
        whole = build_problem(data, None, architecture, options)
        methods = as_stages(stages, whole.objective)
        settings = expand({} if grid is None else grid, hidden, methods, len(seed_array) * (folds or 1))
        plan = Plan(
            settings,
            seed_array,
            build_fold_problems(k_fold(data, folds), architecture, options) if folds else [whole],
        )

    refit = partial(_refit, whole, seed_array, controls, history) if folds else None
    return Sweep(plan, plan.execute(controls, history), refit)


def _refit(whole: Problem, seeds: np.ndarray, controls: Controls, history: bool, setting: Setting) -> Sweep:
    """One setting on all rows. It may come long after the sweep, so its clock starts anew."""
    plan, controls = Plan([setting], seeds, [whole]), replace(controls, path=None, started=perf_counter())
    return Sweep(plan, plan.execute(controls, history, across_hosts=False), None)

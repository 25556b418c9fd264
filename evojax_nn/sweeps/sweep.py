"""`sweep`: many runs in a few compiled programs."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache, partial
from itertools import cycle
from typing import Any

import jax
import numpy as np

from evojax_nn.core import fingerprint
from evojax_nn.core.archive import PathLike
from evojax_nn.core.method import Method
from evojax_nn.core.settings import MAX_COUNT, Number, as_flag
from evojax_nn.data.dataset import Dataset
from evojax_nn.data.splits import k_fold
from evojax_nn.data.table import as_table, as_targets
from evojax_nn.engine.buckets import padded_width
from evojax_nn.engine.controls import Controls
from evojax_nn.engine.execute import execute
from evojax_nn.engine.results import Results
from evojax_nn.engine.spec import RunSpec
from evojax_nn.network.custom_loss import LossFunction
from evojax_nn.network.objective import NetworkObjective
from evojax_nn.network.structure import first_nodes
from evojax_nn.problem.build import build_fold_problems, build_problem
from evojax_nn.problem.default_stages import default_stages
from evojax_nn.problem.options import SEED, Options, as_architecture, as_methods, as_stages
from evojax_nn.problem.problem import Problem
from evojax_nn.problem.run import Outcomes
from evojax_nn.sweeps.grid import Setting, as_list, expand
from evojax_nn.sweeps.record import SweepRecord
from evojax_nn.sweeps.result import Sweep
from evojax_nn.sweeps.selection import bic

MAX_STORED_WEIGHTS = 2_000_000_000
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
    residuals: LossFunction | None = None,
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
        seeds: The seeds from which each setting is trained, such as `range(100)`.
        grid: The values to try, by key. A key is "hidden", "activation", "stages", or a stage's numeric
            setting, such as "BGA.mutation_rate" or, by position, "1.steps". The values replace the argument
            of the same name.
        folds: The number of cross-validation folds. A run never sees the validation rows of its fold.
        groups: A label for each row. Rows with the same label stay in one fold. Without groups, replicates
            stay in one fold, and each fold of a time series is a block of consecutive rows.
        history: Whether to keep each run's history.

    Examples:
        >>> import numpy as np, evojax_nn as enn
        >>> x = np.linspace(0, 3, 20)
        >>> runs = enn.sweep(x, np.sin(x), stages=enn.LM(), seeds=range(3), grid={"hidden": [2, 4]})
        >>> len(runs)
        6
    """
    controls = Controls.checked(progress, max_seconds, checkpoint)
    data = Dataset.checked(as_table(X, "X"), as_targets(y, task), sample_weight, groups)
    options, history = (
        Options.checked(dtype, scale, loss, tolerance, init, residuals),
        as_flag("history", history),
    )
    seed_array = np.array([SEED.checked("Each seed", seed) for seed in as_list("seeds", seeds)], np.uint32)
    folds = _FOLDS.checked("folds", folds)
    if groups is not None and folds is None:
        raise ValueError("groups decides which rows share a fold. Pass folds too, such as folds=5.")

    with jax.enable_x64(options.dtype == np.float64):
        architecture = as_architecture(data, 1, activation, output)  # Each setting resizes it.
        whole = build_problem(data, None, architecture, options)
        splits = k_fold(data, folds, controls.stored_clusters(data)) if folds else None
        problems = build_fold_problems(splits, architecture, options) if splits else [whole]
        methods = as_methods(default_stages(whole) if stages is None else stages)
        default = {"hidden": hidden, "activation": activation, "stages": methods}
        settings = expand({} if grid is None else grid, default, len(seed_array) * len(problems))
        specs = _specs(settings, seed_array, problems)

    controls.describe = lambda: problems[0].described(
        "sweep",
        () if stages is None else settings[0].methods,
        folds=len(problems),
        split=fingerprint.of_arrays(whole.data.weights, *(problem.data.rows for problem in problems)),
        grid=fingerprint.of_arrays(str([setting.values for setting in settings]).encode()),
        seeds=fingerprint.of_arrays(seed_array),
        history=history,
    )
    results = execute(specs, controls, history=history, across_processes=True)
    refit = partial(_refit, whole, settings, seed_array, controls.progress, controls.max_seconds, history)
    return Sweep(_recorded(settings, problems, specs, results), refit if folds else None)


def _specs(settings: Sequence[Setting], seeds: np.ndarray, problems: Sequence[Problem]) -> list[RunSpec]:
    """A spec for each setting and fold. Layers are padded, so that nearby sizes share their programs."""
    first, specs, n_stored = problems[0], [], 0
    length = max(len(problem.data) for problem in problems)

    @cache
    def objectives(hidden: tuple[int, ...], activation: str) -> list[NetworkObjective]:
        widths = list(map(padded_width, hidden))
        padded = as_architecture(first.data, widths, activation, first.objective.architecture.output)
        return [problem.objective_for(padded, first_nodes(padded, hidden)) for problem in problems]

    for setting in settings:
        own = objectives(setting.hidden, setting.activation)
        methods = as_stages(setting.methods, own[0])
        specs += [RunSpec(objective, methods, seeds, padded_rows=length) for objective in own]
        if (n_stored := n_stored + len(seeds) * len(own) * own[0].allowed.size) > MAX_STORED_WEIGHTS:
            raise ValueError(
                f"A sweep keeps every run's model, up to {MAX_STORED_WEIGHTS:,} weights in all, and this one "
                "has more. Split it."
            )
    return specs


def _recorded(
    settings: Sequence[Setting],
    problems: Sequence[Problem],
    specs: Sequence[RunSpec],
    results: Sequence[Results],
) -> SweepRecord:
    outcomes = [
        Outcomes.of(problem, spec.objective.architecture, own)
        for problem, spec, own in zip(cycle(problems), specs, results, strict=False)
    ]
    errors = np.array([each.errors for each in outcomes])
    n_weights = np.array([each.active.sum(axis=1) for each in results])
    n_rows = np.resize([len(problem.data) for problem in problems], len(specs))
    return SweepRecord(
        settings=[setting.values for setting in settings],
        seeds=specs[0].seeds,
        outcomes=outcomes,
        bics=bic(errors, n_weights, n_rows[:, None], problems[0]),
        n_values=problems[0].data.targets.values.size,
        tolerance=problems[0].tolerance,
    )


def _refit(
    whole: Problem,
    settings: Sequence[Setting],
    seeds: np.ndarray,
    progress: bool | None,
    max_seconds: float,
    history: bool,
    index: int,
) -> SweepRecord:
    """One setting's runs on all rows. They may come long after the sweep, so the clock starts anew."""
    specs = _specs([settings[index]], seeds, [whole])
    results = execute(specs, Controls(progress, max_seconds), history=history)
    return _recorded([settings[index]], [whole], specs, results)

"""`grow`: the network finds its own size."""

from dataclasses import replace
from typing import Any

import numpy as np

from evojax_nn.core.archive import PathLike
from evojax_nn.core.settings import Number, as_flag
from evojax_nn.data.dataset import Dataset
from evojax_nn.data.table import as_table, as_targets
from evojax_nn.engine.controls import Controls
from evojax_nn.engine.results import Results
from evojax_nn.growth.new_node import PROGRAMS
from evojax_nn.growth.patterns import Patterns
from evojax_nn.growth.refiner import Refiner
from evojax_nn.growth.search import Growth
from evojax_nn.methods.levenberg_marquardt import MAX_WEIGHTS
from evojax_nn.problem.build import build_problem
from evojax_nn.problem.options import SEED, Options, as_architecture
from evojax_nn.problem.run import Outcomes, Run

_COUNT = Number(1, 4096, "a whole number from 1 to 4,096", whole=True)


def grow(
    X: Any,
    y: Any,
    *,
    tolerance: Any,
    seed: int = 0,
    node_init: str = "qp",
    max_hidden: int = 32,
    plain: bool = False,
    population: int = 8,
    activation: str = "tanh",
    output: str = "linear",
    init: str | float = "nguyen-widrow",
    sample_weight: Any = None,
    scale: bool = True,
    dtype: Any = "float32",
    progress: bool | None = None,
    max_seconds: float | None = None,
    checkpoint: PathLike | None = None,
) -> Run:
    """Grow one hidden layer until the training error meets `tolerance`.

    The arguments that are not described here are those of `train`.

    Args:
        tolerance: The mean squared error to reach, in the user's units, for all outputs or for each.
        node_init: How a new node's weights are set: by a quadratic program ("qp"), a linear program ("lp"),
            or at "random".
        max_hidden: The largest number of nodes. At this size the network is trained on all rows, and if it
            still misses the tolerance, the status is `MAX_HIDDEN`.
        plain: True runs Yoon's algorithm as published, with one attempt at a time and no pruning.
        population: How many networks are trained at once to escape a local minimum, to add a node or to drop
            one. It has no effect if `plain` is True.

    Examples:
        >>> import numpy as np, evojax_nn as enn
        >>> x = np.linspace(0, 3, 20)
        >>> enn.grow(x, np.sin(x), tolerance=0.01).loss < 0.02
        True
    """
    controls = Controls.checked(progress, max_seconds, checkpoint)
    data = Dataset.checked(as_table(X, "X"), as_targets(y, "regression"), sample_weight)
    if tolerance is None:
        raise ValueError("tolerance must be the mean squared error to reach, not None.")
    if node_init not in (choices := (*PROGRAMS, "random")):
        raise ValueError(f"node_init must be one of {choices}, not {node_init!r}.")
    seed, max_hidden = SEED.checked("seed", seed), _COUNT.checked("max_hidden", max_hidden)
    population = 1 if as_flag("plain", plain) else _COUNT.checked("population", population)
    options = Options.checked(dtype, scale, None, tolerance, init)
    problem = build_problem(data, None, as_architecture(data, 1, activation, output), options)
    refiner = Refiner(problem, Patterns.of(problem), population)
    if (size := refiner.objective(max_hidden, 1)[0].allowed.size) > MAX_WEIGHTS:
        raise ValueError(
            f"LM is limited to {MAX_WEIGHTS:,} weights, and growth could reach {size:,}. Lower max_hidden."
        )

    controls.describe = lambda: problem.described(
        "grow", seed=seed, node_init=node_init, max_hidden=max_hidden, plain=plain, population=population
    )
    saved, growth = controls.checkpoint, Growth(refiner, seed, node_init, max_hidden, plain)
    if saved and "growth" in saved.sections:
        with saved.reading():
            growth.restore(saved.sections["growth"])
    controls.supervise(growth.rounds(), growth.progress, lambda: {"growth": growth.to_arrays()})

    architecture = growth.net.architecture
    results = Results.blank(1, architecture.n_weights, np.dtype(float))
    results.active[0] = active = problem.objective_for(architecture).allowed
    results.weights[0], results.steps[0], results.status[0] = (
        growth.net.weights * active,
        growth.steps,
        growth.status,
    )
    run = Outcomes.of(problem, architecture, results).run(0)
    return replace(run, _history=growth.history().view(np.recarray))

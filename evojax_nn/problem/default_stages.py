"""The methods that `train` and `sweep` use unless the user names others."""

import numpy as np

from evojax_nn.core.method import Method
from evojax_nn.data.dataset import Dataset
from evojax_nn.methods import BGA, CG, LM, RGA
from evojax_nn.problem.problem import Problem


def default_stages(problem: Problem, has_start: bool = False) -> list[Method]:
    """BGA chooses the structure, unless a start already has one, and the strongest refiner follows."""
    refiner: Method
    if not problem.objective.has_curvature:
        refiner = CG() if problem.objective.is_differentiable else RGA()
    elif problem.tolerance is None and not _is_truth_table(problem.data):
        refiner = LM(decay="evidence")
    else:  # The user wants a close fit, which a decay could prevent.
        refiner = LM()
    return [refiner] if has_start else [BGA(), refiner]


def _is_truth_table(data: Dataset) -> bool:
    """Such a table, like XOR, lists every case once. There are no new rows, so nothing can be overfitted."""
    inputs = data.inputs.values
    if len(data) != 2 ** inputs.shape[1]:
        return False
    columns = [*inputs.T, *data.targets.values.T]
    return all(len(np.unique(column)) <= 2 for column in columns) and len(np.unique(inputs, axis=0)) == len(
        data
    )

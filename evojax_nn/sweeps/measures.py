"""The float64 results of many runs at once. A model for each would cost more than a tiny run's training."""

from typing import NamedTuple

import numpy as np

from evojax_nn.core.status import Status
from evojax_nn.data.dataset import Dataset
from evojax_nn.engine.ledger import Ledger
from evojax_nn.model.blocks import CACHED_VALUES
from evojax_nn.model.model import as_predictions
from evojax_nn.network.host import HOST
from evojax_nn.problem.problem import Problem


class Measures(NamedTuple):
    """A row a run. `hidden` has a column a layer, and -1 past a run's last."""

    errors: np.ndarray
    validation_errors: np.ndarray
    steps: np.ndarray
    status: np.ndarray
    hidden: np.ndarray
    n_weights: np.ndarray

    @classmethod
    def unstarted(cls, n_runs: int, n_parts: int, n_layers: int) -> "Measures":
        return cls(
            errors=np.full((n_runs, n_parts), np.nan),
            validation_errors=np.full((n_runs, n_parts), np.nan),
            steps=np.zeros(n_runs, np.int64),
            status=np.full(n_runs, Status.NOT_STARTED.value),
            hidden=np.full((n_runs, n_layers), -1),
            n_weights=np.zeros(n_runs, np.int64),
        )

    def enter(self, runs: np.ndarray, problem: Problem, ledger: Ledger, rows: np.ndarray) -> None:
        """Measure those rows of the ledger, as `Run.from_ledger` does one."""
        self.errors[runs] = errors = _errors(problem, ledger, rows, problem.data)
        if problem.validation is not None:
            self.validation_errors[runs] = _errors(problem, ledger, rows, problem.validation)
        self.steps[runs], self.status[runs] = (
            ledger.steps[rows],
            problem.reported(ledger.status[rows], errors),
        )
        self.n_weights[runs] = (active := ledger.active[rows]).sum(axis=1)
        for depth, layer in enumerate(problem.objective.architecture.split(active)[:-1]):
            self.hidden[runs, depth] = layer[..., -1].sum(axis=1)


def _errors(problem: Problem, ledger: Ledger, rows: np.ndarray, data: Dataset) -> np.ndarray:
    architecture = problem.objective.architecture
    size = CACHED_VALUES // (len(data) * max(architecture.sizes))
    if size < 2 or not problem.objective.has_curvature:  # A long table, or a custom loss.
        return np.array([problem.errors(problem.model(ledger.candidate(row)), data) for row in rows])
    inputs, blocks = problem.schema.input_scaling.apply(data.inputs.values), []
    for first in range(0, len(rows), size):
        outputs = HOST.forward(
            architecture, ledger.weights[rows[first : first + size]].astype(float), inputs
        )[-1]
        predictions = as_predictions(problem.schema, outputs.swapaxes(0, 1).reshape(outputs.shape[1], -1))
        errors = problem.row_errors(predictions, np.tile(data.targets.values, (len(outputs), 1)))
        blocks.append(data.weights @ errors.reshape(len(outputs), len(data), -1))
    return np.concatenate(blocks)

"""What a sweep keeps of its runs."""

from typing import Any, NamedTuple

import numpy as np

from evojax_nn.problem.run import Outcomes


class SweepRecord(NamedTuple):
    """It holds no table. `outcomes` and `bics` have an item for each setting and fold, with a row a seed.

    `n_values` is the number of target values that a run was trained on.
    """

    settings: list[dict[str, Any]]
    seeds: np.ndarray
    outcomes: list[Outcomes]
    bics: np.ndarray
    n_values: int
    tolerance: np.ndarray | None

    @property
    def n_folds(self) -> int:
        """A sweep without folds has 1."""
        return len(self.outcomes) // len(self.settings)

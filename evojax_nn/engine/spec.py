"""A run as a value."""

from dataclasses import dataclass

import numpy as np

from evojax_nn.core.method import Method
from evojax_nn.core.objective import Candidate
from evojax_nn.network.objective import NetworkObjective


@dataclass(frozen=True, eq=False)
class RunSpec:
    """All that decides the result of a run. It stands for one run for each of its seeds.

    Attributes:
        objective: The rows and outputs to fit, the architecture, and the mask of the weights that exist.
        stages: The methods, in order. Each starts from the best candidate of the one before it.
        seeds: Unsigned 32-bit integers.
        start: A candidate to start from, or a stack of one for each seed. It may also be an earlier spec
            in the same list, whose results are then the starts. Without it, the start is random.
        padded_rows: The length to pad the table to, so that tables of other lengths share its program.
    """

    objective: NetworkObjective
    stages: tuple[Method, ...]
    seeds: np.ndarray
    start: "Candidate | RunSpec | None" = None
    padded_rows: int | None = None

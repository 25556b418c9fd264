"""A run as a value."""

from dataclasses import dataclass
from typing import NamedTuple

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
        start: The result of an earlier run, or a stack of one for each seed. Without it, the start is random.
        padded_rows: The length to pad the table to, so that tables of other lengths share its program.
        padded_inputs: The same for the number of inputs. The results do not show the padding.
    """

    objective: NetworkObjective
    stages: tuple[Method, ...]
    seeds: np.ndarray
    start: Candidate | None = None
    padded_rows: int | None = None
    padded_inputs: int | None = None


class Capacity(NamedTuple):
    """The most distinct tables, and the most runs of one shape, in any of a series of calls."""

    tables: int
    runs: int

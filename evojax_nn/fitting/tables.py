"""The tables that `fit`'s runs train on. All keep the scaling of the whole, so that weights carry over."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from evojax_nn.engine.buckets import padded_rows
from evojax_nn.fitting.screening import relevance_ranks
from evojax_nn.network.architecture import Architecture
from evojax_nn.network.blocks import Rows
from evojax_nn.network.objective import NetworkObjective, stack_objectives
from evojax_nn.problem.problem import Problem


class Tables:
    """Stacks of objectives: for each set of rows, one for each of `parts`, which differ in their outputs.

    `blind` holds the folds' training rows, in order. `whole` ends in all rows.
    """

    def __init__(
        self, parts: Sequence[Problem], subsets: list[np.ndarray], all_rows: np.ndarray, most: int
    ) -> None:
        self.parts, n_rows = parts, len(all_rows)
        if (
            n_rows <= most
        ):  # All rows are one more table of the same length, and need no program of their own.
            self.blind = self.whole = self._stacked([*subsets, all_rows], padded_rows(n_rows))
        else:
            self.blind = self._stacked([rows[:most] for rows in subsets], padded_rows(most))
            self.whole = self._stacked([all_rows], padded_rows(n_rows))

    def sized(self, stack: NetworkObjective, architecture: Architecture) -> NetworkObjective:
        allowed = [part.resized(architecture).objective.allowed for part in self.parts]
        n_sets = len(stack.n_rows) // len(self.parts)
        return replace(stack, architecture=architecture, allowed=np.tile(allowed, (n_sets, 1)))

    @cached_property
    def ranks(self) -> list[np.ndarray]:
        """The inputs' relevance in each blind table, so that held-out rows stay unseen."""
        return [relevance_ranks(Rows(*table)) for table in zip(*self.blind.rows, strict=True)]

    def _stacked(self, sets: list[np.ndarray], length: int) -> NetworkObjective:
        return stack_objectives(_on(part.objective, rows, length) for rows in sets for part in self.parts)


def _on(objective: NetworkObjective, rows: np.ndarray, length: int) -> NetworkObjective:
    """The objective on those rows, padded with rows of weight 0."""
    inputs, targets, weights = (each[..., np.resize(rows, length)] for each in objective.rows)
    weights[len(rows) :] = 0
    weights /= max(weights.sum(), np.finfo(weights.dtype).tiny)
    return replace(objective, rows=Rows(inputs, targets, weights), n_rows=np.array(len(rows), weights.dtype))

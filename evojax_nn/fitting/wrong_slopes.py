"""A search of the training range for the points where a slope has the wrong sign."""

import numpy as np

from evojax_nn.data.schema import Schema
from evojax_nn.fitting.probes import Probes
from evojax_nn.model.blocks import in_blocks
from evojax_nn.network.network import Network
from evojax_nn.network.slopes import SlopeRows

N_POINTS = 8192
# The lowest points then descend. Each tries some random moves of each length, as a share of the range.
N_DESCENTS, N_MOVES, MOVE_LENGTHS = 48, 12, np.geomspace(0.4, 0.005, 14)


class SlopeSearch:
    def __init__(self, probes: Probes, schema: Schema, rng: np.random.Generator) -> None:
        assert schema.input_range is not None
        self._probes, self._rng, coding = probes, rng, schema.input_coding
        self._low, self._high = schema.input_scaling.apply(schema.input_range).T
        self._is_number = np.array([levels is None for levels in coding.levels])[coding.sources]

    def lowest(self, network: Network, signs: np.ndarray, count: int) -> tuple[bool, SlopeRows]:
        """Whether the network has a wrong slope, and that many points where one is wrong or nearly so.

        The targets of those rows are the signs, which are outputs by inputs.
        """
        signs = signs * network.uses_input  # A slope that is always 0 would hide the others.

        def by_input(points: np.ndarray) -> np.ndarray:
            slopes = signs[..., None] * network.slopes(np.ascontiguousarray(points.T))
            return np.where(signs[..., None] != 0, slopes, np.inf).min(axis=0).T

        def worst(points: np.ndarray) -> np.ndarray:
            return in_blocks(
                lambda block: by_input(block).min(axis=1),
                points,
                signs.size + sum(network.architecture.sizes),
            )

        points = self._drawn()
        values = worst(points)
        order = np.argsort(values)
        # Some start among the lowest tenth, since the very lowest may all lie in one dip.
        starts = np.r_[order[: N_DESCENTS // 2], self._rng.choice(order[: N_POINTS // 10], N_DESCENTS // 2)]
        ends, lowest = points[starts], values[starts]
        for length in MOVE_LENGTHS:
            moves = self._rng.normal(size=(N_MOVES, *ends.shape)) * (self._high - self._low) * self._is_number
            trials = np.concatenate([ends[None], (ends + length * moves).clip(self._low, self._high)])
            values_there = worst(trials.reshape(-1, ends.shape[1])).reshape(len(trials), -1)
            ends, lowest = trials[values_there.argmin(axis=0), np.arange(len(ends))], values_there.min(axis=0)

        wrong = order[: max(np.count_nonzero(values < 0), 2 * count)]
        chosen = np.vstack([ends[np.argsort(lowest)[::2]], points[self._rng.permutation(wrong)]])[:count]
        by = by_input(chosen).argmin(axis=1).astype(np.int32)
        targets = np.where(signs[:, by] != 0, signs[:, by], np.nan)
        return bool(lowest.min() < 0), SlopeRows(chosen.T, targets, np.ones(len(by)), by)

    def _drawn(self) -> np.ndarray:
        """Random points. Many lie on the faces and in the corners, where a network knows least."""
        rng, shape = self._rng, (N_POINTS, len(self._low))
        shares = (0.5 + rng.uniform(-0.5, 0.5, shape) * rng.uniform(1, 1.6, (N_POINTS, 1))).clip(0, 1)
        numbers = self._low + shares * (self._high - self._low)
        return np.where(self._is_number, numbers, self._probes.shuffled_cells(N_POINTS, rng))

"""A search of the training range for the points where a slope has the wrong sign."""

from collections.abc import Sequence

import numpy as np

from evojax_nn.data.schema import Schema
from evojax_nn.fitting.probes import Probes
from evojax_nn.network.network import Network
from evojax_nn.network.slopes import SlopeRows

N_POINTS = 8192
# The lowest points then descend. Each tries some random moves of each length, as a share of the range.
N_DESCENTS, N_MOVES, MOVE_LENGTHS = 48, 12, np.geomspace(0.4, 0.005, 14)


class SlopeSearch:
    def __init__(self, probes: Probes, schema: Schema, rng: np.random.Generator) -> None:
        assert schema.input_range is not None
        self._rows, self._rng, coding = probes.inputs, rng, schema.input_coding
        self._low, self._high = schema.input_scaling.apply(schema.input_range).T
        self._sources = coding.sources
        self._is_number = np.array([levels is None for levels in coding.levels])[coding.sources]

    def lowest(
        self, networks: Sequence[Network], signs: np.ndarray, count: int = 1
    ) -> tuple[bool, SlopeRows]:
        """Whether their mean has a wrong slope, and that many points where it is wrong or nearly so.

        The targets of those rows are the signs, which are outputs by inputs.
        """
        # A slope that is always 0, because the input is not used, would hide the others.
        signs = signs * np.logical_or.reduce([each.uses_input for each in networks])

        def worst(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            slopes = sum(each.slopes(np.ascontiguousarray(points.T)) for each in networks)
            signed = np.where(signs[..., None] != 0, signs[..., None] * slopes, np.inf).min(axis=0)
            return signed.min(axis=0), signed.argmin(axis=0)

        points = self._drawn()
        values = worst(points)[0]
        order = np.argsort(values)
        # Some start among the lowest tenth, since the very lowest may all lie in one dip.
        starts = np.r_[order[: N_DESCENTS // 2], self._rng.choice(order[: N_POINTS // 10], N_DESCENTS // 2)]
        ends, lowest = points[starts], values[starts]
        for length in MOVE_LENGTHS:
            moves = self._rng.normal(size=(N_MOVES, *ends.shape)) * (self._high - self._low) * self._is_number
            trials = np.concatenate([ends[None], (ends + length * moves).clip(self._low, self._high)])
            values_there = worst(trials.reshape(-1, ends.shape[1]))[0].reshape(len(trials), -1)
            ends, lowest = trials[values_there.argmin(axis=0), np.arange(len(ends))], values_there.min(axis=0)

        wrong = order[: max(np.count_nonzero(values < 0), 2 * count)]
        chosen = np.vstack([ends[np.argsort(lowest)[::2]], points[self._rng.permutation(wrong)]])[:count]
        by = worst(chosen)[1].astype(np.int32)
        targets = np.where(signs[:, by] != 0, signs[:, by], np.nan)
        return bool(lowest.min() < 0), SlopeRows(chosen.T, targets, np.ones(len(by)), by)

    def _drawn(self) -> np.ndarray:
        """Random points. Many lie on the faces and in the corners, where a network knows least."""
        rng, shape = self._rng, (N_POINTS, len(self._low))
        shares = (0.5 + rng.uniform(-0.5, 0.5, shape) * rng.uniform(1, 1.6, (N_POINTS, 1))).clip(0, 1)
        rows = rng.integers(len(self._rows), size=(N_POINTS, self._sources[-1] + 1))[:, self._sources]
        categories = self._rows[rows, np.arange(shape[1])]
        return np.where(self._is_number, self._low + shares * (self._high - self._low), categories)

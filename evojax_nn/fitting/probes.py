"""Synthetic inputs that resemble the table's rows, and inputs between the levels of a grid."""

from collections.abc import Container
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from evojax_nn.data.schema import Schema

NEIGHBOURS, MOST_ROWS, MOST_COLUMNS = 32, 4096, 48
# A coordinate may overshoot either row by this share of their distance, which keeps the column's variance.
OVERSHOOT = 0.37
MOST_LEVELS, FEWEST_ROWS_A_LEVEL = 12, 3
# A column has levels if gaps of at least this share of its range make up at least that share of it.
SMALLEST_GAP, LEAST_EMPTY_SHARE = 0.02, 0.8
LEAST_CROSSED_SHARE = 0.8
# Of independently drawn points, this share must lie as near to a row as most rows lie to each other.
LEAST_PLAUSIBLE_SHARE, EDGE = 0.8, 0.02


class Probes:
    """Draws points from scaled `inputs`.

    Attributes:
        levels: For each column of numbers that was measured at only a few values, those values.
    """

    def __init__(self, inputs: np.ndarray, schema: Schema, has_slopes: Container[int] = ()) -> None:
        self.inputs = inputs = inputs[:: len(inputs) // MOST_ROWS + 1]
        self._sources = schema.input_coding.sources
        levels = [_levels(column) if inputs.shape[1] <= MOST_COLUMNS else None for column in inputs.T]
        self._is_discrete = np.array([each is not None for each in levels])
        codes = np.array(
            [
                np.zeros(len(each), int) if own is None else np.searchsorted((own[1:] + own[:-1]) / 2, each)
                for each, own in zip(inputs.T, levels, strict=True)
            ]
        )
        # Nothing lies between two values, which may be off and on, nor between consecutive whole numbers.
        self.levels = {
            column: own
            for column, own in enumerate(levels)
            if own is not None
            and len(own) > 2
            and column not in has_slopes  # Those show what happens between the levels.
            and not _are_counts(own, schema, column)
            and _is_crossed(codes, column)
        }

    @cached_property
    def fills_its_box(self) -> bool:
        """Whether the columns vary independently, as in a designed experiment."""
        if self.inputs.shape[1] > MOST_COLUMNS or self._tree.n < 2:
            return False
        tree, (distances, _) = self._tree, self._neighbours
        found = tree.query(self._independent(256, np.random.default_rng(0)))[0]
        return bool(np.mean(found <= np.quantile(distances[:, 1], 0.95)) >= LEAST_PLAUSIBLE_SHARE)

    def like_rows(self, count: int, rng: np.random.Generator, reach: int = NEIGHBOURS) -> np.ndarray:
        """Unless the table fills its box, each point lies between a row and one of its `reach` nearest."""
        return self._independent(count, rng) if self.fills_its_box else self._near_rows(count, rng, reach)

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(np.unique(self.inputs, axis=0))

    @cached_property
    def _neighbours(self) -> tuple[np.ndarray, np.ndarray]:
        """The distances and indices of each distinct row's nearest ones, beginning with itself."""
        return self._tree.query(self._tree.data, list(range(1, min(NEIGHBOURS, self._tree.n) + 1)))

    def _independent(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Each column follows its own distribution. Its ends, where errors are largest, get more points."""
        n_rows, n_columns = self.inputs.shape
        places = rng.uniform(-EDGE, 1 + EDGE, (n_columns, count)) * (n_rows - 1)
        smooth = [
            np.interp(own, np.arange(n_rows), np.sort(column))
            for own, column in zip(places, self.inputs.T, strict=True)
        ]
        return np.where(self._is_discrete, self.shuffled_cells(count, rng), np.transpose(smooth))

    def shuffled_cells(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Points that take each of the user's columns from a random row, so that categories stay whole."""
        rows = rng.integers(len(self.inputs), size=(count, self._sources[-1] + 1))[:, self._sources]
        return self.inputs[rows, np.arange(self.inputs.shape[1])]

    def _near_rows(self, count: int, rng: np.random.Generator, reach: int) -> np.ndarray:
        """Each point mixes a row with a neighbour, column by column. Levels and categories stay whole."""
        distinct, neighbours = self._tree.data, self._neighbours[1]
        rows, n_near = rng.permutation(count) % len(distinct), min(neighbours.shape[1], reach + 1)
        ranks = np.minimum(n_near ** rng.uniform(size=count), n_near - 1).astype(int)
        first, second = distinct[rows], distinct[neighbours[rows, ranks]]
        shares = rng.uniform(-OVERSHOOT, 1 + OVERSHOOT, (count, self._sources[-1] + 1))[:, self._sources]
        shares = np.where(self._is_discrete, shares > 0.5, shares)
        return (first + shares * (second - first)).clip(self.inputs.min(axis=0), self.inputs.max(axis=0))

    def between_levels(self, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The points, with each column that has levels moved up to half way to the next level."""
        moved = points.copy()
        for column, levels in self.levels.items():
            places = np.interp(points[:, column], levels, np.arange(len(levels))) + rng.uniform(
                -0.5, 0.5, len(points)
            )
            places = np.abs(
                len(levels) - 1 - np.abs(len(levels) - 1 - np.abs(places))
            )  # Reflected at the ends.
            moved[:, column] = np.interp(places, np.arange(len(levels)), levels)
        return moved


def _levels(column: np.ndarray) -> np.ndarray | None:
    """The centres of a column's clumps, if it has only a few. Measured set points scatter a little."""
    values = np.sort(column)
    gaps = np.diff(values)
    is_wide = gaps > SMALLEST_GAP * np.ptp(values)
    clumps = np.split(values, np.flatnonzero(is_wide) + 1)
    if len(clumps) > MOST_LEVELS or gaps[is_wide].sum() < LEAST_EMPTY_SHARE * np.ptp(values):
        return None
    is_repeated = np.median(list(map(len, clumps))) >= FEWEST_ROWS_A_LEVEL
    return np.array([clump.mean() for clump in clumps]) if is_repeated or len(clumps) <= 2 else None


def _is_crossed(codes: np.ndarray, column: int) -> bool:
    """Whether it takes several levels while the other columns keep theirs. If not, it cannot move alone."""
    settings = np.unique(np.delete(codes, column, axis=0).T, axis=0, return_inverse=True)[1].reshape(-1)
    n_levels = np.bincount(np.unique([settings, codes[column]], axis=1)[0])
    return bool(np.mean(n_levels[settings] > 1) >= LEAST_CROSSED_SHARE)


def _are_counts(levels: np.ndarray, schema: Schema, column: int) -> bool:
    scaling = schema.input_scaling
    values = levels * scaling.spread[column] + scaling.centre[column]
    values = np.exp(values) if scaling.logged[column] else values
    return bool(np.allclose(values, round(values[0]) + np.arange(len(values))))

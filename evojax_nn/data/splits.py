"""Validation splits. Rows of one group, and rows with equal inputs, stay on one side of each."""

from typing import Any

import numpy as np

from evojax_nn.data.dataset import Dataset

MAX_FOLD_CELLS = 500_000_000
MAX_JOINED_SHARE = 0.8
Split = tuple[Dataset, Dataset]


def hold_out(data: Dataset, share: float, seed: int) -> Split:
    """Training rows and validation rows."""
    rank = shuffled_units(data, seed)
    n_units = rank.max() + 1
    if n_units < 2:
        raise ValueError("Validation needs at least 2 rows with different inputs.")
    n_held = min(max(round(share * n_units), 1), n_units - 1)
    is_held = rank < n_held
    if data.targets.coding.has_levels:  # Evenly spaced among the classes, so that each gives its share.
        is_held = np.isin(_by_class(data, rank), ((np.arange(n_held) + 0.5) * n_units / n_held).astype(int))
    return data.take(~is_held), data.take(is_held)


def k_fold(data: Dataset, n_folds: int) -> list[Split]:
    """The folds depend on the table alone, so that all settings and seeds meet the same ones."""
    cells = n_folds * (data.inputs.values.size + data.targets.values.size)
    if cells > MAX_FOLD_CELLS:
        raise ValueError(
            f"Each fold has its own scaled table, and they are limited to {MAX_FOLD_CELLS:,} cells in all. "
            f"{n_folds:,} folds have {cells:,}. Use fewer."
        )
    rank = shuffled_units(data, seed=0)
    if (n_units := rank.max() + 1) < n_folds:
        raise ValueError(
            f"The folds need at least {n_folds} rows of distinct inputs and group. There are {n_units}."
        )
    folds = deal(data, rank, n_folds)
    return [(data.take(folds != fold), data.take(folds == fold)) for fold in range(n_folds)]


def deal(data: Dataset, units: np.ndarray, n_folds: int) -> np.ndarray:
    """Each row's fold. Units are dealt class by class, so that each fold gets its share of a rare one."""
    return (_by_class(data, units) if data.targets.coding.has_levels else units) % n_folds


def _by_class(data: Dataset, units: np.ndarray) -> np.ndarray:
    """The units, numbered anew so that those of one class are neighbours."""
    classes = np.empty(units.max() + 1)
    classes[units] = data.targets.values @ np.arange(1, data.targets.n_columns + 1)
    return np.argsort(np.argsort(classes, kind="stable"))[units]


def shuffled_units(data: Dataset, seed: int) -> np.ndarray:
    """Number the sets of rows that must stay together, in random order."""
    unit = np.unique(data.inputs.values, axis=0, return_inverse=True)[1].reshape(-1)
    if data.groups is not None:
        unit = _joined(unit, data.groups)
        if np.bincount(unit).max() > MAX_JOINED_SHARE * len(unit) >= np.bincount(data.groups).max():
            raise ValueError(
                "Rows with equal inputs are held out together, and they tie most of the groups into one. "
                "Drop the rows that the groups share, or add an input that tells the groups apart."
            )
    return np.random.default_rng(seed).permutation(unit.max() + 1)[unit]


def _joined(first: np.ndarray, second: np.ndarray) -> Any:
    """Rows that share either label, directly or through other rows, get one label."""
    from scipy.sparse import coo_array, csgraph

    second = np.unique(second, return_inverse=True)[1] + first.max() + 1
    links = coo_array((np.ones(len(first)), (first, second)), shape=(second.max() + 1,) * 2)
    return csgraph.connected_components(links, directed=False)[1][first]

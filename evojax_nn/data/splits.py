"""Validation splits. The rows of one cluster stay on one side of each."""

import numpy as np

from evojax_nn.data.clusters import Clusters, find_clusters
from evojax_nn.data.dataset import Dataset

MAX_FOLD_CELLS = 500_000_000
Split = tuple[Dataset, Dataset]


def hold_out(data: Dataset, share: float, seed: int, clusters: Clusters | None = None) -> Split:
    """Training rows and validation rows. Of a series in time, the last rows are held out."""
    clusters = clusters or find_clusters(data)
    if clusters.kind == "blocks":
        is_held = np.arange(len(data)) >= len(data) - _n_held(share, len(data))
    else:
        cluster_ids, n_held = clusters.shuffled_ids(seed), _n_held(share, clusters.count)
        is_held = cluster_ids < n_held
        if data.targets.coding.has_levels:  # Evenly spaced among the classes, so that each gives its share.
            held = ((np.arange(n_held) + 0.5) * clusters.count / n_held).astype(int)
            is_held = np.isin(_by_class(data, cluster_ids), held)
    return data.take(~is_held), data.take(is_held)


def _n_held(share: float, count: int) -> int:
    if count < 2:
        raise ValueError("Validation needs at least 2 rows with different inputs.")
    return min(max(round(share * count), 1), count - 1)


def k_fold(data: Dataset, n_folds: int, clusters: Clusters | None = None) -> list[Split]:
    """The folds depend on the table alone, so that all settings and seeds meet the same ones."""
    cells = n_folds * (data.inputs.values.size + data.targets.values.size)
    if cells > MAX_FOLD_CELLS:
        raise ValueError(
            f"Each fold has its own scaled table, and they are limited to {MAX_FOLD_CELLS:,} cells in all. "
            f"{n_folds:,} folds have {cells:,}. Use fewer."
        )
    clusters = clusters or find_clusters(data, n_blocks=n_folds)
    if clusters.count < n_folds:
        needed = "groups" if clusters.kind == "groups" else "rows with different inputs"
        raise ValueError(f"The folds need at least {n_folds} {needed}. There are {clusters.count}.")
    folds = deal(data, clusters.shuffled_ids(seed=0), n_folds)
    return [(data.take(folds != fold), data.take(folds == fold)) for fold in range(n_folds)]


def deal(data: Dataset, cluster_ids: np.ndarray, n_folds: int) -> np.ndarray:
    """Each row's fold. Clusters are dealt class by class, so that each fold gets its share of a rare one."""
    return (_by_class(data, cluster_ids) if data.targets.coding.has_levels else cluster_ids) % n_folds


def _by_class(data: Dataset, cluster_ids: np.ndarray) -> np.ndarray:
    """The clusters, numbered anew so that those of one class are neighbours."""
    classes = np.empty(cluster_ids.max() + 1)
    classes[cluster_ids] = data.targets.values @ np.arange(1, data.targets.n_columns + 1)
    return np.argsort(np.argsort(classes, kind="stable"))[cluster_ids]

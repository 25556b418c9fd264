"""Which rows must be held out together, so that the error on held-out rows is that on new ones."""

from dataclasses import dataclass

import numpy as np

from evojax_nn.data.dataset import Dataset
from evojax_nn.data.replicates import equal_row_ids, replicate_ids
from evojax_nn.data.series import is_series

SPLITS = ("auto", "rows", "blocks")
NOTABLE_REPEATS = 0.1  # A smaller share of repeated rows hardly changes what the error means.


@dataclass(frozen=True)
class Clusters:
    """Sets of rows that stay on one side of every split.

    Attributes:
        ids: Each row's cluster, numbered from 0 without gaps. Blocks are numbered in the order of the rows.
        kind: "rows", "replicates", "blocks" or "groups".
        notes: Sentences for the user, which say what was noticed and what the stated error then means.
    """

    ids: np.ndarray
    kind: str
    notes: tuple[str, ...] = ()

    @property
    def count(self) -> int:
        return int(self.ids.max()) + 1

    @property
    def have_offsets(self) -> bool:
        """Whether each holds several settings of the inputs, which may share an offset or a drift."""
        return self.kind in ("blocks", "groups")

    def shuffled_ids(self, seed: int) -> np.ndarray:
        """The same clusters, numbered in random order."""
        return np.random.default_rng(seed).permutation(self.count)[self.ids]


def find_clusters(data: Dataset, split: str = "auto", n_blocks: int = 5) -> Clusters:
    """Find the clusters of a table. The user's groups decide, if there are any.

    Args:
        split: "rows" keeps only equal inputs together, and "blocks" cuts the table into consecutive rows.
            "auto" takes blocks for a series in time, and otherwise keeps nearly equal inputs together too.
        n_blocks: The number of folds. Each gets one block, or at least one cluster of near-replicates.
    """
    if not isinstance(split, str) or split not in SPLITS:
        raise ValueError(f"split must be one of {SPLITS}, not {split!r}.")
    inputs = data.inputs.values
    if data.groups is not None:
        ignored = f"The groups decide which rows are held out together, so split={split!r} has no effect."
        return Clusters(_group_ids(inputs, data.groups), "groups", () if split == "auto" else (ignored,))
    if split == "blocks":
        return _blocks(len(data), n_blocks, "The rows are taken to be in time order")

    equal = equal_row_ids(inputs)
    if split == "auto":
        near = replicate_ids(inputs, equal)
        has_moved = np.diff(near, prepend=-1) != 0  # Readings at one setting are not steps of a path.
        if is_series(inputs[has_moved], data.targets.values[has_moved]):
            return _blocks(len(data), n_blocks, "The inputs drift from row to row, like a log in time")
        if n_blocks - 1 <= near.max() < equal.max() and not _are_classes(data, near):
            return _replicates(near, "equal or nearly equal")
    if equal.any() and 1 - (equal.max() + 1) / len(data) >= NOTABLE_REPEATS:
        return _replicates(equal, "equal")
    return Clusters(equal, "rows")


def _group_ids(inputs: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Groups are numbered by their lowest inputs, so that the folds do not depend on the order of rows."""
    by_inputs = groups[np.argsort(equal_row_ids(inputs), kind="stable")]
    labels, first_rows = np.unique(by_inputs, return_index=True)
    return np.argsort(np.argsort(first_rows))[np.searchsorted(labels, groups)]


def _blocks(n_rows: int, n_blocks: int, reason: str) -> Clusters:
    n_blocks = min(n_blocks, n_rows)
    note = (
        f"{reason}, so {n_blocks} blocks of consecutive rows were held out in turn. The stated error is "
        "that for a new stretch of time, and not for a moment between two known rows."
    )
    return Clusters(np.arange(n_rows) * n_blocks // n_rows, "blocks", (note,))


def _replicates(ids: np.ndarray, likeness: str) -> Clusters:
    note = (
        f"The {len(ids):,} rows hold only {ids.max() + 1:,} different settings of the inputs, so rows with "
        f"{likeness} inputs were held out together. The stated error is that for a new setting, and not for "
        "another reading at a known one."
    )
    return Clusters(ids, "replicates", (note,))


def _are_classes(data: Dataset, ids: np.ndarray) -> bool:
    """Whether most classes lie in one cluster each. A class that is held out whole cannot be learned."""
    if not data.targets.coding.has_levels:
        return False
    classes = equal_row_ids(data.targets.values)
    clusters_by_class = np.bincount(np.unique(classes * len(ids) + ids) // len(ids))
    return bool(np.mean(clusters_by_class[classes] == 1) > 0.5)

"""Find the rows that repeat one setting of the inputs, exactly or but for a little jitter."""

import numpy as np

# The nearest row outside a clump is many times as far away as the farthest one inside: as many times as the
# clump has rows, within these limits, because many rows can map out even a small region.
MIN_ISOLATION, MAX_ISOLATION = 5, 50
MAX_CLUMP_SHARE = 0.2  # A larger clump is a region of the inputs, and would not fit in one of five folds.
MIN_SURPRISE = 10  # Independent rows make clumps as clear as these once in about exp(10) tables.
N_PROBES = 128  # The rows whose neighbours are examined. They reveal replicates in a few percent of the rows.
MAX_DISTANCES = 32_000_000  # A long table gets fewer probes, so that this many distances are sorted.
MAX_DIMENSIONS = 16  # A random projection to so many columns keeps distances within a factor of about 2.
LEVEL_SHARE = 0.9  # Values that hold so many of the rows, in about equal parts, are the levels of a design.
N_LINKS = 8  # So many nearest neighbours connect the points of a clump.
RESOLUTION = 1e-6  # Smaller distances, as a share of the inputs' spread, are lost in rounding.


def equal_row_ids(values: np.ndarray) -> np.ndarray:
    """The inverse of `np.unique(values, axis=0)`, sooner: columns are read only while rows are tied."""
    ids = np.zeros(len(values), np.int64)
    for column in values.T:
        ranks = np.unique(column, return_inverse=True)[1]
        ids = np.unique(ids * len(ids) + ranks, return_inverse=True)[1]
        if ids.max() == len(ids) - 1:
            break
    return ids


def replicate_ids(inputs: np.ndarray, equal_ids: np.ndarray) -> np.ndarray:
    """Merge the sets of equal rows that nearly repeat each other, if more do than chance explains."""
    distinct = np.empty(equal_ids.max() + 1, np.int64)
    distinct[equal_ids] = np.arange(len(inputs))
    if MAX_CLUMP_SHARE * len(distinct) < 2:
        return equal_ids
    points = _points(inputs[distinct])
    radius = _clump_radius(points)
    return equal_ids if radius is None else _clump_ids(points, radius)[equal_ids]


def _points(rows: np.ndarray) -> np.ndarray:
    """The rows in a space without units, in which neither skew nor uneven levels bring them close."""
    columns, tail = np.array(rows.T, order="C"), len(rows) // 20
    columns[columns.max(1) < 0] *= -1
    ordered = np.sort(columns)
    low, middle, high = ordered[:, [tail, len(rows) // 2, -1 - tail]].T
    is_skewed = (ordered[:, 0] > 0) & (middle - low < (high - middle) / 3)
    columns[is_skewed] = np.log(columns[is_skewed])
    for index in np.flatnonzero(np.mean(ordered[:, 1:] == ordered[:, :-1], axis=1) > 0.4):
        _, ranks, counts = np.unique(columns[index], return_inverse=True, return_counts=True)
        if counts[2 * counts > counts.max()].sum() > LEVEL_SHARE * len(rows):
            columns[index] = ranks

    ordered = np.sort(columns)
    low, high = ordered[:, [tail, -1 - tail]].T
    # The central spread ignores a wild cell, but is zero in a column that seldom changes.
    spread = np.where(high > low, high - low, ordered[:, -1] - ordered[:, 0])
    columns -= low[:, None]
    columns /= np.where(spread > 0, spread, 1)[:, None]
    np.clip(columns, -100, 100, out=columns)  # The square of a wild cell would swamp the distances.
    if len(columns) > MAX_DIMENSIONS:
        directions = np.random.default_rng(0).normal(size=(len(columns), MAX_DIMENSIONS))
        return columns.T @ directions / np.sqrt(len(columns))
    return columns.T


def _clump_radius(points: np.ndarray) -> float | None:
    """A distance between the size of the clumps and their spacing, or None if they may be chance."""
    n_points = len(points)
    n_probes = min(n_points, N_PROBES, max(MAX_DISTANCES // n_points, 16))
    probes = points[np.random.default_rng(0).choice(n_points, n_probes, replace=False)]
    squares = -2 * probes @ points.T
    squares += np.einsum("ij,ij->i", points, points)
    squares.sort()
    nearest = squares[:, 1 : int(MAX_CLUMP_SHARE * n_points) + 1] - squares[:, :1]
    distances = np.sqrt(np.maximum(nearest, RESOLUTION**2))

    ratios = distances[:, 1:] / distances[:, :-1]
    clearness = ratios / np.clip(np.arange(1, ratios.shape[1] + 1), MIN_ISOLATION, MAX_ISOLATION)
    probe = np.flatnonzero(clearness.max(1) > 1)
    last = clearness.argmax(1)[probe]
    # Among independent points on a line, neighbour k + 1 is r times as far as neighbour k with a chance of
    # r ** -k, whatever their density. In more dimensions the chance is smaller.
    log_chances = -(last + 1) * np.log(ratios[probe, last])
    if _surprise(log_chances, 1 / (1 + (last + 1) * n_probes / n_points), n_probes) < MIN_SURPRISE:
        return None
    size, spacing = np.quantile(distances[probe, last], 0.9), np.median(distances[probe, last + 1])
    return float(np.sqrt(size * spacing))


def _surprise(log_chances: np.ndarray, shares: np.ndarray, n_trials: int) -> float:
    """The log likelihood ratio by which rare events exceed their Poisson count, at the best threshold.

    Several probes may meet one clump, so each counts only as its share of an event.
    """
    order = np.argsort(log_chances)
    counts, log_expected = np.cumsum(shares[order]), log_chances[order] + np.log(n_trials)
    excess = np.maximum(np.log(counts) - log_expected, 0)
    return float(np.max(counts * (excess - 1 + np.exp(-excess)), initial=0))


def _clump_ids(points: np.ndarray, radius: float) -> np.ndarray:
    """Link the points within the radius of each other, unless they form a chain, as a dense sweep does."""
    from scipy.sparse import coo_array, csgraph
    from scipy.spatial import KDTree

    # One point stands for each small cell, so that a few links span even a large clump.
    cells = equal_row_ids(np.floor(points * (np.sqrt(points.shape[1]) / radius)))
    points = points[np.unique(cells, return_index=True)[1]]
    n_cells = len(points)
    neighbours = KDTree(points, balanced_tree=False).query(points, N_LINKS, distance_upper_bound=radius)[1]
    is_link = neighbours < n_cells
    links = coo_array((is_link[is_link], (is_link.nonzero()[0], neighbours[is_link])), (n_cells, n_cells))
    clumps = csgraph.connected_components(links, directed=False)[1]

    firsts = np.unique(clumps, return_index=True)[1][clumps]
    is_far = np.linalg.norm(points - points[firsts], axis=1) > 2 * radius
    leaders = np.where(np.isin(clumps, clumps[is_far]), np.arange(n_cells), firsts)
    return np.unique(leaders, return_inverse=True)[1][cells]

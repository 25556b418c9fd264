"""What `fit` decides before any network is trained: which rows to trust, and which logarithms to take."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from evojax_nn.data.clusters import Clusters, find_clusters
from evojax_nn.data.dataset import Dataset
from evojax_nn.data.scaling import Columns
from evojax_nn.data.wild_inputs import find_wild_inputs
from evojax_nn.fitting.composite_kernel import CompositeKernel, extended
from evojax_nn.fitting.kernel import Kernel
from evojax_nn.fitting.logarithms import choose_logarithms, possible_logarithms, standardised
from evojax_nn.fitting.outliers import FEWEST_ROWS, MOST_SHARE, find_marks, find_outliers, worst_row
from evojax_nn.fitting.recipes import Effort
from evojax_nn.fitting.screening import relevance_ranks
from evojax_nn.network.blocks import Rows

# A Gaussian process cannot tune more lengths than this, nor any on fewer rows.
MOST_KERNEL_INPUTS, FEWEST_KERNEL_ROWS = 24, 10
# Row weights are capped until they count as this many equal rows, or as this share of all.
FEWEST_EFFECTIVE_ROWS, LEAST_EFFECTIVE_SHARE = 50, 0.25
NAMED_CELLS = 5


@dataclass(frozen=True)
class Prepared:
    """The rows to train on, and what was learned about them.

    Attributes:
        logged: For each of the network's inputs and then each target, whether to take its logarithm.
        kernel: That of a Gaussian process on the standardised table. A classifier has none.
        suspect_rows: The positions, in the user's table, of the rows that were left out.
    """

    data: Dataset
    clusters: Clusters
    logged: np.ndarray
    kernel: Kernel | None
    suspect_rows: np.ndarray
    notes: list[str]

    def composite_kernel(self, n_rows: int) -> CompositeKernel:
        """The kernel, with all the structure that the rows on which it was tuned support."""
        assert self.kernel
        table = standardised(self.data, self.logged, self.kernel)
        rows = _without_replicates(_shuffled(self.data), self.clusters)[:n_rows]
        return extended(table.take(rows), table.inputs).kernel


def prepare(
    given: Dataset, split: str, logged: np.ndarray | None, effort: Effort, may_log_targets: bool
) -> Prepared:
    """If `logged` is None, the data choose the logarithms."""
    data, notes = _with_capped_weights(given)
    cells = find_wild_inputs(data)
    if 0 < len(np.unique(cells[:, 0])) <= 2 * MOST_SHARE * len(data):
        coding = data.inputs.coding
        names = [coding.name(source) for source in coding.sources]
        data = _without(
            data, cells, data.inputs.values, names, "far from all other values of its column", notes
        )
    targets, cells = data.targets.coding.target_names, np.argwhere(find_marks(data.targets.values))
    if 0 < len(np.unique(cells[:, 0])) <= len(data) / 2:
        data = _without(
            data, cells, data.targets.values, targets, "far below all others in its column", notes
        )
    clusters, chosen, kernel = _at_least_two(find_clusters(data, split, effort.folds)), logged, None
    if not data.targets.coding.has_levels:
        tuned = partial(_tuned, logged=logged, effort=effort, may_log_targets=may_log_targets)
        cells, chosen, kernel = _wrong_targets(data, clusters, tuned, effort)
        if len(cells):  # They have had a say in the logarithms, so those are chosen again.
            data = _without(
                data, cells, data.targets.values, targets, "far from what similar rows predict", notes
            )
            clusters = _at_least_two(find_clusters(data, split, effort.folds))
            chosen, kernel = tuned(data, _without_replicates(_shuffled(data), clusters))
    chosen = _no_logarithms(data) if chosen is None else chosen
    return Prepared(data, clusters, chosen, kernel, np.setdiff1d(given.rows, data.rows, True), notes)


def unprepared(data: Dataset, clusters: Clusters, effort: Effort) -> Prepared:
    """The table as the runs in a checkpoint of format 1 saw it, so that they can be kept."""
    plain, kernel = _no_logarithms(data), None
    if not data.targets.coding.has_levels:
        kernel = _tuned(data, _shuffled(data), plain, effort, False)[1]
    note = (
        "This fit began in release 0.1.0, so it has not looked for replicates, series, wrong cells or "
        "logarithms, and its stated error may be too low. Fit again with a new checkpoint to get those."
    )
    return Prepared(data, _at_least_two(clusters), plain, kernel, np.zeros(0, int), [note])


def _wrong_targets(
    data: Dataset,
    clusters: Clusters,
    tuned: Callable[[Dataset, np.ndarray], tuple[np.ndarray, Kernel]],
    effort: Effort,
) -> tuple[np.ndarray, np.ndarray, Kernel]:
    """Their cells, and the logarithms and the kernel of the whole table."""
    order = _shuffled(data)
    rows = _without_replicates(order, clusters)
    logged, kernel = tuned(data, rows)

    def cells(logged: np.ndarray, kernel: Kernel) -> np.ndarray:
        table = standardised(data, logged, kernel)
        return np.argwhere(find_outliers(table, order, effort.pilot_rows, effort.kernel_rows))

    if not len(found := cells(logged, kernel)) and len(rows) >= FEWEST_ROWS and kernel.frequencies.any():
        # A slip can also hide by deciding the logarithms, so they are chosen without the worst rows too.
        sample, typical = data.take(rows[: effort.pilot_rows]), Kernel.typical(kernel.frequencies > 0)
        extremes = np.unique([_no_logarithms(data), np.concatenate(possible_logarithms(data))], axis=0)
        worst = [worst_row(standardised(sample, each, typical).tuned()) for each in extremes]
        if len(others := np.delete(rows, np.concatenate(worst))) < len(rows):
            found = cells(*tuned(data, others))
    return found, logged, kernel


def _shuffled(data: Dataset) -> np.ndarray:
    return np.random.default_rng(0).permutation(len(data))


def _no_logarithms(data: Dataset) -> np.ndarray:
    return np.zeros(data.inputs.n_columns + data.targets.n_columns, bool)


def _at_least_two(clusters: Clusters) -> Clusters:
    if clusters.count > 1:
        return clusters
    if clusters.kind == "groups":
        raise ValueError("fit needs at least 2 groups, to hold one out. There is 1.")
    return Clusters(np.arange(len(clusters.ids)), "rows")  # No network can tell these rows apart.


def _without_replicates(order: np.ndarray, clusters: Clusters) -> np.ndarray:
    """Replicates agree more closely than the noise between settings, which the kernel must not miss."""
    if clusters.have_offsets or not FEWEST_KERNEL_ROWS <= clusters.count < len(order):
        return order
    return order[np.sort(np.unique(clusters.ids[order], return_index=True)[1])]


def _tuned(
    data: Dataset, order: np.ndarray, logged: np.ndarray | None, effort: Effort, may_log_targets: bool
) -> tuple[np.ndarray, Kernel]:
    """The logarithms, and the likelier kind of kernel under them."""
    plain = _no_logarithms(data)
    is_used = Columns(data.inputs.values).varies
    if is_used.sum() > MOST_KERNEL_INPUTS:
        table = standardised(data.take(order[: effort.search_rows]), plain, Kernel.typical(is_used))
        is_used &= (
            relevance_ranks(Rows(table.inputs.T, table.targets.T, table.weights)) < MOST_KERNEL_INPUTS // 2
        )
    kernel = Kernel.typical(is_used)
    if len(data) < FEWEST_KERNEL_ROWS or not is_used.any() or not Columns(data.targets.values).varies.any():
        return plain if logged is None else logged, kernel
    if logged is None:
        logged, kernel = choose_logarithms(
            data, data.take(order[: effort.pilot_rows]), kernel, may_log_targets
        )
    # The search starts with some noise, since it could not climb back from none.
    smooth = standardised(data, logged, replace(kernel, noise=max(kernel.noise, 1e-6)))
    smooth = smooth.take(order[: effort.kernel_rows]).tuned()
    rough = replace(smooth, kernel=Kernel(smooth.kernel.frequencies / 2, smooth.kernel.noise, False)).tuned()
    return logged, min(smooth, rough, key=lambda process: process.costs.sum()).kernel


def _with_capped_weights(data: Dataset) -> tuple[Dataset, list[str]]:
    """A few very heavy rows would decide the scaling, the noise and the held-out error by themselves."""
    weights, wanted = data.weights, min(FEWEST_EFFECTIVE_ROWS, LEAST_EFFECTIVE_SHARE * len(data))
    while weights.sum() ** 2 < wanted * (weights @ weights):
        weights = np.minimum(weights, weights.max() / 1.5)
    if weights is data.weights:
        return data, []
    note = (
        f"The heaviest row weights were lowered to {weights.max() / np.median(weights):.3g} times the "
        "median, because a few rows would otherwise have decided the whole fit."
    )
    return replace(data, weights=weights / weights.sum()), [note]


def _without(
    data: Dataset, cells: np.ndarray, values: np.ndarray, names: list[str], reason: str, notes: list[str]
) -> Dataset:
    """The table without the rows of those cells. A note that names them is added to `notes`."""
    rows = np.unique(cells[:, 0])
    named = [
        f"{names[column]!r} is {values[row, column]:g} in row {data.rows[row]}"
        for row, column in cells[:NAMED_CELLS]
    ]
    named += [f"and there are {len(cells) - NAMED_CELLS:,} more such cells"] * (len(cells) > NAMED_CELLS)
    count = "One row was" if len(rows) == 1 else f"{len(rows):,} rows were"
    notes.append(
        f"{count} left out of the fit and of the stated error, for a value that lies {reason}: "
        f"{'; '.join(named)} (counted from 0)."
    )
    return data.take(~np.isin(np.arange(len(data)), rows))

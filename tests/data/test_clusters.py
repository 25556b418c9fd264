"""Which rows are held out together."""

from itertools import product

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.stats import qmc

from evojax_nn.data.clusters import find_clusters
from evojax_nn.data.dataset import Dataset
from evojax_nn.data.replicates import equal_row_ids
from evojax_nn.data.series import correlation_time
from evojax_nn.data.splits import deal, hold_out, k_fold
from evojax_nn.data.table import as_table, as_targets

N = 300
LINE = np.linspace(0, 1, N)


def dataset(X, y=None, groups=None):
    y = np.random.default_rng(99).normal(size=len(X)) if y is None else y
    return Dataset.checked(as_table(X, "X"), as_targets(y, None), groups=groups)


def grid(*axes):
    return np.array(list(product(*(np.linspace(0, 1, a) if isinstance(a, int) else a for a in axes))))


def snake(n_sweeps, n_levels):
    rows = grid(n_sweeps, n_levels).reshape(n_sweeps, n_levels, 2)
    rows[1::2] = rows[1::2, ::-1]
    return rows.reshape(-1, 2)


def jittered(rng, rows, size):
    return rows + size * rng.normal(size=rows.shape)


def walk(rng, n_columns=3):
    return rng.normal(size=(N, n_columns)).cumsum(0)


def smooth(rng, n_columns=3):
    path = lfilter([1], np.poly([0.95, 0.95]), rng.normal(size=(2 * N, n_columns)), axis=0)[N:]
    return path / path.std(0)


def same_partition(first, second):
    return len(set(zip(first, second, strict=True))) == len(set(first)) == len(set(second))


INDEPENDENT = {
    "one input": lambda rng: rng.random((N, 1)),
    "wide": lambda rng: rng.normal(size=(40, 500)),
    "skewed": lambda rng: np.c_[rng.lognormal(0, 3, N), rng.integers(8, size=N)],
    "skewed and negative": lambda rng: np.c_[-rng.lognormal(0, 3, 60), rng.integers(5, size=60)],
    "indicators": lambda rng: np.c_[rng.integers(2, size=(N, 4)), rng.random(N)],
    "a sentinel": lambda rng: np.r_[[[-9999, 0]], grid(20, rng.random(15))],
    "sweep": lambda rng: LINE[:, None],
    "sweep over decades": lambda rng: np.logspace(-6, 3, N)[:, None],
    "powers of a sweep": lambda rng: (2 * LINE[:, None] - 1) ** [1, 2, 3],
    "sweep up and down": lambda rng: jittered(rng, np.r_[LINE, LINE[::-1]][:, None], 0.02),
    "fine inner axis": lambda rng: grid(6, 100),
    "fine outer axis": lambda rng: grid(100, 6),
    "uneven levels": lambda rng: grid([0, 1, 2, 1000], [10, 10.1, 20], 6),
    "measured grid": lambda rng: jittered(rng, grid(5, 60), 1e-3),
    "measured snake": lambda rng: jittered(rng, snake(6, 50), 3e-3),
    "rotated snake": lambda rng: snake(15, 20) @ rng.normal(size=(2, 2)),
    "polar grid": lambda rng: np.outer([1, 2, 3, 4], np.exp(0.1j * np.arange(62))).reshape(-1, 1).view(float),
    "sorted by an input": lambda rng: np.c_[(x := np.sort(rng.normal(size=N))), jittered(rng, x, 0.1)],
    "Sobol": lambda rng: qmc.Sobol(5, seed=rng).random(256),
    "Halton": lambda rng: qmc.Halton(40, scramble=False).random(N),
}
SERIES = {
    "random walks": walk,
    "with a counter and noise": lambda rng: np.c_[np.arange(N), walk(rng, 2), rng.normal(size=(N, 5))],
    "lagged": lambda rng: np.lib.stride_tricks.sliding_window_view(smooth(rng, 1)[:, 0], 20)[:, ::5],
    "noisy drift": lambda rng: jittered(rng, smooth(rng), 0.05),
    "coarse readings": lambda rng: np.round(walk(rng)),
    "oscillations": lambda rng: np.sin(LINE[:, None] * [17, 29, 43] + rng.uniform(0, 6, 3)),
    "several runs": lambda rng: walk(rng) + np.repeat(rng.normal(0, 30, (3, 3)), N // 3, 0),
    "each read twice": lambda rng: jittered(rng, np.repeat(walk(rng), 2, 0), 1e-5),
    "wide": lambda rng: walk(rng, 400),
}


@pytest.mark.parametrize("name", INDEPENDENT)
def test_independent_rows_and_designs_keep_the_folds_that_checkpoints_hold(name):
    for seed in range(3):
        data = dataset(INDEPENDENT[name](np.random.default_rng(seed)))
        clusters = find_clusters(data)
        assert (clusters.kind, clusters.notes) == ("rows", ())
        ranks = np.unique(data.inputs.values, axis=0, return_inverse=True)[1].ravel()
        order = np.random.default_rng(0).permutation(len(data))[ranks]
        for fold, (_, held) in enumerate(k_fold(data, 4)):
            assert held.rows.tolist() == np.flatnonzero(order % 4 == fold).tolist()
        assert (
            hold_out(data, 0.2, 0)[1].rows.tolist() == np.flatnonzero(order < round(len(data) / 5)).tolist()
        )


@pytest.mark.parametrize("name", SERIES)
def test_a_series_is_held_out_in_blocks_whatever_its_units(name):
    for seed, unit in enumerate([1, 1e-200, 1e200]):
        clusters = find_clusters(dataset(unit * SERIES[name](np.random.default_rng(seed))), n_blocks=4)
        assert clusters.kind == "blocks" and "4 blocks" in clusters.notes[0]
        assert (np.diff(clusters.ids) >= 0).all() and np.ptp(np.bincount(clusters.ids)) <= 1


def test_each_fold_of_a_series_is_one_block_and_validation_is_its_end():
    rng = np.random.default_rng(0)
    for y in (None, rng.random(N) < 0.3):
        data = dataset(walk(rng), y)
        blocks = sorted(held.rows.tolist() for _, held in k_fold(data, 6))
        assert blocks == np.arange(N).reshape(6, -1).tolist()
        assert hold_out(data, 0.15, seed=3)[1].rows.tolist() == list(range(255, N))


def test_a_table_that_is_sorted_by_its_target_is_no_series():
    assert find_clusters(dataset(walk(np.random.default_rng(0)), LINE)).kind == "rows"


@pytest.mark.parametrize(
    ("n_settings", "n_inputs", "most_readings", "share", "jitter"),
    [
        (50, 4, 5, 1, 1e-3),
        (200, 4, 3, 0.15, 1e-4),
        (12, 3, 60, 1, 3e-4),
        (40, 300, 2, 1, 1e-2),
        (8000, 5, 3, 1, 1e-5),
    ],
)
@pytest.mark.parametrize("is_shuffled", [False, True])
def test_near_replicates_stay_together(n_settings, n_inputs, most_readings, share, jitter, is_shuffled):
    rng = np.random.default_rng(0)
    counts = np.where(rng.random(n_settings) < share, rng.integers(2, most_readings + 1, n_settings), 1)
    settings = np.repeat(np.arange(n_settings), counts)
    if is_shuffled:
        rng.shuffle(settings)
    rows = jittered(rng, rng.random((n_settings, n_inputs))[settings], jitter)
    data = dataset((rows + 100) * 10 ** rng.uniform(-20, 20, n_inputs))
    clusters = find_clusters(data)
    assert clusters.kind == "replicates" and f"only {n_settings:,} different" in clusters.notes[0]
    assert same_partition(clusters.ids, settings)
    for training, held in [*k_fold(data, 3), hold_out(data, 0.3, seed=1)]:
        assert not set(settings[training.rows]) & set(settings[held.rows])
    assert find_clusters(data, "rows").count == len(data)


def test_a_dense_sweep_beside_replicates_does_not_become_one_cluster():
    rng = np.random.default_rng(0)
    replicates = jittered(rng, np.repeat(rng.random((60, 3)), 4, 0), 1e-3)
    rows = np.r_[replicates, np.c_[LINE, np.full((N, 2), 1.2)]]
    ids = find_clusters(dataset(rng.permutation(rows))).ids
    assert np.bincount(ids).max() < 15 and ids.max() < 60 + N


def test_classes_that_lie_far_apart_are_not_replicates():
    rng, classes = np.random.default_rng(0), np.arange(80) % 8
    rows = jittered(rng, rng.random((8, 3))[classes], 1e-3)
    assert find_clusters(dataset(rows, np.array([*"abcdefgh"])[classes])).kind == "rows"
    assert find_clusters(dataset(rows, classes)).count == 8


def test_equal_inputs_stay_together_and_only_many_get_a_note():
    rows = np.random.default_rng(0).random((100, 3))
    few, many = (find_clusters(dataset(np.r_[rows, rows[:n]])) for n in (3, 100))
    assert (few.count, few.kind, few.notes) == (100, "rows", ())
    assert (many.count, many.kind, len(many.notes)) == (100, "replicates", 1)


def test_equal_rows_are_numbered_as_numpy_numbers_them():
    rng = np.random.default_rng(0)
    for _ in range(30):
        rows = rng.integers(-2, 3, rng.integers(1, [60, 6])) * 0.1
        rows *= rng.choice([-1, 1], rows.shape)  # Zero gets both signs.
        assert (
            equal_row_ids(rows).tolist() == np.unique(rows, axis=0, return_inverse=True)[1].ravel().tolist()
        )


@pytest.mark.parametrize("split", ["auto", "rows", "blocks"])
def test_groups_decide_even_at_the_same_set_points(split):
    batches = np.repeat([5, 3, 9, 1, 7, 2], 12)
    data = dataset(np.tile(grid(3, 4), (6, 1)), groups=batches)
    clusters = find_clusters(data, split)
    assert clusters.kind == "groups" and bool(clusters.notes) == (split != "auto")
    assert same_partition(deal(data, clusters.shuffled_ids(0), 6), batches)


@pytest.mark.parametrize("n_rows", [1, 2, 3, 10, 40])
def test_tiny_and_constant_tables(n_rows):
    rows = np.random.default_rng(0).random((n_rows, 2))
    assert find_clusters(dataset(rows)).count == n_rows
    assert find_clusters(dataset(0 * rows)).count == 1
    assert find_clusters(dataset(rows), "blocks").count == min(n_rows, 5)


@pytest.mark.parametrize("split", ["time", None, np.arange(3)])
def test_an_unknown_split_is_refused(split):
    with pytest.raises(ValueError, match="split must be one of"):
        find_clusters(dataset(LINE), split)


@pytest.mark.parametrize("memory", [0, 0.5, 0.9])
def test_the_correlation_time_is_that_of_an_autoregressive_process(memory):
    series = lfilter([1], [1, -memory], np.random.default_rng(0).normal(size=100_000))
    assert correlation_time(series) == pytest.approx((1 + memory) / (1 - memory), rel=0.15)

"""Checkpoints of format 1, which stored runs by their place in a pool and not under a key.

Finished runs are kept. Every other run begins its stage again, from the best network that was stored.
"""

from collections.abc import Sequence
from itertools import count, takewhile
from typing import NamedTuple

import jax
import numpy as np

from evojax_nn.core.arrays import Arrays, nested, under
from evojax_nn.data.clusters import Clusters
from evojax_nn.data.dataset import Dataset
from evojax_nn.engine.pool import Pool
from evojax_nn.engine.results import Results

# What `stages=None` stood for.
_DEFAULT_STAGES = {
    "stages": "BGA, LM",
    **{
        f"stage {position}'s {name}": value
        for position, settings in enumerate(
            (
                "steps=300 patience=100 min_gain=1e-06 population=256 crossover_rate=0.5 mutation_rate=None "
                "weight_range=4.0 size_pressure=0.04",
                "steps=300 patience=50 min_gain=1e-06 damping=0.1 decay=None solver=cholesky",
            )
        )
        for name, value in (setting.split("=") for setting in settings.split())
    },
}


# A later format's header has this mark if its runs began in format 1, and so keep that format's splits.
OLD_SPLITS = {"splits": "those of format 1"}


def has_old_splits(header: dict) -> bool:
    call = header.get("call")
    return header["version"] == 1 or (isinstance(call, dict) and OLD_SPLITS.items() <= call.items())


def old_clusters(data: Dataset) -> Clusters:
    """Rows stayed together if they shared their inputs or their group, directly or through other rows."""
    from scipy.sparse import coo_array, csgraph

    ids = np.unique(data.inputs.values, axis=0, return_inverse=True)[1].reshape(-1)
    if data.groups is not None:
        groups = np.unique(data.groups, return_inverse=True)[1] + ids.max() + 1
        links = coo_array((np.ones(len(ids)), (ids, groups)), shape=(groups.max() + 1,) * 2)
        ids = csgraph.connected_components(links, directed=False)[1][ids]
    return Clusters(ids, "rows")


class OldRuns(NamedTuple):
    call: dict[str, str]
    n_shares: int
    arrays: Arrays


def migrated_file(header: dict, arrays: Arrays, call: dict[str, str]) -> tuple[dict, Arrays, OldRuns | None]:
    """The header and arrays of format 2, and the runs that must wait until the call has listed its own."""
    saved = dict(header["identity"])
    for position, name in enumerate(saved.get("stages", "").split(", ")):
        if name == "LM":  # It named these settings only if they differed from their defaults.
            saved = {f"stage {position}'s decay": "None", f"stage {position}'s solver": "cholesky"} | saved
    if call["stages"] == "the default" and _DEFAULT_STAGES.items() <= saved.items():
        saved = {name: value for name, value in saved.items() if not name.startswith("stage")}
    if saved["call"] == "fit":  # It had none of these options.
        saved |= {"log": "auto", "split": "auto"} | dict.fromkeys(
            ["max_error", "max_weights", "start"], "None"
        )
    if saved["call"] == "sweep":
        saved["folds"] = saved["folds"].split()[0]
    if saved["call"] == "grow":
        return {"call": saved}, nested("growth", under(0, arrays)), None
    return {"call": saved}, {}, OldRuns(saved, header["shares"] or 1, arrays)


def migrated_runs(old: OldRuns, pools: Sequence[Pool]) -> None:
    """Enter the stored runs in the pools that list the same runs today."""
    stored = takewhile(bool, (under(index, old.arrays) for index in count()))
    if old.call["call"] == "fit":
        return _of_fit(list(stored), pools)
    # A pool's runs were ordered by setting, seed and fold, and dealt among the processes and then the cores.
    n_folds, n_shares = int(old.call.get("folds", 1)), old.n_shares
    n_processes, dealt = int(old.call.get("processes", 1)) if old.call["call"] == "sweep" else 1, 0
    for pool in pools:
        runs = (
            np.arange(len(pool.owner)).reshape(-1, n_folds, len(pool.specs[0].seeds)).swapaxes(1, 2).ravel()
        )
        own, dealt = runs[(jax.process_index() - dealt) % n_processes :: n_processes], dealt + len(runs)
        for share in range(min(n_shares, len(own))):
            _enter(pool, own[share::n_shares], _results(under("ledger", next(stored, {}))))


def _of_fit(stored: list[Arrays], pools: Sequence[Pool]) -> None:
    """The runs on the folds are listed in the same order. Those on all rows are known by their start."""
    wanted = sorted(
        (rank, pool, spec, run)
        for pool in pools
        for run, (rank, spec) in enumerate(zip(pool.ranks, pool.specs, strict=True))
    )
    pairs = []
    for arrays in stored:
        first, second = (_results(under(f"{phase}/ledger", arrays)) for phase in ("first", "second"))
        pairs += [(first[row : row + 1], second[row : row + 1]) for row in range(len(first))]
    successors = {first.weights.tobytes(): second for first, second in pairs}
    for size in {first.weights.size for first, _ in pairs}:
        found = [first for first, _ in pairs if first.weights.size == size]
        fresh = [
            (pool, run)
            for _, pool, spec, run in wanted
            if not spec.start and spec.objective.allowed.size == size
        ]
        for (pool, run), results in zip(fresh, found, strict=True) if len(fresh) == len(found) else ():
            _enter(pool, np.array([run]), results)
    for _, pool, spec, run in wanted:
        if spec.start and (key := pool.results.weights[run].tobytes()) in successors:
            _enter(pool, np.array([run]), successors[key])


def _results(ledger: Arrays) -> Results:
    return Results.from_arrays({"score": np.full(len(ledger["steps"]), np.inf)} | ledger)


def _enter(pool: Pool, runs: np.ndarray, results: Results) -> None:
    if len(runs) != len(results):
        raise ValueError("its runs are not those of this call")
    last = len(pool.stages) - 1  # Today's default stages may be fewer.
    results.position[:] = np.where(results.has_finished, last + 1, results.position.clip(0, last))
    pool.results.adopt(runs, results, np.arange(len(runs)))

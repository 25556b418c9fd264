"""Runs pools to their end in chunks. Progress, checkpoints, deadlines and Ctrl-C live between the chunks."""

import math
from collections.abc import Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import closing
from itertools import islice
from time import perf_counter

import jax

from evojax_nn.runtime.checkpoint import Checkpoint
from evojax_nn.runtime.pool import Pool
from evojax_nn.runtime.progress import ProgressBar

CHUNK_SECONDS = 0.25


def drive(
    pools: Sequence[Pool],
    n_workers: int,
    progress: bool | None,
    deadline: float,
    checkpoint: Checkpoint | None,
) -> None:
    """Advance `pools` until they finish or `perf_counter` passes `deadline`, but for one chunk at least."""
    if checkpoint:
        checkpoint.resume(pools)
    with ProgressBar(
        lambda: tuple(map(sum, zip(*(pool.progress() for pool in pools), strict=True))), progress
    ) as bar:
        while not all(pool.is_finished for pool in pools):
            pause = min(deadline, checkpoint.due if checkpoint else math.inf)
            # Ctrl-C can strike the main thread anywhere, so a pool that will be saved advances in another.
            chunks = (
                _in_threads(pools, n_workers, pause)
                if checkpoint or n_workers > 1
                else _in_turn(pools, pause)
            )
            try:
                with closing(chunks):
                    for _ in chunks:
                        bar.update()
            except KeyboardInterrupt:
                if checkpoint:
                    checkpoint.save(pools)
                raise
            if checkpoint:
                checkpoint.save(pools)
            if perf_counter() >= deadline:
                break


def _in_turn(pools: Sequence[Pool], pause: float) -> Generator[None, None, None]:
    for pool in pools:
        while not pool.is_finished:
            pool.advance(_chunk_seconds(pause))
            yield
            if perf_counter() >= pause:
                return


def _in_threads(pools: Sequence[Pool], n_workers: int, pause: float) -> Generator[None, None, None]:
    """Keep the first unfinished pools busy, a thread each. However this ends, no chunk is left half done."""
    device = jax.config.values["jax_default_device"]

    def advance(pool: Pool) -> Pool:
        with jax.default_device(device):  # The caller's choice holds for its own thread only.
            pool.advance(_chunk_seconds(pause))
        return pool

    waiting = (pool for pool in pools if not pool.is_finished)
    with ThreadPoolExecutor(n_workers) as workers:
        running = {workers.submit(advance, pool) for pool in islice(waiting, n_workers)}
        while running:
            done, running = wait(running, return_when=FIRST_COMPLETED)
            for pool in [future.result() for future in done]:
                if perf_counter() < pause and (
                    following := next(waiting, None) if pool.is_finished else pool
                ):
                    running.add(workers.submit(advance, following))
            yield


def _chunk_seconds(pause: float) -> float:
    return min(CHUNK_SECONDS, pause - perf_counter())

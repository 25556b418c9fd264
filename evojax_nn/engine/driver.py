"""Runs work to its end in chunks. Progress, checkpoints, deadlines and Ctrl-C live between the chunks."""

import math
from collections.abc import Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import closing
from itertools import islice
from time import perf_counter

import jax

from evojax_nn.engine.checkpoint import Checkpoint
from evojax_nn.engine.progress import ProgressBar
from evojax_nn.engine.work import Work

CHUNK_SECONDS = 0.25


def drive(
    works: Sequence[Work],
    n_workers: int,
    progress: bool | None,
    deadline: float,
    checkpoint: Checkpoint | None,
) -> None:
    """Advance `works` until they finish or `perf_counter` passes `deadline`, but for one chunk at least."""
    if checkpoint:
        checkpoint.resume(works)
    # Ctrl-C can strike the main thread anywhere, so work that will be saved advances in another.
    is_threaded = checkpoint is not None or n_workers > 1
    with ProgressBar(works, progress) as bar:
        while not all(work.is_finished for work in works):
            pause = min(deadline, checkpoint.due if checkpoint else math.inf)
            chunks = _in_threads(works, n_workers, pause) if is_threaded else _in_turn(works, pause)
            try:
                with closing(chunks):
                    for _ in chunks:
                        bar.update()
            except KeyboardInterrupt:
                if checkpoint:
                    checkpoint.save(works)
                raise
            if checkpoint:
                checkpoint.save(works)
            if perf_counter() >= deadline:
                break


def _in_turn(works: Sequence[Work], pause: float) -> Generator[None, None, None]:
    for work in works:
        while not work.is_finished:
            work.advance(_chunk_seconds(pause))
            yield
            if perf_counter() >= pause:
                return


def _in_threads(works: Sequence[Work], n_workers: int, pause: float) -> Generator[None, None, None]:
    """Keep the first unfinished works busy, a thread each. However this ends, no chunk is left half done."""
    device = jax.config.values["jax_default_device"]

    def advance(work: Work) -> Work:
        with jax.default_device(device):  # The caller's choice holds for its own thread only.
            work.advance(_chunk_seconds(pause))
        return work

    waiting = (work for work in works if not work.is_finished)
    with ThreadPoolExecutor(n_workers) as workers:
        running = {workers.submit(advance, work) for work in islice(waiting, n_workers)}
        while running:
            done, running = wait(running, return_when=FIRST_COMPLETED)
            for work in [future.result() for future in done]:
                following = next(waiting, None) if work.is_finished else work
                if following is not None and perf_counter() < pause:
                    running.add(workers.submit(advance, following))
            yield


def _chunk_seconds(pause: float) -> float:
    return min(CHUNK_SECONDS, pause - perf_counter())

"""`execute`: the one way from runs to their results."""

import math
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, nullcontext
from itertools import islice

from evojax_nn.core.cores import n_cores
from evojax_nn.engine import blas, hosts
from evojax_nn.engine.batch import Batch, Queue
from evojax_nn.engine.controls import Controls
from evojax_nn.engine.layout import Layout
from evojax_nn.engine.padding import with_padded_inputs, without_padding
from evojax_nn.engine.pool import pools_of
from evojax_nn.engine.results import Results
from evojax_nn.engine.saved_runs import SavedRuns
from evojax_nn.engine.spec import Capacity, RunSpec

# Far fewer than are kept in memory, so that none is dropped before its turn.
MOST_AHEAD = 8


def execute(
    specs: Sequence[RunSpec],
    controls: Controls,
    *,
    history: bool = False,
    max_runs: int | None = None,
    capacity: Capacity | None = None,
    across_processes: bool = False,
) -> list[Results]:
    """Train the runs, and return each spec's results. Earlier specs go first, which a deadline shows.

    Args:
        specs: What to train.
        controls: The call's deadline, progress bar and checkpoint.
        history: Whether to record every step.
        max_runs: A caller that never has more than a few runs says how many, and gets a leaner program.
        capacity: Calls that give the same capacity share their programs, whatever their starts and tables.
        across_processes: Whether the processes of a `jax.distributed` job share the runs.
    """
    layout = Layout.of(specs[0].objective.backend, max_runs, history)
    specs, own_weights = with_padded_inputs(specs)
    schedule = Schedule(specs, layout, capacity)
    saved = SavedRuns(schedule.queues)
    is_shared = across_processes and hosts.check_agreement(controls.describe)
    if controls.checkpoint:
        saved.restore(controls.checkpoint)
    if is_shared:
        hosts.deal(schedule.pools)
    with blas.one_thread() if schedule.is_slowed_by_blas_threads else nullcontext():
        controls.supervise(schedule.chunks(controls.chunk_seconds), schedule.progress, saved.sections)
    if is_shared:
        hosts.share_results(schedule.pools)
    by_rank = {
        rank: pool.results[runs]
        for pool in schedule.pools
        for rank, runs in zip(pool.ranks, pool.spans, strict=True)
    }
    return [without_padding(by_rank[rank], own) for rank, own in enumerate(own_weights)]


class Schedule:
    """Decides which batch a free worker takes. Only the compiled calls leave the caller's thread."""

    def __init__(self, specs: Sequence[RunSpec], layout: Layout, capacity: Capacity | None) -> None:
        self.layout, self.pools = layout, pools_of(specs, capacity)
        self.queues = [[Queue(pool, at, layout) for at in range(len(pool.stages))] for pool in self.pools]

    @property
    def is_slowed_by_blas_threads(self) -> bool:
        most = blas.THREADED_WEIGHTS if self.layout.max_runs else math.inf
        return not self.layout.backend.is_accelerator and any(
            method.uses_lapack and blas.SERIAL_WEIGHTS <= pool.results.weights.shape[1] < most
            for pool in self.pools
            for method in pool.stages
        )

    def progress(self) -> tuple[float, float]:
        """The work that is done or was not needed, and the work that was planned."""
        done = total = 0.0
        for queue in (queue for queues in self.queues for queue in queues):
            pool, method = queue.pool, queue.pool.specs[0].stages[queue.position]
            planned = pool.stages[queue.position].steps[pool.owner] * pool.is_local
            steps = planned.sum(where=pool.results.position > queue.position)
            cost = 1 / self.layout.first_pace(method, pool.example)
            done += cost * (steps + sum(batch.steps.sum() for batch in queue.batches))
            total += cost * planned.sum()
        return done, total

    def chunks(self, seconds: Callable[[], float]) -> Generator[None, None, None]:
        """Yield after each chunk. When the generator is closed, the chunks in flight are still collected."""
        if (n_workers := self.layout.n_workers) == 1:
            with self._compiling_ahead() as compile_later_ones:
                while queue := self._next():
                    batch, advance = queue.start(seconds())
                    if queue.is_compiling:
                        compile_later_ones(queue)
                    queue.collect(batch, *advance())
                    yield
            return
        running: dict[Future, tuple[Queue, Batch]] = {}

        def collect(future: Future) -> None:
            queue, batch = running.pop(future)
            queue.collect(batch, *future.result())

        with ThreadPoolExecutor(n_workers) as workers:
            try:
                while True:
                    while len(running) < n_workers and (queue := self._next()):
                        batch, advance = queue.start(seconds())
                        running[workers.submit(advance)] = queue, batch
                    if not running:
                        return
                    collect(wait(running, return_when=FIRST_COMPLETED).done.pop())
                    yield
            except GeneratorExit:
                for future in list(running):
                    collect(future)

    @contextmanager
    def _compiling_ahead(self) -> Iterator[Callable[[Queue], None]]:
        """An accelerator leaves the host's cores idle, so they compile the next queues' programs."""
        count = min(n_cores() - 1, MOST_AHEAD) if self.layout.backend.is_accelerator else 0
        compilers = ThreadPoolExecutor(MOST_AHEAD)

        def compile_later_ones(current: Queue) -> None:
            queues = [queue for queues in self.queues for queue in queues]
            later = (queue for queue in queues[queues.index(current) + 1 :] if queue.has_runs_to_come)
            for queue in islice(later, count):
                compilers.submit(queue.compile_ahead)  # If it fails, it fails again in the queue's turn.

        try:
            yield compile_later_ones
        finally:
            compilers.shutdown(wait=False, cancel_futures=True)

    def _next(self) -> Queue | None:
        """The queue with the earliest spec, but not one that another worker is compiling for."""
        offers = []
        for queues in self.queues:
            if ready := [(queue, runs) for queue in queues if len(runs := queue.available())]:
                # A later stage waits until it can fill a batch, or has nothing left to wait for.
                full = [(queue, runs) for queue, runs in ready if len(runs) >= queue.n_slots]
                queue, runs = full[-1] if full else ready[0]
                offers.append((queue.is_compiling, queue.pool.ranks[queue.pool.owner[runs[0]]], queue))
        return min(offers, key=lambda offer: offer[:2])[2] if offers else None

"""Runs the loop in chunks, so that the host can show progress and hear Ctrl-C between them."""

from collections.abc import Iterator, Sequence
from time import perf_counter

import jax
import numpy as np

from evojax_nn.core import loop
from evojax_nn.core.loop import Record, Stage
from evojax_nn.core.method import Method
from evojax_nn.core.objective import Candidate, Objective
from evojax_nn.core.status import Status
from evojax_nn.runtime.compiler import compiled
from evojax_nn.runtime.progress import ProgressBar

MAX_CHUNK_STEPS = 1024
CHUNK_SECONDS = 0.25
# Roughly the multiply-adds that a laptop does in that time. It sizes the first chunk, and the clock the rest.
CHUNK_WORK = 10**10


def run_stages(
    methods: Sequence[Method], objective: Objective, start: Candidate | None, seed: int, progress: bool | None
) -> tuple[Stage, list[tuple[int, Record]]]:
    """The last stage at its end, and the history in pieces, each with its stage's position."""
    records = []
    with ProgressBar(sum(method.steps for method in methods), progress) as bar:
        for position, method in enumerate(methods):
            earlier = sum(method.steps for method in methods[:position])
            stage = compiled(loop.begin, method, objective)(
                method, objective, start, np.uint32(seed), np.uint32(position)
            )
            for stage, record in _chunks(method, objective, stage):  # noqa: B020
                records.append((position, record))
                bar.update(earlier + int(np.asarray(stage.step)), method.name)
            start = stage.best.candidate
        bar.update(earlier + method.steps, method.name)
    return stage, records


def _chunks(method: Method, objective: Objective, stage: Stage) -> Iterator[tuple[Stage, Record]]:
    advance = compiled(loop.advance, method, objective, "history_length")
    n_weights = objective.allowed.size
    n_steps = CHUNK_WORK / (method.step_work(n_weights) * n_weights * float(objective.n_rows))
    while np.asarray(stage.status) == Status.RUNNING:
        started, first = perf_counter(), np.asarray(stage.step)
        length = min(max(int(n_steps), 1), MAX_CHUNK_STEPS)
        stage, history = advance(method, objective, stage, length, history_length=MAX_CHUNK_STEPS)
        taken = int(np.asarray(stage.step) - first)
        n_steps = taken * CHUNK_SECONDS / (perf_counter() - started)
        yield stage, jax.tree.map(lambda column, taken=taken: np.asarray(column)[:taken], history)

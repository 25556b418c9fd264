"""How long a call goes on, and what it shows and saves on the way. None of this changes its result."""

import math
import os
import signal
import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from time import perf_counter
from typing import Any

import jax

from evojax_nn.core.archive import read_archive
from evojax_nn.core.arrays import Arrays
from evojax_nn.core.settings import Number, as_flag
from evojax_nn.data.clusters import Clusters
from evojax_nn.data.dataset import Dataset
from evojax_nn.engine import migration
from evojax_nn.engine.checkpoint import VERSION, Checkpoint
from evojax_nn.engine.progress import ProgressBar

CHUNK_SECONDS = 0.25
_SECONDS = Number(0, math.inf, "None or a number of seconds", optional=True)


@dataclass
class Controls:
    """The clock starts when this is made. `describe` gives what a checkpoint must agree with the call in."""

    progress: bool | None = False
    max_seconds: float = math.inf
    path: str | None = None
    describe: Callable[[], dict[str, str]] = dict
    started: float = field(default_factory=perf_counter)

    @classmethod
    def checked(cls, progress: Any, max_seconds: Any, checkpoint: Any) -> "Controls":
        if not (checkpoint is None or isinstance(checkpoint, str | os.PathLike)):
            raise ValueError(f"checkpoint must be the path of a file, not {checkpoint!r}.")
        seconds = _SECONDS.checked("max_seconds", max_seconds)
        return cls(
            progress=None if progress is None else as_flag("progress", progress),
            max_seconds=math.inf if seconds is None else seconds,
            path=None if checkpoint is None else os.path.expanduser(checkpoint),  # noqa: PTH111
        )

    @cached_property
    def checkpoint(self) -> Checkpoint | None:
        """This process's checkpoint, if one was asked for."""
        if self._own_path is None:
            return None
        call = self.describe() | (migration.OLD_SPLITS if self._has_old_splits else {})
        return Checkpoint(self._own_path, call | {"processes": str(jax.process_count())})

    def stored_clusters(self, data: Dataset) -> Clusters | None:
        """The rows to hold out together, if the checkpoint's runs began under an earlier rule for that."""
        return migration.old_clusters(data) if self._has_old_splits else None

    @property
    def _own_path(self) -> Path | None:
        if self.path is None:
            return None
        return Path(self.path if jax.process_count() == 1 else f"{self.path}.{jax.process_index()}")

    @cached_property
    def _has_old_splits(self) -> bool:
        path = self._own_path
        return bool(
            path and path.exists() and migration.has_old_splits(read_archive(path, "checkpoint", VERSION)[0])
        )

    @property
    def seconds_left(self) -> float:
        return self.started + self.max_seconds - perf_counter()

    def chunk_seconds(self) -> float:
        return min(CHUNK_SECONDS, self.seconds_left)

    def supervise(
        self,
        chunks: Generator[None, None, None],
        progress: Callable[[], tuple[float, float]],
        sections: Callable[[], dict[str, Arrays]],
    ) -> None:
        """Take chunks of work until they end or the time does, but at least one.

        The bar is drawn from `progress`, and the checkpoint gets `sections`, between the chunks.
        """
        checkpoint, has_worked = self.checkpoint, False
        with (
            _ctrl_c_deferred(checkpoint is not None) as interrupts,
            ProgressBar(progress, self.progress) as bar,
        ):
            with closing(chunks):
                for _ in chunks:
                    has_worked = True
                    bar.update()
                    if interrupts or self.seconds_left <= 0:
                        break
                    if checkpoint and perf_counter() >= checkpoint.due:
                        checkpoint.save(sections())
            if checkpoint and has_worked:
                checkpoint.save(sections())


@contextmanager
def _ctrl_c_deferred(is_wanted: bool) -> Iterator[list[int]]:
    """Ctrl-C could strike while the results are half updated, so it is only noted until the block ends."""
    interrupts: list[int] = []
    is_main = threading.current_thread() is threading.main_thread()
    if not (is_wanted and is_main and callable(handler := signal.getsignal(signal.SIGINT))):
        yield interrupts
        return
    signal.signal(signal.SIGINT, lambda number, frame: interrupts.append(number))
    try:
        yield interrupts
    finally:
        signal.signal(signal.SIGINT, handler)
    if interrupts:
        handler(signal.SIGINT, None)
        raise KeyboardInterrupt  # The work is unfinished, even if a handler of the user's did not raise.

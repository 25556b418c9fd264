"""The options that decide how long a call goes on, and what it shows and saves, but never its result."""

import math
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from time import perf_counter
from typing import Any

import jax

from evojax_nn.core.method import Method
from evojax_nn.core.settings import Number, as_flag
from evojax_nn.engine.checkpoint import Checkpoint

_SECONDS = Number(0, math.inf, "None or a number of seconds", optional=True)


@dataclass(frozen=True)
class Controls:
    progress: bool | None
    max_seconds: float
    path: str | None
    started: float

    @classmethod
    def checked(cls, progress: Any, max_seconds: Any, checkpoint: Any) -> "Controls":
        """The clock starts here."""
        if not (checkpoint is None or isinstance(checkpoint, str | os.PathLike)):
            raise ValueError(f"checkpoint must be the path of a file, not {checkpoint!r}.")
        seconds = _SECONDS.checked("max_seconds", max_seconds)
        return cls(
            progress=None if progress is None else as_flag("progress", progress),
            max_seconds=math.inf if seconds is None else seconds,
            path=None if checkpoint is None else os.fspath(checkpoint),
            started=perf_counter(),
        )

    @property
    def deadline(self) -> float:
        return self.started + self.max_seconds

    def checkpoint(self, identity: Callable[[], dict[str, str]]) -> Checkpoint | None:
        """This process's checkpoint, if one was asked for."""
        if self.path is None:
            return None
        if jax.process_count() == 1:
            return Checkpoint(self.path, identity())
        return Checkpoint(
            f"{self.path}.{jax.process_index()}", identity() | {"processes": str(jax.process_count())}
        )


def stages_identity(methods: Sequence[Method]) -> dict[str, str]:
    settings = {
        f"stage {position}'s {name}": str(value)
        for position, method in enumerate(methods)
        for name, value in method.described().items()
    }
    return {"stages": ", ".join(method.name for method in methods), **settings}

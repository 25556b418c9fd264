"""A progress bar for long runs in a terminal or a notebook, and silence otherwise."""

from time import perf_counter
from typing import Any, Self

LONG_RUN_SECONDS = 2.0


class ProgressBar:
    """`show` is True for a bar from the start, False for none, and None for one once the run is long."""

    def __init__(self, total: int, show: bool | None) -> None:
        self._total = total
        self._forced = bool(show)
        self._due = {True: 0.0, False: float("inf"), None: perf_counter() + LONG_RUN_SECONDS}[show]
        self._bar: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar is not None:
            self._bar.stop()

    def update(self, completed: int, description: str) -> None:
        if perf_counter() >= self._due:
            self._due = float("inf")
            self._open()
        if self._bar is not None:
            self._bar.update(self._bar.task_ids[0], completed=completed, description=description)

    def _open(self) -> None:
        from rich.console import Console
        from rich.progress import Progress

        console = Console(stderr=True)
        if self._forced or console.is_interactive or console.is_jupyter:
            self._bar = Progress(console=console, transient=not self._forced, redirect_stdout=False)
            self._bar.add_task("", total=self._total)
            self._bar.start()

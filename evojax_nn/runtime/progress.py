"""A progress bar for long runs in a terminal or a notebook, and silence otherwise."""

import math
from collections.abc import Callable
from time import perf_counter
from typing import Any, Self

LONG_RUN_SECONDS = 2.0
REFRESH_SECONDS = 0.1


class ProgressBar:
    """`measure` gives the work done and the total.

    `show` is True for a bar from the start, False for none, and None for one once the run is long.
    """

    def __init__(self, measure: Callable[[], tuple[int, ...]], show: bool | None) -> None:
        self._measure, self._forced = measure, bool(show)
        self._due = {True: 0.0, False: math.inf, None: perf_counter() + LONG_RUN_SECONDS}[show]
        self._bar: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar is not None:
            self._show()
            self._bar.stop()

    def update(self) -> None:
        if perf_counter() < self._due:
            return
        self._bar = self._bar or self._opened()
        self._due = math.inf if self._bar is None else self._show()

    def _show(self) -> float:
        completed, total = self._measure()
        self._bar.update(self._bar.task_ids[0], completed=completed, total=total)
        return perf_counter() + REFRESH_SECONDS

    def _opened(self) -> Any:
        from rich.console import Console
        from rich.progress import Progress

        console = Console(stderr=True)
        if not (self._forced or console.is_interactive or console.is_jupyter):
            return None
        bar = Progress(console=console, transient=not self._forced, redirect_stdout=False)
        bar.add_task("Training")
        bar.start()
        return bar

"""A progress bar for long runs in a terminal or a notebook, and silence otherwise."""

import math
import sys
from collections.abc import Callable
from time import perf_counter
from typing import Any, Self

LONG_RUN_SECONDS = 2.0
REFRESH_SECONDS = 0.1
_TICKS = 10_000
_FORMAT = "Training {percentage:3.0f}%|{bar}| {remaining} left"


class ProgressBar:
    """`show` is True for a bar from the start, False for none, and None for one once the run is long."""

    def __init__(self, progress: Callable[[], tuple[float, float]], show: bool | None) -> None:
        self._progress, self._forced = progress, bool(show)
        self._due = {True: 0.0, False: math.inf, None: perf_counter() + LONG_RUN_SECONDS}[show]
        self._bar: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar is not None:
            self._draw()
            self._bar.close()

    def update(self) -> None:
        if perf_counter() >= self._due:
            self._draw()
            self._due = math.inf if self._bar.disable else perf_counter() + REFRESH_SECONDS

    def _draw(self) -> None:
        done, total = self._progress()
        ticks = round(_TICKS * done / total) if total else _TICKS
        if self._bar is None:
            # A text bar, because Rich's shows nothing in a notebook that lacks ipywidgets.
            from tqdm import tqdm

            # With None, tqdm shows the bar only on a terminal.
            disable = False if self._forced or "ipykernel" in sys.modules else None
            self._bar = tqdm(
                total=_TICKS, initial=ticks, leave=self._forced, disable=disable, bar_format=_FORMAT
            )
        self._bar.update(ticks - self._bar.n)

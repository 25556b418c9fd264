"""What the pictures share: their axes, and users' names as plain text."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.text import Text

from evojax_nn.data.coding import printable
from evojax_nn.model import Model

MAX_POINTS = 2000
_MAX_CHARACTERS = 32


@contextmanager
def drawing(ax: Axes | None) -> Iterator[Axes]:
    """The axes to draw on. Afterwards, text that its font cannot show gets an installed font that can."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    yield ax
    for text in ax.findobj(lambda artist: isinstance(artist, Text) and not artist.get_text().isascii()):
        assert isinstance(text, Text)
        font = font_manager.get_font(font_manager.findfont(text.get_fontproperties()))
        families = (_family_with(each) for each in text.get_text() if not font.get_char_index(ord(each)))
        text.set_fontfamily([*text.get_fontfamily(), *dict.fromkeys(filter(None, families))])


def model_of(source: Any) -> Model:
    """A model as it is, or that of a fit or a run."""
    if not isinstance(model := getattr(source, "model", source), Model):
        raise ValueError(f"This picture needs a model, such as result.model, not a {type(source).__name__}.")
    return model


def plain(name: Any) -> str:
    """One line of limited length, in which Matplotlib finds no mathematics."""
    text, half = printable(str(name)), _MAX_CHARACTERS // 2
    if len(text) > _MAX_CHARACTERS:  # Long names often differ only at their ends.
        text = f"{text[:half]}…{text[1 - half :]}"
    return text.replace("$", r"\$")


def name_x_ticks(ax: Axes, names: Sequence[str]) -> None:
    """At 0, 1, 2 and so on. They slant unless they are few and short."""
    fit = len(names) * max(map(len, names)) <= _MAX_CHARACTERS
    slant: dict[str, Any] = {} if fit else {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(range(len(names)), names, fontsize="small", **slant)


def position(wanted: int | str, names: Sequence[str], kind: str) -> int:
    """Of a column that is given by its name or its index."""
    if wanted in names:
        return names.index(wanted)
    if isinstance(wanted, int | np.integer) and 0 <= wanted < len(names):
        return int(wanted)
    raise ValueError(f"The model has no {kind} {wanted!r}. Give an index, or one of {list(names)}.")


def some_rows(n_rows: int, most: int = MAX_POINTS) -> np.ndarray:
    """The same random rows every time, or all."""
    return np.random.default_rng(0).choice(n_rows, min(n_rows, most), replace=False)


def largest(values: np.ndarray, most: int) -> np.ndarray:
    """The indices of the largest values, in rising order of index."""
    return np.sort(np.argsort(-values, kind="stable")[:most])


@cache
def _family_with(character: str) -> str | None:
    for entry in font_manager.fontManager.ttflist:
        # Matplotlib's "Last Resort" has a box for every character.
        is_regular = (entry.weight, entry.style) == (400, "normal") and "Last Resort" not in entry.name
        try:
            if is_regular and font_manager.get_font(entry.fname).get_char_index(ord(character)):
                return entry.name
        except (OSError, RuntimeError):  # Matplotlib's list outlives fonts that were removed.
            continue
    return None

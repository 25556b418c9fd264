"""The library's messages name its arguments. At the command line, those are files, columns and options."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

_OPTIONS = {
    "sample_weight": "--weight",
    "dtype='float32'": "--dtype float32",
    "dtype='float64'": "--dtype float64",
}
_OPTIONS |= {
    name: "--" + name.replace("_", "-") for name in ("max_error", "max_hidden", "max_seconds", "max_weights")
}
_OPTIONS |= {f"split={kind!r}": f"--split {kind}" for kind in ("rows", "blocks")}
# Quoted text is the user's own, so it is matched only to be passed over.
_WORD = re.compile(r"""(?<!\S)`?(\w+(?:='\w+')?)`?(?=[,.:]?(?:\s|$))|(?<!\w)(['"]).*?\2""")


def reworded(message: str, words: Mapping[str, str] = {}) -> str:
    spelled = {**_OPTIONS, **words}
    return _WORD.sub(lambda found: spelled.get(found[1], found[1] or found[0]), message)


def with_lines(note: str, word: str, lines: Sequence[int]) -> str:
    """The library counts a table's rows from 0. A file's user wants its lines, or a workbook's rows."""
    located = re.sub(
        r"(?<= in )row (\d+)(?=;| \(counted)", lambda found: f"{word} {lines[int(found[1])]}", note
    )
    return reworded(located.replace(" (counted from 0)", ""))


@contextmanager
def rewording(**words: str) -> Iterator[None]:
    """Each keyword is an argument, and what to call it in an error."""
    try:
        yield
    except ValueError as error:
        raise ValueError(reworded(str(error), words)) from error

"""The one way to write a file, and the one rule for what it may replace.

An output replaces only an earlier output of its own kind, which is recognised by its content. Any other file
is replaced only on request, and a read-only file never is.
"""

import errno
import os
import re
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple

PathLike = str | os.PathLike[str]

_HEAD_BYTES = 2**16
_WRITE_BITS = 0o222


class Kind(NamedTuple):
    """A kind of output: what messages call it, and whether a file is one."""

    name: str
    recognises: Callable[[Path], bool]

    @classmethod
    def beginning_with(cls, name: str, pattern: bytes) -> "Kind":
        """The kind whose first bytes match a regular expression."""

        def recognises(path: Path) -> bool:
            with path.open("rb") as file:
                return re.match(pattern, file.read(_HEAD_BYTES), re.DOTALL) is not None

        return cls(name, recognises)


# The command line checks a report's path before it imports anything heavy, so this kind is not in `plots`.
REPORT = Kind.beginning_with(
    "an evojax_nn report",
    rb"<!DOCTYPE html>.{,200}default-src 'none'; img-src data:;.{,50}<title>A model of ",
)


class Occupied(ValueError):
    """An output's path holds a file that would be lost. The command line names its own switch."""

    SWITCH = "overwrite=True"


def resolved(path: PathLike) -> Path:
    """The file that a path means. pathlib would raise RuntimeError for `~model.c`, or a loop of links."""
    return Path(os.path.realpath(os.path.expanduser(path)))  # noqa: PTH111


def check_output(path: PathLike, kind: Kind, overwrite: bool = False) -> None:
    """Call this before any work. An empty file, such as `tempfile` makes, holds nothing to lose."""
    try:
        target = writable(path)
    except PermissionError as error:
        raise ValueError(f"Cannot write {path}: {error.strerror}.") from None
    if not overwrite and target.exists() and target.stat().st_size and not kind.recognises(target):
        raise Occupied(
            f"{path} would be lost, as it is not {kind.name}. "
            f"Choose another path, or replace it with {Occupied.SWITCH}."
        )


def writable(path: PathLike) -> Path:
    """The file that a path means, unless no output may go there, even on request."""
    target = resolved(path)
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: there is no folder {target.parent}.")
    if target.is_dir():
        obstacle = "it is a folder"
    elif os.path.lexists(target) and not target.is_file():
        obstacle = "it is not an ordinary file"
    # To root, os.access says that every file is writable.
    elif target.exists() and not (target.stat().st_mode & _WRITE_BITS and os.access(target, os.W_OK)):
        obstacle = "it is read-only"
    elif not os.access(target.parent, os.W_OK):
        obstacle = "its folder is read-only"
    else:
        return target
    raise PermissionError(errno.EACCES, obstacle, os.fspath(path))


@contextmanager
def replacing(path: PathLike) -> Iterator[IO[bytes]]:
    """A new file that takes the place of `path` only once it is whole and on the disk."""
    target = writable(path)
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:  # It names the draft, or no file at all.
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from error
    finally:
        draft.unlink(missing_ok=True)

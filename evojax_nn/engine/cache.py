"""Compiled programs on disk, so that a later process neither traces nor compiles them.

Loading an entry runs its code. So the folder is used only if nobody but the user can write to it.
"""

import hashlib
import os
import pickle
import stat
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import jax
import jaxlib
from jaxlib import xla_client
from platformdirs import user_cache_path

from evojax_nn.core.outputs import replacing, resolved

VARIABLE = "EVOJAX_NN_CACHE"
MAX_BYTES = 200 * 2**20
_DIGEST_BYTES = 32


def chosen_folder() -> Path | None:
    """None if the user has turned the cache off, or has given JAX one of its own."""
    chosen = os.environ.get(VARIABLE) or user_cache_path("evojax_nn", appauthor=False)
    return None if chosen == "off" or jax.config.values["jax_compilation_cache_dir"] else resolved(chosen)


def is_private(folder: Path) -> bool:
    """Whether the folder, which is made if need be, is safe to load code from."""
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        own, *above = (path.stat() for path in (folder, *folder.parents))
    except OSError:
        return False
    if os.name == "nt":  # Windows keeps a user's local folder private by itself.
        return True
    # Whoever can write to a folder above it could swap it for another, unless that folder is sticky.
    return (own.st_uid, own.st_mode & 0o777) == (os.getuid(), 0o700) and all(
        each.st_uid in (0, os.getuid()) and (each.st_mode & stat.S_ISVTX or not each.st_mode & stat.S_IWOTH)
        for each in above
    )


def entry_for(description: str, device: Any) -> Path | None:
    """The file of the program with that description, under this code, these settings and this processor."""
    if (folder := chosen_folder()) is None or not is_private(folder):
        return None
    surroundings = [
        _source_digest(),
        sys.version,
        jax.__version__,
        jaxlib.__version__,
        device.client.platform_version,
        device.device_kind,
        device.id,
        xla_client.get_topology_for_devices([device]).fingerprint(),  # It covers a CPU's instruction sets.
        [os.environ.get(name) for name in ("XLA_FLAGS", "LIBTPU_INIT_ARGS")],
        jax.config.values,
    ]
    return folder / f"jit_{hashlib.sha256(repr([description, surroundings]).encode()).hexdigest()}-cache"


def read(entry: Path) -> Any:
    """What `write` stored, or None if the entry is missing or damaged."""
    with suppress(OSError):
        content = entry.read_bytes()
        if content[:_DIGEST_BYTES] == _digest(entry, content[_DIGEST_BYTES:]):
            entry.touch()  # Many disks do not record reads.
            return pickle.loads(content[_DIGEST_BYTES:])
    return None


def write(entry: Path, value: Any) -> None:
    """A full disk only costs a compilation next time."""
    payload = pickle.dumps(value)
    with suppress(OSError):
        with replacing(entry) as file:
            file.write(_digest(entry, payload) + payload)
        prune(entry.parent, MAX_BYTES)


def prune(folder: Path, max_bytes: int) -> None:
    """Keep the entries that were used last."""
    entries = {path: path.stat() for path in folder.glob("jit_*-cache")}
    for path in sorted(entries, key=lambda path: -entries[path].st_mtime):
        if (max_bytes := max_bytes - entries[path].st_size) < 0:
            path.unlink(missing_ok=True)  # Another process may be pruning too.


def _digest(entry: Path, payload: bytes) -> bytes:
    return hashlib.sha256(entry.name.encode() + payload).digest()


@cache
def _source_digest() -> str:
    """Of all code that a program can hold. A version number would miss edits to a clone."""
    root = Path(__file__).parents[1]
    files = sorted(
        path for package in ("core", "engine", "methods", "network") for path in (root / package).glob("*.py")
    )
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()


_source_digest()  # Now, while the files still are what this process has imported.

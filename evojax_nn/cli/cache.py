"""Compiled programs, kept between runs. Whoever can write to their folder can run code as the user."""

import os
import stat
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import jax
from jax.experimental.compilation_cache.compilation_cache import reset_cache
from platformdirs import user_cache_path

from evojax_nn.cli.terminal import say
from evojax_nn.core.outputs import resolved

VARIABLE = "EVOJAX_NN_CACHE"
MAX_BYTES = 200 * 2**20
_FAULT = "persistent compilation cache entry"


@contextmanager
def compilation_cache() -> Iterator[None]:
    """Use the cache inside this block, unless the user has turned it off or has given JAX one."""
    folder = None if jax.config.values["jax_compilation_cache_dir"] else private_folder()
    if folder is None:
        yield
        return
    # By default JAX keeps only what took a second to compile, and most of our programs take less.
    settings = {"jax_compilation_cache_dir": str(folder), "jax_persistent_cache_min_compile_time_secs": 0.0}
    before = {name: jax.config.values[name] for name in settings}
    _configure(settings)
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.filterwarnings("always", f".*{_FAULT}")
            yield
    finally:
        _configure(before)
        # JAX compiles again if an entry was cut off by a kill or a full disk, but never replaces that entry.
        others = [str(each.message) for each in caught if _FAULT not in str(each.message)]
        prune(folder, MAX_BYTES if len(others) == len(caught) else 0)
        say(*others)


def private_folder() -> Path | None:
    chosen = os.environ.get(VARIABLE) or user_cache_path("evojax_nn", appauthor=False)
    if chosen == "off":
        return None
    folder = resolved(chosen)
    with suppress(OSError):
        folder.mkdir(0o700, parents=True, exist_ok=True)
        if os.name == "nt" or _is_private(folder):  # Windows keeps a user's local folder private by itself.
            return folder
    say(f"Compiled programs are not kept, as {folder} is not private to you. Set {VARIABLE}.")
    return None


def prune(folder: Path, max_bytes: int) -> None:
    """Keep the entries used last. JAX's own bound needs a lock, and fails for good after a kill."""
    with suppress(OSError):  # Another run may be pruning too.
        entries = {path: path.stat() for path in folder.glob("jit_*-cache")}
        for path in sorted(entries, key=lambda path: -entries[path].st_atime):
            if (max_bytes := max_bytes - entries[path].st_size - 1) < 0:
                path.unlink()


def _is_private(folder: Path) -> bool:
    """Whoever can write to a folder above it could swap it for another, unless that folder is sticky."""
    own, *above = (path.stat() for path in (folder, *folder.parents))
    return (own.st_uid, own.st_mode & 0o777) == (os.getuid(), 0o700) and all(
        each.st_uid in (0, os.getuid()) and (each.st_mode & stat.S_ISVTX or not each.st_mode & stat.S_IWOTH)
        for each in above
    )


def _configure(settings: dict[str, object]) -> None:
    for name, value in settings.items():
        jax.config.update(name, value)
    reset_cache()  # JAX reads the settings once, at its first compilation.

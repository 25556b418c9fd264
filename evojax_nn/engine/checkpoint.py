"""The file from which a call resumes.

It is an uncompressed `.npz` with no pickle and no training rows. `header` is UTF-8 JSON with `format`,
`version` (2) and a description of the `call`. Each other array belongs to a section.

- `runs #…/`: The `keys`, stage, steps, status, best weights, mask, score and history of runs that share a
    program. `stage s/` holds the state of those that are in stage s.
- `growth/`: The network of `grow`, its counters and its history.

A run's key is a digest of its table, architecture, mask, stages, seed, start and algorithm version. A later
release of `fit` can therefore reuse the runs that it still needs.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from time import perf_counter

import jax

from evojax_nn.core.archive import read_archive, write_archive
from evojax_nn.core.arrays import Arrays, nested
from evojax_nn.engine import migration

VERSION = 2
MIN_SECONDS_APART = 2.0
MAX_SHARE_OF_TIME = 0.05


class Checkpoint:
    """Named sections of arrays, which belong to one call.

    `call` describes the call by the names that users know, and a file that differs in any is refused. A name
    that only one side has is not compared, so that a later release can add or drop one.
    """

    def __init__(self, path: Path, call: dict[str, str]) -> None:
        self.path, self.call = path, call
        self.sections: dict[str, Arrays] = {}
        self.old_runs: migration.OldRuns | None = None
        self.due = perf_counter() + MIN_SECONDS_APART
        if not path.exists():
            self._write()  # So that a bad path fails before any work.
            return
        header, arrays = read_archive(path, "checkpoint", VERSION)
        with self.reading():
            if header["version"] == 1:
                header, arrays, self.old_runs = migration.migrated_file(header, arrays, call)
            saved = header["call"] | {"call": header["call"]["call"]}  # Every release writes this name.
            changes = [
                f"{name} was {saved[name]}, and is now {value}"
                for name, value in call.items()
                if saved.get(name, value) != value
            ]
            for name, array in arrays.items():
                section, member = name.split("/", 1)
                self.sections.setdefault(section, {})[member] = array
        if changes:
            raise ValueError(
                f"{path} belongs to another call: {'; '.join(changes)}. Choose another path, or delete it."
            )

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Whatever goes wrong with the file's contents inside this block is reported as damage."""
        try:
            yield
        except KeyError as error:
            raise ValueError(f"{self.path} is a damaged checkpoint: it lacks {error}.") from error
        except (AttributeError, IndexError, TypeError, ValueError) as error:
            raise ValueError(f"{self.path} is a damaged checkpoint: {error}.") from error

    def save(self, sections: dict[str, Arrays]) -> None:
        """Replace these sections. If the disk fails, training goes on, and the next save tries again."""
        started = perf_counter()
        self.sections |= sections
        try:
            self._write()
        except OSError as error:
            warnings.warn(
                f"The checkpoint {self.path} could not be written, and still holds its earlier state: "
                f"{error.strerror or error}.",
                RuntimeWarning,
                stacklevel=2,
            )
        self.due = perf_counter() + max(MIN_SECONDS_APART, (perf_counter() - started) / MAX_SHARE_OF_TIME)

    def _write(self) -> None:
        arrays: Arrays = {}
        for name, section in self.sections.items():
            arrays |= nested(name, section)
        write_archive(self.path, "checkpoint", VERSION, {"call": self.call, "jax": jax.__version__}, arrays)

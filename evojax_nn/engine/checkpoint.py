"""The file from which a run or a sweep resumes. docs/checkpoints.md describes it."""

from collections.abc import Sequence
from pathlib import Path
from time import perf_counter

import jax

from evojax_nn.core.archive import PathLike, read_archive, write_archive
from evojax_nn.engine.ledger import nested, under
from evojax_nn.engine.work import Work

VERSION = 1
MIN_SECONDS_APART = 2.0
MAX_SHARE_OF_TIME = 0.05


class Checkpoint:
    """`identity` holds all that decides the result, by name. A file that differs in any of it is refused."""

    def __init__(self, path: PathLike, identity: dict[str, str]) -> None:
        self.path, self.identity = Path(path).expanduser(), identity
        self.due = 0.0
        self.n_shares: int | None = None  # Into how many pools each group of runs was dealt.
        self._saved = None
        if self.path.exists():
            header, self._saved = read_archive(self.path, "checkpoint", VERSION)
            saved, self.n_shares = header.get("identity"), header.get("shares")
            if not (
                isinstance(saved, dict) and isinstance(self.n_shares, int | None) and (self.n_shares or 1) > 0
            ):
                raise ValueError(f"{self.path} is a damaged checkpoint: its header is not as written.")
            self._check(saved)

    def resume(self, works: Sequence[Work]) -> None:
        """Restore `works` from the file. Without one, write it, so that a bad path fails before any work."""
        if self._saved is None:
            return self.save(works)
        try:
            for index, work in enumerate(works):
                work.restore(under(index, self._saved))
        except KeyError as error:
            raise ValueError(f"{self.path} is a damaged checkpoint: it lacks {error}.") from error
        except (IndexError, TypeError, ValueError) as error:
            raise ValueError(f"{self.path} is a damaged checkpoint: {error}.") from error
        self._saved, self.due = None, perf_counter() + MIN_SECONDS_APART

    def save(self, works: Sequence[Work]) -> None:
        started = perf_counter()
        arrays = {
            name: array for i, work in enumerate(works) for name, array in nested(i, work.to_arrays()).items()
        }
        header = {"identity": self.identity, "shares": self.n_shares, "jax": jax.__version__}
        write_archive(self.path, "checkpoint", VERSION, header, arrays)
        self.due = perf_counter() + max(MIN_SECONDS_APART, (perf_counter() - started) / MAX_SHARE_OF_TIME)

    def _check(self, saved: dict[str, str]) -> None:
        if differing := [
            name for name in self.identity | saved if saved.get(name) != self.identity.get(name)
        ]:
            changes = "; ".join(
                f"{name} was {saved.get(name)}, and is now {self.identity.get(name)}" for name in differing
            )
            raise ValueError(
                f"{self.path} belongs to another call: {changes}. Choose another path, or delete it."
            )

"""What the driver runs and a checkpoint saves."""

from typing import Protocol

from evojax_nn.engine.ledger import Arrays


class Work(Protocol):
    @property
    def is_finished(self) -> bool: ...

    def advance(self, seconds: float) -> None:
        """Go on for about that long. Where the pauses fall must not change the result."""

    def progress(self) -> tuple[int, int]:
        """How much is done, and of what total."""

    def to_arrays(self) -> Arrays:
        """All that `restore` needs to go on from here."""

    def restore(self, arrays: Arrays) -> None: ...

"""Searches that run on their fold's training rows, and then go on from there on all rows."""

from collections.abc import Callable

from evojax_nn.core.objective import Candidate
from evojax_nn.engine.ledger import Arrays, nested, under
from evojax_nn.engine.pool import Pool


class Relay:
    """Two pools as one piece of work. Each run of the second starts where its run in the first ended."""

    def __init__(self, first: Pool, make_second: Callable[[Candidate], Pool]) -> None:
        self.first, self._make_second = first, make_second
        self.second = self._handed_over()

    @property
    def is_finished(self) -> bool:
        return self.second.is_finished

    def advance(self, seconds: float) -> None:
        if self.first.is_finished:
            return self.second.advance(seconds)
        self.first.advance(seconds)
        if self.first.is_finished:
            self.second = self._handed_over()

    def progress(self) -> tuple[int, int]:
        """In work, since the steps of different relays differ greatly in cost."""
        (done, total), (later, more) = self.first.progress(), self.second.progress()
        cost = self.first.objective.allowed.shape[-1] ** 2
        return cost * (done + later), cost * (total + more)

    def to_arrays(self) -> Arrays:
        return nested("first", self.first.to_arrays()) | nested("second", self.second.to_arrays())

    def restore(self, arrays: Arrays) -> None:
        self.first.restore(under("first", arrays))
        self.second.restore(under("second", arrays))

    def _handed_over(self) -> Pool:
        return self._make_second(Candidate(self.first.ledger.weights, self.first.ledger.active))

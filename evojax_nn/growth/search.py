"""The algorithm itself, which can be paused, saved and resumed between its rounds."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from evojax_nn.core.arrays import Arrays
from evojax_nn.core.status import Status
from evojax_nn.growth.new_node import PROGRAMS, add_node
from evojax_nn.growth.nodes import n_nodes, with_node, without_node
from evojax_nn.growth.refiner import Refiner
from evojax_nn.network.network import Network

SCALINGS = (0.5, 0.25, 0.1)
# Patterns come singly until this many are learned, and in growing blocks after that.
FIRST_BLOCK_AT = 64
HISTORY = np.dtype(
    [("step", np.int64), ("event", "U13"), ("patterns", np.int64), ("nodes", np.int32), ("loss", float)]
)


@dataclass
class Growth:
    """Between rounds, `net` meets the tolerance on the first `count` patterns."""

    refiner: Refiner
    seed: int
    node_init: str
    max_hidden: int
    plain: bool
    net: Network = field(init=False)
    count: int = 0
    block: int = 1
    draws: int = 0
    steps: int = 0
    status: Status = Status.RUNNING
    _history: list[np.ndarray] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.patterns = self.refiner.patterns
        self.net = self._random(1)[0]

    def progress(self) -> tuple[int, int]:
        return self.count, len(self.patterns)

    def rounds(self) -> Generator[None, None, None]:
        """Yield after each round, however long it takes."""
        while self.status is Status.RUNNING:
            if self.count < len(self.patterns):
                self._learn_more()
            elif self.plain or not self._drop_a_node():
                self.status = Status.TOLERANCE
            yield

    def history(self) -> np.ndarray:
        return np.concatenate([np.empty(0, HISTORY), *self._history])

    def _learn_more(self) -> None:
        fails = self.patterns.running_misfit(self.net)[self.count :] > 1
        if not fails[0]:  # These cost no training.
            self.count += int(fails.argmax()) if fails.any() else len(fails)
            return self._note("pattern added", self.net, self.count)
        count = min(self.count + self.block, len(self.patterns))
        self._note("pattern added", self.net, count)
        net = self._trained([self.net], count)
        if not self._meets(net, count):
            self._note("stall", net, count)
            if count > self.count + 1:
                return self._fall_back(net, count)
            net = self._escaped(net, count)
            while not self._meets(net, count) and n_nodes(net) < self.max_hidden:
                net = self._grown(net, count)
            if not self._meets(net, count):
                return self._finish_on_all(net)
        self.net, self.count = net, count
        self.block = 2 * self.block if count >= FIRST_BLOCK_AT else 1

    def _fall_back(self, stalled: Network, count: int) -> None:
        """After a block fails, keep as many of its patterns as were learned, and go on from the next."""
        learned = np.flatnonzero(self.patterns.first(count).running_misfit(stalled) <= 1) + 1
        if len(learned) and learned[-1] > self.count:
            self.net, self.count = stalled, int(learned[-1])
        self.block = 1

    def _escaped(self, stalled: Network, count: int) -> Network:
        """The best of the stalled network and of attempts to leave its minimum with no new node."""
        starts = [replace(stalled, weights=factor * stalled.weights) for factor in SCALINGS]
        attempts = [[start] for start in starts] if self.plain else [self._filled(starts, n_nodes(stalled))]
        found = [stalled]
        for attempt in attempts:
            self._note("scaling", attempt[0], count)
            found.append(self._trained(attempt, count))
        return self._best(found, count)

    def _grown(self, stalled: Network, count: int) -> Network:
        starts = []
        if self.node_init in PROGRAMS and n_nodes(stalled) == n_nodes(self.net):
            starts.append(add_node(self.net, self.patterns.first(count), PROGRAMS[self.node_init]))
        for drawn in self._random(n_nodes(stalled) + 1)[len(starts) :]:
            incoming, outgoing = drawn.layers
            starts.append(with_node(stalled, incoming[0], outgoing[:, 0] * (1 if self.plain else 0.1)))
        self._note("node added", starts[0], count)
        net = self._trained(starts, count)
        if self._meets(net, count):
            return net
        self._note("stall", net, count)
        return self._escaped(net, count)

    def _finish_on_all(self, net: Network) -> None:
        """No node may be added, so make the best of those there are."""
        count = len(self.patterns)
        self._note("pattern added", net, count)
        net = self._trained([net], count)
        self.net, self.count = net if self._meets(net, count) else self._escaped(net, count), count
        if not self._meets(self.net, count):
            self.status = Status.MAX_HIDDEN

    def _drop_a_node(self) -> bool:
        if n_nodes(self.net) == 1:
            return False
        smaller = [without_node(self.net, node, self.patterns.inputs) for node in range(n_nodes(self.net))]
        starts = sorted(smaller, key=self.patterns.misfit)[: (self.refiner.population + 1) // 2]
        self._note("pruning", starts[0], self.count)
        net = self._trained(self._filled(starts, n_nodes(self.net) - 1), self.count)
        if dropped := self._meets(net, self.count):
            self.net = net
        self._note("node dropped" if dropped else "node kept", self.net, self.count)
        return dropped

    def _trained(self, starts: Sequence[Network], count: int) -> Network:
        nets, errors = self.refiner.refine(starts, count)
        self._record("step", n_nodes(starts[0]), count, errors, self.steps + 1 + np.arange(len(errors)))
        self.steps += len(errors)
        return self._best([*nets, *starts[:1]], count)

    def _best(self, nets: Sequence[Network], count: int) -> Network:
        """The nearest to the tolerance or, of those that meet it, the best on the whole table."""
        misfits = np.nan_to_num(
            [self.patterns.running_misfit(net)[[count - 1, -1]] for net in nets], nan=np.inf
        )
        return nets[np.lexsort((misfits[:, 1], np.maximum(misfits[:, 0], 1)))[0]]

    def _meets(self, net: Network, count: int) -> bool:
        return self.patterns.first(count).misfit(net) <= 1

    def _random(self, width: int) -> list[Network]:
        self.draws += 1
        return self.refiner.draw(width, (self.seed, self.draws))

    def _filled(self, starts: list[Network], width: int) -> list[Network]:
        """A whole population: `starts`, then random networks."""
        return [*starts, *self._random(width)][: self.refiner.population]

    def _note(self, event: str, net: Network, count: int) -> None:
        self._record(
            event, n_nodes(net), count, self.patterns.first(count).running_errors(net)[:, -1:].T, self.steps
        )

    def _record(
        self, event: str, width: int, count: int, errors: np.ndarray, steps: np.ndarray | int
    ) -> None:
        rows = np.empty(len(errors), HISTORY)
        rows["step"], rows["event"], rows["patterns"], rows["nodes"] = steps, event, count, width
        rows["loss"] = ((errors + self.patterns.floor) * self.refiner.problem.error_scale).mean(axis=1)
        self._history.append(rows)

    def to_arrays(self) -> Arrays:
        counters = [n_nodes(self.net), self.count, self.block, self.draws, self.steps, self.status]
        return {
            "weights": self.net.weights,
            "counters": np.array(counters, np.int64),
            "history": self.history(),
        }

    def restore(self, arrays: Arrays) -> None:
        width, self.count, self.block, self.draws, self.steps, status = arrays["counters"].tolist()
        self.net = Network.dense(self.net.architecture.with_hidden((width,)), arrays["weights"])
        self.status, self._history = Status(status), [arrays["history"]]

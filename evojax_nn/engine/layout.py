"""How runs are spread over devices, cores and the slots of a batch."""

from dataclasses import dataclass
from typing import Any

import jax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from evojax_nn.core.backend import Backend, current_device
from evojax_nn.core.cores import n_cores
from evojax_nn.core.method import Method
from evojax_nn.engine.buckets import padded_slots
from evojax_nn.network.objective import NetworkObjective

MAX_CHUNK_STEPS = 1024
# A lockstep loop copies its whole history buffer in every step, so a batch of runs keeps a short one.
BATCH_HISTORY = 128
# A CPU's batch takes about this many steps of every slot in a second, which hides the host's work.
STEPS_A_SECOND = 200
# A batch may fill a quarter of an accelerator's memory in float32, and half in float64.
BYTES_AN_ELEMENT = 16
ASSUMED_MEMORY = 2**33


@dataclass(frozen=True)
class Layout:
    """What all batches of one `execute` have in common.

    Attributes:
        devices: The devices that share the slots of a batch.
        max_runs: If the caller only ever has a few runs, how many. One batch then holds them all.
        history_length: How many steps a chunk can record.
    """

    backend: Backend
    devices: tuple[Any, ...]
    max_runs: int | None
    history_length: int

    @classmethod
    def of(cls, backend: Backend, max_runs: int | None, history: bool) -> "Layout":
        device = current_device()
        is_shared = max_runs is None and jax.default_device.value is None
        devices = tuple(jax.local_devices()) if is_shared else (device,)
        return cls(
            backend, devices, max_runs, history * (MAX_CHUNK_STEPS if max_runs == 1 else BATCH_HISTORY)
        )

    @property
    def lockstep(self) -> bool:
        """Whether a device steps its slots together. In turn, a run costs nothing once it has ended."""
        return self.backend.is_accelerator and self.max_runs != 1

    @property
    def is_sharded(self) -> bool:
        return len(self.devices) > 1

    @property
    def n_workers(self) -> int:
        """How many batches run at once. JAX sees a CPU as one device, so threads give each core its own."""
        return 1 if self.max_runs or self.is_sharded or self.lockstep else n_cores()

    def n_slots(
        self, method: Method, objective: NetworkObjective, n_runs: int, are_long: bool = False
    ) -> int:
        """The size of a batch, over all of its devices. Runs `are_long` if each outlasts the host's work."""
        if self.max_runs:
            return self.max_runs
        if self.lockstep:
            memory = (self.devices[0].memory_stats() or {}).get("bytes_limit", ASSUMED_MEMORY)
            most = memory // (BYTES_AN_ELEMENT * method.working_elements(objective))
            most = min(most, padded_slots(-(-n_runs // len(self.devices))))
        elif are_long:  # A program for one run has fewer kernels to compile than a loop over several.
            most = 1
        else:
            most = int(self.first_pace(method, objective) / STEPS_A_SECOND)
        return max(min(most, self.backend.max_slots), 1) * len(self.devices)

    def first_pace(self, method: Method, objective: NetworkObjective) -> float:
        """A guess at the steps in a second, over all slots."""
        n_weights = objective.architecture.n_weights
        return self.backend.work_a_second / (method.step_work(n_weights) * n_weights * objective.table_length)

    def placed(self, tree: Any, *axes: str) -> Any:
        """`tree` on the devices: whole on each, or split along the named first axis."""
        return jax.device_put(tree, self._sharding(axes))

    def placed_shapes(self, tree: Any, *axes: str) -> Any:
        """The shapes of what `placed` would return."""
        sharding = self._sharding(axes)
        return jax.tree.map(
            lambda leaf: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype, sharding=sharding), tree
        )

    def _sharding(self, axes: tuple[str, ...]) -> NamedSharding | None:
        return NamedSharding(Mesh(self.devices, "runs"), PartitionSpec(*axes)) if self.is_sharded else None

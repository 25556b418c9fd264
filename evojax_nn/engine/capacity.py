"""How many runs a batch holds, and where."""

import jax

from evojax_nn.core.cores import n_cores
from evojax_nn.core.method import Method
from evojax_nn.engine.batch import Layout
from evojax_nn.network.objective import NetworkObjective

# Roughly the multiply-adds that a CPU core does in a second. It sizes the first chunk; the clock, the rest.
WORK_A_SECOND = 4e10
ACCELERATOR_WORK_A_SECOND = 1e12
MAX_CPU_SLOTS = 256
MAX_ACCELERATOR_SLOTS = 16384
# A batch may fill a quarter of an accelerator's memory in float32, and half in float64.
BYTES_AN_ELEMENT = 16
ASSUMED_MEMORY = 2**33
# A lockstep loop copies its whole history buffer in every step, so a batch keeps a short one.
BATCH_HISTORY = 128


def step_work(method: Method, objective: NetworkObjective) -> int:
    n_weights = objective.allowed.shape[-1]
    return method.step_work(n_weights) * n_weights * objective.table_length


def first_pace(method: Method, objective: NetworkObjective) -> float:
    """A guess at the steps a second, over all slots."""
    return (ACCELERATOR_WORK_A_SECOND if prefers_lockstep() else WORK_A_SECOND) / step_work(method, objective)


def prefers_lockstep() -> bool:
    return jax.default_backend() != "cpu"


def sweep_layout(history: bool) -> Layout:
    devices = tuple(jax.local_devices())
    shared = devices if len(devices) > 1 else ()
    return Layout(shared, prefers_lockstep(), alone=False, history_length=BATCH_HISTORY * history)


def n_workers(layout: Layout) -> int:
    """How many batches run at once. JAX sees a CPU as one device, so threads give each core its own."""
    return 1 if layout.devices or layout.lockstep else n_cores()


def n_slots(layout: Layout, method: Method, objective: NetworkObjective, n_runs: int) -> int:
    """The size of a batch over all of its devices."""
    n_devices = len(layout.devices) or 1
    if layout.lockstep:
        # Empty slots cost as much as full ones here, so a small sweep gets a smaller batch.
        memory = (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit", ASSUMED_MEMORY)
        fit = memory // (BYTES_AN_ELEMENT * method.working_elements(objective))
        most = min(MAX_ACCELERATOR_SLOTS, fit, 1 << (-(-n_runs // n_devices) - 1).bit_length())
    else:
        # About 200 steps of every slot in a second: enough to hide the host's work between chunks.
        most = min(MAX_CPU_SLOTS, int(WORK_A_SECOND / 200 / step_work(method, objective)))
    return max(most, 1) * n_devices

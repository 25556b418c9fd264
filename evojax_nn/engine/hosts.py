"""The only traffic between the processes of a `jax.distributed` job: before the runs, and after them."""

import io
from collections.abc import Callable, Sequence
from itertools import count

import jax
import numpy as np

from evojax_nn.core.arrays import Arrays, nested, under
from evojax_nn.engine.pool import Pool
from evojax_nn.engine.results import Results

# JAX's heartbeats end a job in which a process has died, so a process that is only slow may take any time.
PATIENCE_MILLISECONDS = 365 * 24 * 3600 * 1000
_meetings = count()


def check_agreement(describe: Callable[[], dict[str, str]]) -> bool:
    """Whether there are other processes. If they have made different calls, all of them refuse."""
    if jax.process_count() == 1:
        return False
    first, *others = _exchange({name: np.array(value) for name, value in describe().items()})
    differing = {
        name for other in others for name in first | other if str(first.get(name)) != str(other.get(name))
    }
    if differing:
        raise ValueError(
            f"Every process must make the same call, but they differ in: {', '.join(sorted(differing))}."
        )
    return True


def deal(pools: Sequence[Pool]) -> None:
    """Keep every n-th run for this process, with whatever any process's checkpoint holds of it."""
    share_results(pools)
    dealt = 0
    for pool in pools:
        numbers, dealt = dealt + np.arange(len(pool.owner)), dealt + len(pool.owner)
        pool.is_local = numbers % jax.process_count() == jax.process_index()


def share_results(pools: Sequence[Pool]) -> None:
    """Give every process each run's furthest result."""
    own: Arrays = {}
    for number, pool in enumerate(pools):
        if pool.results.has_begun.any():
            own |= nested(number, pool.results.to_arrays())
    for arrays in _exchange(own):
        for number, pool in enumerate(pools):
            if theirs := under(number, arrays):
                runs = np.arange(len(pool.owner))
                is_taken = pool.results.adopt(runs, Results.from_arrays(theirs), runs)
                pool.has_start |= is_taken & (pool.results.position == 0)


def _exchange(arrays: Arrays) -> list[Arrays]:
    """Every process's arrays, in order. Their names and shapes may differ."""
    from jax._src.distributed import global_state
    from jax.experimental.multihost_utils import process_allgather

    packed = io.BytesIO()
    np.savez(packed, allow_pickle=False, **arrays)
    own = np.frombuffer(packed.getvalue(), np.uint8)
    # On CPUs a collective waits only 30 seconds to connect and 30 minutes to finish, so all meet first.
    # JAX has no public barrier but that collective itself.
    if (client := global_state.client) is not None:
        client.wait_at_barrier(f"evojax_nn {next(_meetings)}", PATIENCE_MILLISECONDS)
    with jax.set_mesh(None):
        with jax.enable_x64(True):
            lengths = process_allgather(np.int64(own.size))
        gathered = process_allgather(np.pad(own, (0, lengths.max() - own.size)))
    return [
        dict(np.load(io.BytesIO(row[:length].tobytes())))
        for row, length in zip(gathered, lengths, strict=True)
    ]

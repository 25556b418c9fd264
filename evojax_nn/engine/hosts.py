"""The only traffic between the processes of a `jax.distributed` job: one exchange before, and one after."""

import io

import jax
import numpy as np

from evojax_nn.engine.ledger import Arrays


def exchange(arrays: Arrays) -> list[Arrays]:
    """Every process's arrays, in order. Their names and shapes may differ."""
    if jax.process_count() == 1:
        return [arrays]
    from jax.experimental.multihost_utils import process_allgather

    packed = io.BytesIO()
    np.savez(packed, allow_pickle=False, **arrays)
    own = np.frombuffer(packed.getvalue(), np.uint8)
    with jax.enable_x64(True):
        lengths = process_allgather(np.int64(own.size))
    gathered = process_allgather(np.pad(own, (0, lengths.max() - own.size)))
    return [
        dict(np.load(io.BytesIO(row[:length].tobytes())))
        for row, length in zip(gathered, lengths, strict=True)
    ]


def check_agreement(identity: dict[str, str]) -> None:
    """Refuse to pool results of different calls. This also connects the processes while all are idle."""
    first, *others = exchange({name: np.array(value) for name, value in identity.items()})
    differing = {
        name for other in others for name in first | other if str(first.get(name)) != str(other.get(name))
    }
    if differing:
        raise ValueError(
            f"Every process must make the same call, but they differ in: {', '.join(sorted(differing))}."
        )

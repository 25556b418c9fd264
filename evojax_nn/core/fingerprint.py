"""Short digests that tell data and functions apart, and are the same in every process."""

import hashlib
import re
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np

from evojax_nn.core import noise


def of_arrays(*arrays: Any) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(repr(np.shape(array)).encode())
        digest.update(np.ascontiguousarray(array).tobytes())
    return f"#{digest.hexdigest()[:16]}"


def of_program(traced: Any) -> str:
    """Of what `jax.make_jaxpr` returns, with the values that the function read from around it."""
    text = re.sub(r" at 0x[0-9a-fA-F]+", "", str(traced))
    # An inner `jit` keeps its own constants, and the text shows none of them.
    constants = (constant for program in nested(traced) for constant in getattr(program, "consts", ()))
    return of_arrays(text.encode(), *map(noise.as_data, constants))


def nested(program: Any) -> Iterator[Any]:
    """A traced program, then all those inside it, such as the body of a loop."""
    yield program
    for equation in program.eqns:
        for inner in jax.tree.leaves(list(equation.params.values())):
            if hasattr(inner, "eqns"):
                yield from nested(inner)

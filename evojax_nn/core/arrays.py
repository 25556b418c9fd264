"""The types of arrays, and flat dictionaries of them as files hold them."""

from typing import Any, TypeAlias

import numpy as np

AnyArray: TypeAlias = Any  # A NumPy or a JAX array.
Arrays: TypeAlias = dict[str, np.ndarray]


def nested(prefix: object, arrays: Arrays) -> Arrays:
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def under(prefix: object, arrays: Arrays) -> Arrays:
    """The inverse of `nested`."""
    start = f"{prefix}/"
    return {name.removeprefix(start): array for name, array in arrays.items() if name.startswith(start)}

"""Random arrays from a keyed integer hash.

On small networks `jax.random` costs more than the network does, to run and to compile. These draws fuse
into whatever uses them. `stream` tells apart the draws made from one key, in place of splitting it.
"""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike, DTypeLike

_GOLDEN_RATIO = np.uint32(0x9E3779B9)


def _mix(word: Array) -> Array:
    """MurmurHash3's finaliser: a bijection in which every input bit reaches every output bit."""
    word = (word ^ (word >> 16)) * np.uint32(0x85EBCA6B)
    word = (word ^ (word >> 13)) * np.uint32(0xC2B2AE35)
    return word ^ (word >> 16)


def as_key(key_data: ArrayLike) -> Array:
    # Named, because other generators draw a whole batch from its first key under `vmap`.
    return jax.random.wrap_key_data(jnp.asarray(key_data), impl="threefry2x32")


def as_data(value: Any) -> Any:
    """A key as its integers, which NumPy can hold. Anything else as it is."""
    return jax.random.key_data(value) if _is_key(value) else value


def from_data(data: Array, like: Any) -> Array:
    """The inverse of `as_data`, for a value of the type of `like`."""
    return jax.random.wrap_key_data(data, dtype=like.dtype) if _is_key(like) else data


def _is_key(value: Any) -> bool:
    return hasattr(value, "dtype") and jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key)


def bits(key: Array, stream: ArrayLike, shape: tuple[int, ...]) -> Array:
    """32 random bits an element. An array of streams broadcasts against `shape`."""
    first, second = jax.random.key_data(key)
    counter = lax.iota(np.uint32, math.prod(shape)).reshape(shape)
    return _mix(_mix(counter + first) + (second + jnp.asarray(stream, np.uint32) * _GOLDEN_RATIO))


def fold_in(key: Array, number: ArrayLike) -> Array:
    """A new key for each number. Like any key here, it also works with `jax.random`."""
    return as_key(bits(key, number, (2,)))


def fraction(words: Array, low_bit: int, n_bits: int, dtype: DTypeLike) -> Array:
    """A field of `words` as a uniform number strictly between 0 and 1."""
    field = (words >> low_bit) & (2**n_bits - 1)
    return (field.astype(jnp.int32).astype(dtype) + 0.5) * 2.0**-n_bits


def uniform(key: Array, stream: int, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Uniform numbers strictly between 0 and 1."""
    return fraction(bits(key, stream, shape), 0, 23, dtype)


def triangular(words: Array, dtype: DTypeLike) -> Array:
    """The low 16 bits of `words` as a triangular number of mean 0 and variance 1."""
    return (fraction(words, 0, 8, dtype) - fraction(words, 8, 8, dtype)) * math.sqrt(6)


def integers(key: Array, stream: int, shape: tuple[int, ...], count: int) -> Array:
    """Uniform integers from 0 to `count` - 1."""
    return lax.rem(bits(key, stream, shape), np.uint32(count)).astype(jnp.int32)

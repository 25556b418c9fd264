"""The change of variables that gives every parameter a size near 1, as a network's weights have.

A parameter is `origin + scale * weight`. Methods see only the weights, so their defaults suit all units.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

# An array's entries share one scale unless their logarithms have a larger standard deviation than this.
# Random draws from a normal or a uniform distribution have about 1.1.
MAX_LOG_SPREAD = 2.0
# Bounds that are this many times wider than the start is large only guard it, and say nothing of its size.
LOOSE_BOUNDS = 1000.0


@dataclass(frozen=True)
class Variables:
    """All arrays are flat.

    Attributes:
        forms: The shape and type of each of the user's arrays.
        start: The user's start, as weights.
        origin: Zero, or the bound that is nearest to it. So a pruned weight is a parameter of zero.
        scale: A power of two, by which numbers are multiplied without rounding.
        bounds: The lowest and the highest parameters, in the user's units.
    """

    forms: tuple[jax.ShapeDtypeStruct, ...]
    start: Array
    origin: Array
    scale: Array
    bounds: tuple[Array, Array] | None

    @classmethod
    def of(
        cls,
        forms: tuple[jax.ShapeDtypeStruct, ...],
        start: Sequence[Any],
        bounds: tuple[Sequence[Any], Sequence[Any]] | None,
        scale: Sequence[Any] | None,
    ) -> "Variables":
        dtype = jnp.result_type(jnp.float32, *(form.dtype for form in forms))

        def flat(leaves: Sequence[Any]) -> list[Array]:
            pairs = zip(leaves, forms, strict=True)
            return [jnp.broadcast_to(jnp.asarray(leaf, dtype), form.shape).ravel() for leaf, form in pairs]

        values, sizes = jnp.concatenate(flat(start)), jnp.concatenate([_sizes(each) for each in flat(start)])
        origin, limits = jnp.zeros_like(values), None
        if bounds is not None:
            low, high = limits = jnp.concatenate(flat(bounds[0])), jnp.concatenate(flat(bounds[1]))
            radius = (high - low) / 2
            is_loose = jnp.isinf(radius) | ((sizes > 0) & (radius > LOOSE_BOUNDS * sizes))
            sizes = jnp.where(is_loose, sizes, radius)
            # Traced bounds cannot be refused, so crossed ones make the run's status `NOT_FINITE`.
            origin, values = (
                jnp.where(low <= high, jnp.clip(0, low, high), jnp.nan),
                jnp.clip(values, low, high),
            )
        sizes = power_of_two(sizes if scale is None else jnp.concatenate(flat(scale)))
        return cls(forms, (values - origin) / sizes, origin, sizes, limits)

    @property
    def limits(self) -> tuple[Array, Array] | None:
        """The lowest and the highest weights."""
        if self.bounds is None:
            return None
        return (self.bounds[0] - self.origin) / self.scale, (self.bounds[1] - self.origin) / self.scale

    def flat_parameters(self, weights: Array) -> Array:
        """They lie within the bounds whatever a method proposes, so the function never sees any others."""
        if self.bounds is None:
            return self.scale * weights
        return jnp.clip(self.origin + self.scale * weights, *self.bounds)

    def inner_parameters(self, weights: Array) -> Array:
        """Where to take derivatives: a hair inside a bound of zero, on which a square root has none."""
        if self.bounds is None:
            return self.flat_parameters(weights)
        low, high = self.bounds
        margin = jnp.minimum(jnp.finfo(low.dtype).eps ** 2 * self.scale, (high - low) / 2)
        return jnp.clip(self.flat_parameters(weights), low + margin, high - margin)

    def split(self, flat: Array) -> list[Array]:
        edges = pairwise(accumulate((form.size for form in self.forms), initial=0))
        return [
            flat[low:high].reshape(form.shape).astype(form.dtype)
            for (low, high), form in zip(edges, self.forms, strict=True)
        ]


def power_of_two(sizes: Array) -> Array:
    """The nearest power of two, or 1 where a size is zero or not finite."""
    largest = jnp.finfo(sizes.dtype).maxexp - 2
    exponent = jnp.where(
        (sizes > 0) & jnp.isfinite(sizes), jnp.log2(sizes).round().clip(-largest, largest), 0
    )
    # `exp2` rounds, so the exponent is written into the number's bits.
    bits = (exponent.astype(f"int{8 * sizes.dtype.itemsize}") + largest + 1) << jnp.finfo(sizes.dtype).nmant
    return bits.view(sizes.dtype)


def _sizes(values: Array) -> Array:
    """The typical size of each entry of one array, or 0 where the start shows none."""
    sizes = jnp.abs(values)
    if values.size < 2:
        return sizes
    logs, is_known = jnp.log(sizes), sizes > 0
    # An entry that happens to start near zero must move as freely as its neighbours do.
    return jnp.where(logs.std(where=is_known) < MAX_LOG_SPREAD, sizes.mean(where=is_known), sizes)

"""A user's pytree of parameters, and the bounds and scales that are given in its shape."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np


@dataclass(frozen=True)
class Parameters:
    """A pytree whose numbers are solved for. Its other leaves, such as functions and flags, pass through."""

    structure: Any
    leaves: list[Any]
    positions: list[int]  # Of the leaves that are numbers.

    @classmethod
    def of(cls, start: Any) -> "Parameters":
        leaves, structure = jax.tree.flatten(start)
        if any(_is_of_type(leaf, jnp.complexfloating) for leaf in leaves):
            raise ValueError("start must be real. Give the real and imaginary parts as separate parameters.")
        positions = [index for index, leaf in enumerate(leaves) if _is_of_type(leaf, jnp.number)]
        if not sum(np.size(leaves[index]) for index in positions):
            raise ValueError(f"start must be an array, or a pytree that holds arrays, not {start!r}.")
        return cls(structure, leaves, positions)

    @property
    def values(self) -> list[Any]:
        return [self.leaves[index] for index in self.positions]

    @property
    def forms(self) -> tuple[jax.ShapeDtypeStruct, ...]:
        """The shape and type of each value. Whole numbers are taken as floats."""
        return tuple(
            jax.ShapeDtypeStruct(np.shape(value), jnp.result_type(value, float)) for value in self.values
        )

    def with_values(self, values: Iterable[Any]) -> Any:
        replaced = dict(zip(self.positions, values, strict=True))
        return self.structure.unflatten(replaced.get(index, leaf) for index, leaf in enumerate(self.leaves))

    def matched(self, name: str, given: Any) -> list[Any]:
        """An entry for each value, from one number or from a pytree like the start."""
        refusal = f"{name} must be a number, or a pytree with the structure and shapes of start"
        if _is_of_type(given, jnp.number) and np.ndim(given) == 0:
            return [given] * len(self.positions)
        try:
            parts = self.structure.flatten_up_to(given)
            entries = [_as_array(parts[index]) for index in self.positions]
            for entry, value in zip(entries, self.values, strict=True):
                np.broadcast_to(np.broadcast_to(0, np.shape(entry)), np.shape(value))
        except (TypeError, ValueError) as error:
            raise ValueError(f"{refusal}. {error}") from None
        return entries


def _as_array(entry: Any) -> Any:
    array = jnp.asarray(entry) if isinstance(entry, list | tuple) else entry
    if not _is_of_type(array, jnp.number):
        raise ValueError(f"It holds {entry!r}. A side with no bound is written as -inf or inf.")
    return array


def _is_of_type(leaf: Any, kind: type) -> bool:
    is_numeric = isinstance(leaf, int | float | complex | np.generic | np.ndarray | jax.Array)
    return is_numeric and jnp.issubdtype(leaf.dtype if hasattr(leaf, "dtype") else type(leaf), kind)

"""The kinds of number that a method's settings can be, as annotations that carry their own check."""

import math
import sys
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Annotated, Any

import numpy as np

MAX_COUNT = 2**31 - 1
DIRECTIONS = {"rising": 1, "falling": -1, "free": 0}


@dataclass(frozen=True)
class Number:
    """A closed range. Unless it is `static`, the number is traced: changing it never recompiles."""

    low: float
    high: float
    description: str
    whole: bool = False
    static: bool = False
    optional: bool = False

    def checked(self, name: str, value: Any) -> Any:
        """`value` as a plain int or float, so that 1 and 1.0 share a compiled program.

        Under the caller's `jit` or `vmap` the value is unknown, and only its shape and type can be checked.
        """
        if type(value) is int and self.whole and self.low <= value <= self.high:  # A sweep has many seeds.
            return value
        # Models check numbers here too, and must not import JAX. Without it, there are no tracers.
        if (jax := sys.modules.get("jax")) and isinstance(value, jax.core.Tracer):
            return self._checked_tracer(name, value)
        if value is None and self.optional:
            return None
        if getattr(value, "shape", None) == ():
            value = value.item()
        is_number = isinstance(value, Integral if self.whole else Real) and not isinstance(value, bool)
        if not (is_number and self.low <= value <= self.high):
            raise ValueError(f"{name} must be {self.description}, not {value!r}.")
        return int(value) if self.whole else float(value)

    def _checked_tracer(self, name: str, value: Any) -> Any:
        if self.static:
            raise ValueError(f"{name} sets the shape of the program, so `jit` and `vmap` cannot trace it.")
        if value.shape or (self.whole and value.dtype.kind not in "iu"):
            raise ValueError(f"{name} must be {self.description}, not {value.aval.str_short()}.")
        return value


COUNT = Number(0, MAX_COUNT, f"a whole number from 0 to {MAX_COUNT:,}", whole=True)
POSITIVE = Number(math.ulp(0.0), 1e30, "a number above 0 and at most 1e30")

Count = Annotated[int, COUNT]
Patience = Annotated[int, Number(1, MAX_COUNT, f"a whole number from 1 to {MAX_COUNT:,}", whole=True)]
Population = Annotated[int, Number(1, 2**24, f"a whole number from 1 to {2**24:,}", whole=True, static=True)]
Positive = Annotated[float, POSITIVE]
NonNegative = Annotated[float, Number(0, 1e30, "a number from 0 to 1e30")]
Probability = Annotated[float, Number(0, 1, "a number from 0 to 1")]
OptionalProbability = Annotated[float | None, Number(0, 1, "None or a number from 0 to 1", optional=True)]


def as_dtype(dtype: Any) -> np.dtype:
    name = getattr(dtype, "__name__", str(dtype))
    if name not in ("float32", "float64"):
        raise ValueError(f"dtype must be 'float32' or 'float64', not {dtype!r}.")
    return np.dtype(name)


def refuse_listed_pairs(bounds: Any) -> None:
    """SciPy takes a pair for each variable. With two variables, that would pass for (lows, highs)."""
    if isinstance(bounds, list) and all(isinstance(each, tuple) and len(each) == 2 for each in bounds):
        raise ValueError("bounds must be one tuple (lows, highs), and not a list with a pair for each value.")


def as_flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, not {value!r}.")
    return bool(value)

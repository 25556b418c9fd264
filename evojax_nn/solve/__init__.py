"""The training methods on any JAX function: `minimize` and `least_squares`."""

from evojax_nn.solve.calls import least_squares, minimize
from evojax_nn.solve.program import Solution

__all__ = ["Solution", "least_squares", "minimize"]

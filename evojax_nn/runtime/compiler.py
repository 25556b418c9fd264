"""`jit`, with the compiler options that suit the back end. No global setting changes."""

from collections.abc import Callable
from functools import cache
from typing import Any

import jax

from evojax_nn.core.method import Method
from evojax_nn.core.objective import Objective


def compiled(
    function: Callable[..., Any], method: Method, objective: Objective, *static: str
) -> Callable[..., Any]:
    """`function` under `jit`, for running this method on this objective.

    XLA keeps to 256-bit vectors by default, and the fused network is twice as fast on 512. But jax 0.10.2
    computes `arctan` wrongly on those, so programs that hold users' code keep the default.
    """
    return _jit(function, method.wide_vectors and objective.is_least_squares, static)


@cache
def _jit(function: Callable[..., Any], wide: bool, static: tuple[str, ...]) -> Callable[..., Any]:
    options = {
        "xla_cpu_prefer_vector_width": 512 if wide else 256,
        # In jax 0.10.2 this pass removes `optimization_barrier` before fusion, which is what ours are for.
        "xla_disable_hlo_passes": "cse_barrier_expander",
    }
    return jax.jit(
        function, static_argnames=static, compiler_options=options if jax.default_backend() == "cpu" else None
    )

"""The compiler options of each program. No global setting changes."""

from typing import Any

import jax

from evojax_nn.core.method import Method
from evojax_nn.core.objective import Objective


def compiler_options(method: Method, objective: Objective, alone: bool = True) -> dict[str, Any]:
    if jax.default_backend() != "cpu":
        return {}
    # In jax 0.10.2 this pass removes `optimization_barrier` before fusion, which is what ours are for.
    skipped = ["cse_barrier_expander"]
    if not alone:  # Every core has a program of its own, so splitting a loop among them only costs time.
        skipped.append("cpu-parallel-task-assigner")
    # XLA keeps to 256-bit vectors by default, and the fused network is twice as fast on 512. But jax 0.10.2
    # computes `arctan` wrongly on those, so programs that hold users' code keep the default.
    wide = method.wide_vectors and objective.is_least_squares
    return {"xla_disable_hlo_passes": ",".join(skipped), "xla_cpu_prefer_vector_width": 512 if wide else 256}

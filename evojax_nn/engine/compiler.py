"""The compiler options of each program. No global setting changes."""

from typing import Any

import jax

from evojax_nn.core.method import Method
from evojax_nn.engine.layout import Layout
from evojax_nn.network.objective import NetworkObjective

LONG_TABLE = 2**15


def compiler_options(layout: Layout, method: Method, objective: NetworkObjective) -> dict[str, Any]:
    if layout.backend.is_accelerator:
        return dict(layout.backend.compiler_options)
    # In jax 0.10.2 this pass removes `optimization_barrier` before fusion, which is what ours are for.
    skipped = ["cse_barrier_expander"]
    # This one splits each sum into several kernels. Ours go in blocks, and only a user's may need that.
    if not (objective.has_user_code or method.has_user_code):
        skipped.append("tree_reduction_rewriter")
    if not layout.max_runs:  # Every core has a batch of its own, so splitting a loop only costs time.
        skipped.append("cpu-parallel-task-assigner")
    # XLA keeps to 256-bit vectors by default, and the fused network is twice as fast on 512. But jax 0.10.2
    # computes `arctan` wrongly on those, so programs that may hold unchecked operations keep the default.
    wide = method.wide_vectors and objective.wide_vectors
    options = {
        "xla_disable_hlo_passes": ",".join(skipped),
        "xla_cpu_prefer_vector_width": 512 if wide else 256,
    }
    if method.uses_lapack and not layout.max_runs and objective.table_length > LONG_TABLE:
        # YNNPACK allocates in every product. Over many blocks of rows, that fragments the heap by a gigabyte.
        options |= {"xla_cpu_experimental_ynn_fusion_type": "", "xla_cpu_multi_thread_eigen": False}
    return options


def compiled(lowered: Any, options: dict[str, Any]) -> Any:
    """The options only add speed, so any that a later JAX no longer knows are left out."""
    try:
        return lowered.compile(options)
    except jax.errors.JaxRuntimeError:
        known = {name: value for name, value in options.items() if _is_known(name, value)}
        if known == options:
            raise
        return lowered.compile(known)


def _is_known(name: str, value: Any) -> bool:
    try:
        jax.jit(lambda: 0).lower().compile({name: value})
    except jax.errors.JaxRuntimeError:
        return False
    return True

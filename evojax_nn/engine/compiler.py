"""The compiler options of each program. No global setting changes."""

from typing import Any

import jax

from evojax_nn.core.method import Method
from evojax_nn.network.objective import NetworkObjective

GPU_OPTIONS = {
    # With WHILE, a whole loop is one CUDA graph. Otherwise the host reads the loop's test in every step.
    "xla_gpu_enable_command_buffer": "FUSION,CUBLAS,CUBLASLT,CUSTOM_CALL,CONDITIONAL,WHILE",
    "xla_gpu_graph_min_graph_size": 1,
    "xla_gpu_command_buffer_scheduling_mode": "CONCURRENT",  # A step's kernels are small, and can overlap.
    # Autotuning takes most of the compilation, and picks kernels by the clock, so that a seed's bits vary.
    "xla_gpu_autotune_level": 0,
    "xla_gpu_enable_triton_gemm": False,  # Untuned, its batched products are far slower than cuBLAS's.
}


def compiler_options(method: Method, objective: NetworkObjective, alone: bool = True) -> dict[str, Any]:
    if jax.default_backend() != "cpu":
        return GPU_OPTIONS if jax.default_backend() == "gpu" else {}
    # In jax 0.10.2 this pass removes `optimization_barrier` before fusion, which is what ours are for.
    skipped = ["cse_barrier_expander"]
    if method.uses_lapack:  # These sum over rows only in products, and have many short sums to compile.
        skipped.append("tree_reduction_rewriter")
    if not alone:  # Every core has a program of its own, so splitting a loop among them only costs time.
        skipped.append("cpu-parallel-task-assigner")
    # XLA keeps to 256-bit vectors by default, and the fused network is twice as fast on 512. But jax 0.10.2
    # computes `arctan` wrongly on those, so programs that hold users' code keep the default.
    wide = method.wide_vectors and not objective.has_user_code
    return {"xla_disable_hlo_passes": ",".join(skipped), "xla_cpu_prefer_vector_width": 512 if wide else 256}

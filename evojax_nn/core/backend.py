"""Every choice that differs between a CPU, a GPU and a TPU, as one value."""

import os
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import jax


@dataclass(frozen=True)
class Backend:
    """How work is arranged for one kind of device. Any of them also runs on a CPU, as the tests do.

    Attributes:
        name: The platform, as JAX names it.
        is_accelerator: Whether independent runs and individuals should step together, under `vmap`, which
            fills an accelerator. A CPU is faster when it takes them in turn, each within its cache.
        block_elements: How many numbers a block of work may hold.
        max_reduced_weights: A layer of up to this many weights is computed as a reduction, which fuses with
            the operations around it, and not as a matrix product.
        work_a_second: Roughly the multiply-adds in a second. It only sizes the first chunk of steps.
        max_slots: The most runs in one batch on one device.
        has_float64: Whether the device can compute in float64.
        compiler_options: What XLA is told for every program.
    """

    name: str
    is_accelerator: bool
    block_elements: int
    max_reduced_weights: int
    work_a_second: float
    max_slots: int
    has_float64: bool = True
    compiler_options: tuple[tuple[str, Any], ...] = ()

    @staticmethod
    def current() -> "Backend":
        """The back end of the device in use, which `jax.default_device` can change."""
        return BACKENDS.get(current_device().platform, TPU)


_GPU_OPTIONS = {
    # With WHILE, a whole loop is one CUDA graph. Otherwise the host reads the loop's test in every step.
    "xla_gpu_enable_command_buffer": "FUSION,CUBLAS,CUBLASLT,CUSTOM_CALL,CONDITIONAL,WHILE",
    "xla_gpu_graph_min_graph_size": 1,
    "xla_gpu_command_buffer_scheduling_mode": "CONCURRENT",  # A step's kernels are small, and can overlap.
    # Autotuning takes most of the compilation, and picks kernels by the clock, so that a seed's bits vary.
    "xla_gpu_autotune_level": 0,
    "xla_gpu_enable_triton_gemm": False,  # Untuned, its batched products are far slower than cuBLAS's.
}

CPU = Backend("cpu", False, block_elements=2**20, max_reduced_weights=0, work_a_second=4e10, max_slots=256)
GPU = Backend(
    "gpu",
    True,
    block_elements=2**26,
    max_reduced_weights=2**11,
    work_a_second=1e12,
    max_slots=16384,
    compiler_options=tuple(_GPU_OPTIONS.items()),
)
TPU = replace(GPU, name="tpu", max_reduced_weights=0, has_float64=False, compiler_options=())
BACKENDS = {backend.name: backend for backend in (CPU, GPU, TPU)}


def current_device() -> Any:
    """The device on which JAX would now put a new array."""
    if _first_process() != os.getpid():
        raise RuntimeError(
            "This process was forked from one that had already trained. JAX's threads do not survive a fork, "
            "so training would hang. Start workers with multiprocessing.get_context('spawn')."
        )
    chosen = jax.default_device.value
    return jax.local_devices(backend=chosen)[0] if chosen is None or isinstance(chosen, str) else chosen


def full_precision() -> AbstractContextManager[Any]:
    """For tracing users' code, in whose products a GPU or TPU would round the factors to 10 bits or fewer.

    That happens even to a product with a vector, once a population's `vmap` has made it one of matrices.
    """
    return jax.default_matmul_precision("highest")


@cache
def _first_process() -> int:
    return os.getpid()

"""What a result was measured with."""

import os
import platform
from datetime import UTC, datetime
from importlib.metadata import distributions
from typing import Any

import jax

PACKAGES = {"evojax-nn", "jax", "jaxlib", "numpy", "scipy", "optax", "evosax", "optimistix"}


def provenance() -> dict[str, Any]:
    return {
        "time": datetime.now(UTC).isoformat(timespec="seconds"),
        "python": platform.python_version(),
        "versions": {each.name: each.version for each in distributions() if each.name in PACKAGES},
        "platform": jax.default_backend(),
        "device": jax.local_devices()[0].device_kind,
        "devices": jax.device_count(),
        "processes": jax.process_count(),
        "cores": os.cpu_count(),
        "openblas": {name: value for name, value in os.environ.items() if name.startswith("OPENBLAS_")},
    }

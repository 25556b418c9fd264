import os
from dataclasses import replace

import jax
import pytest

from evojax_nn.core.backend import BACKENDS, Backend

# Or the first worker takes most of a GPU's memory from the others.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


@pytest.fixture(autouse=True, scope="session")
def _temporary_cache(tmp_path_factory):
    """No test may touch the user's cache of compiled programs. The workers of one run share theirs."""
    own = tmp_path_factory.getbasetemp()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(
            "EVOJAX_NN_CACHE", str((own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "cache")
        )
        yield


@pytest.fixture
def use_backend(monkeypatch):
    """A function that makes this machine's device be treated as another kind, or with other settings."""

    def use(backend=None, **changes):
        monkeypatch.setitem(BACKENDS, jax.default_backend(), replace(backend or Backend.current(), **changes))

    return use


@pytest.fixture
def compilations():
    """A list that grows by one whenever XLA compiles anything."""
    events = []

    def note(name, seconds, **details):
        if name == "/jax/core/compile/backend_compile_duration":
            events.append(details)

    jax.monitoring.register_event_duration_secs_listener(note)
    yield events
    jax.monitoring.unregister_event_duration_listener(note)

import os
import subprocess
import sys

import jax
import pytest
from helpers import child_environment, curve

import evojax_nn as enn
from evojax_nn.engine import cache, program


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv(cache.VARIABLE, str(folder := tmp_path / "parent/cache"))
    # Each call then begins as in a new process, with no program in memory.
    monkeypatch.setattr(program, "_program", program._program.__wrapped__)
    return folder


def weights(**options):
    run = enn.train(*curve(), **{"hidden": 4, "stages": enn.LM(steps=5)} | options)
    return run.model.networks[0].weights.tobytes().hex()


SECOND_PROCESS = """
import jax, evojax_nn as enn
from helpers import curve
events = []
jax.monitoring.register_event_duration_secs_listener(lambda name, seconds, **more: events.append(str(more)))
run = enn.train(*curve(), hidden=4, stages=enn.LM(steps=5))
n_events = sum("begin" in name or "advance" in name for name in events)
print(n_events, run.model.networks[0].weights.tobytes().hex())
"""


def test_a_second_process_neither_traces_nor_compiles_and_gives_the_same_model(folder):
    settings, expected = dict(jax.config.values), weights()
    printed = subprocess.check_output(
        [sys.executable, "-c", SECOND_PROCESS], env=child_environment(), text=True
    )
    assert printed.split() == ["0", expected]
    assert folder.stat().st_mode & 0o777 == 0o700 and jax.config.values == settings


def test_a_damaged_or_stale_entry_is_compiled_again(folder, compilations, monkeypatch):
    expected, (entry,) = weights(stages=enn.SD(steps=2)), folder.iterdir()
    content = bytearray(entry.read_bytes())
    content[len(content) // 2] ^= 1
    entry.write_bytes(content)
    for n_compilations in (2, 2):  # The entry is replaced, and then used.
        assert (weights(stages=enn.SD(steps=2)), len(compilations)) == (expected, n_compilations)
    monkeypatch.setattr(cache, "_source_digest", lambda: "after an edit")
    assert (weights(stages=enn.SD(steps=2)), len(compilations)) == (expected, 3)


def test_a_users_own_code_is_never_kept_and_the_cache_can_be_turned_off(folder, monkeypatch, tmp_path):
    class Own(enn.SD):
        pass

    weights(stages=Own(steps=1)), weights(stages=enn.SD(steps=1), loss=lambda p, t: (p - t) ** 2)
    assert not list(folder.glob("*"))
    monkeypatch.setenv(cache.VARIABLE, "off")
    assert cache.entry_for("", jax.devices()[0]) is None


@pytest.mark.parametrize("fault", ["shared", "shared parent", "another's", "a file"])
def test_a_folder_that_is_not_private_is_not_used(fault, folder, monkeypatch):
    assert cache.entry_for("", jax.devices()[0]).parent == folder
    if fault == "another's":
        monkeypatch.setattr(os, "getuid", lambda: folder.stat().st_uid + 1)
    elif fault == "a file":
        folder.rmdir()
        folder.touch(0o700)
    else:
        (folder if fault == "shared" else folder.parent).chmod(0o777)
    assert cache.entry_for("", jax.devices()[0]) is None


def test_the_cache_keeps_what_was_used_last_and_leaves_other_files(tmp_path):
    for used, name in enumerate(["mine.txt", "jit_c-cache", "jit_a-cache", "jit_b-cache"]):
        (tmp_path / name).write_bytes(bytes(100))
        os.utime(tmp_path / name, (0, used))
    cache.prune(tmp_path, 250)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["jit_a-cache", "jit_b-cache", "mine.txt"]

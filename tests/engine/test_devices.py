"""Sweeps on several devices and processes. Each needs a fresh JAX, so this file is also a script."""

import re
import socket
import subprocess
import sys
import time

import jax
import numpy as np
import pandas as pd
import pytest
from helpers import child_environment, curve
from jax.experimental import multihost_utils

import evojax_nn as enn
from evojax_nn.core.backend import BACKENDS
from evojax_nn.engine import program
from evojax_nn.engine.batch import Queue


def frame(**options):
    """14 runs, which 3 devices do not divide."""
    stages = [enn.RGA(population=8, steps=2), enn.CG(steps=4)]
    runs = enn.sweep(
        *curve(), hidden=3, stages=stages, **{"seeds": range(7), "folds": 2, "history": True} | options
    )
    return runs.to_frame().assign(last=[run.history.loss[-1] for run in runs])


def start(*arguments, devices):
    environment = child_environment(JAX_PLATFORMS="cpu", JAX_NUM_CPU_DEVICES=str(devices))
    return subprocess.Popen([sys.executable, __file__, *map(str, arguments)], env=environment)


def assert_finish_alike(children, files):
    try:
        expected = frame()
        assert [child.wait(timeout=240) for child in children] == [0] * len(children)
    finally:
        for child in children:
            child.kill()
    for file in files:
        found = pd.read_csv(file)
        pd.testing.assert_frame_equal(found, expected, rtol=1e-3, check_dtype=False)


@pytest.mark.parametrize("kind", ["cpu", "gpu"])
def test_three_devices_share_the_runs_without_communicating(kind, tmp_path):
    assert_finish_alike([start("devices", tmp_path, kind, devices=3)], [tmp_path / "runs.csv"])


@pytest.mark.parametrize("devices", [1, 2])
def test_two_processes_share_the_runs_and_both_get_all_results(devices, tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    children = [start("processes", tmp_path, port, rank, devices=devices) for rank in (0, 1)]
    assert_finish_alike(children, [tmp_path / "0.csv", tmp_path / "1.csv"])


def on_devices(folder, kind):
    BACKENDS["cpu"] = BACKENDS[kind]
    call, programs, steps = program.Program.__call__, set(), {}

    def watched(self, *arguments):
        states, records = call(self, *arguments)
        programs.add(self._executable.as_text())
        steps.update({shard.device: True for shard in states.step.addressable_shards if shard.data.any()})
        return states, records

    program.Program.__call__ = watched
    enn.sweep(*curve(), hidden=3, stages=enn.CG(steps=4), seeds=range(4))
    assert len(steps) == 3
    assert not re.search(
        "all-reduce|all-gather|all-to-all|collective-permute|reduce-scatter", "".join(programs)
    )
    with jax.default_device(jax.devices()[2]):
        steps.clear()
        enn.sweep(*curve(), hidden=3, stages=enn.CG(steps=4), seeds=range(4))
    assert list(steps) == [jax.devices()[2]]
    program.Program.__call__ = call
    checkpoint = f"{folder}/checkpoint"
    assert set(frame(checkpoint=checkpoint, max_seconds=0).status) == {"time_limit"}
    with jax.set_mesh(jax.make_mesh((3,), ("own",))):
        frame(checkpoint=checkpoint).to_csv(f"{folder}/runs.csv", index=False)


def in_processes(folder, port, rank):
    address = f"127.0.0.1:{port}"
    jax.distributed.initialize(
        address, 2, int(rank), coordinator_bind_address=address, cluster_detection_method="deactivate"
    )
    # The processes must meet before their first collective, which by itself waits only 30 seconds.
    gather, arrivals = multihost_utils.process_allgather, []
    multihost_utils.process_allgather = lambda value: (arrivals.append(time.time()), gather(value))[1]
    time.sleep(3 * int(rank))
    called = time.time()
    with pytest.raises(ValueError, match="differ in: seeds"):
        frame(seeds=[int(rank)])
    assert arrivals[0] > gather(np.array([called]).view(np.uint8)).view(float).max()
    start, seen = Queue.start, set()

    def watched(self, seconds):
        batch, advance = start(self, seconds)
        seen.update(batch.runs[batch.runs >= 0])
        return batch, advance

    Queue.start = watched
    frame(checkpoint=f"{folder}/checkpoint").to_csv(f"{folder}/{rank}.csv", index=False)
    assert len(seen) == 7


if __name__ == "__main__":
    {"devices": on_devices, "processes": in_processes}[sys.argv[1]](*sys.argv[2:])

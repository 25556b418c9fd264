"""What only an accelerator uses, checked on whatever device is here."""

import threading

import jax
import numpy as np
import pytest
from helpers import curve

import evojax_nn as enn
from evojax_nn.core.backend import GPU, TPU
from evojax_nn.engine import execute, transfer
from evojax_nn.engine.program import Program


@pytest.mark.parametrize("x64", [False, True])
def test_packed_arrays_arrive_as_if_sent_one_by_one(x64):
    small = [
        np.array([True, False, True]),
        np.array([[np.nan, -0.0, 1e-30], [np.inf, 1, 2]], np.float32).T,
        np.array(-7),
        np.zeros((2, 0), np.float32),
        np.array([65535], np.uint16),
        np.array([1 / 3]),
    ]
    large = np.zeros(transfer.MAX_PACKED_BYTES + 1, bool)
    with jax.enable_x64(x64):
        sent, kept = transfer.send((small, large))
        for found, expected in zip(sent, jax.device_put(small), strict=True):
            assert isinstance(found, jax.Array)
            np.testing.assert_array_equal(found, expected, strict=True)
    assert kept is large


def test_this_jax_knows_the_gpu_options():
    assert jax.jit(lambda x: x + 1, compiler_options=dict(GPU.compiler_options))(1) == 2


@pytest.mark.parametrize("backend", [GPU, TPU], ids=["gpu", "tpu"])
def test_an_accelerators_kernels_and_copies_train_the_same_network(backend, use_backend):
    def loss():
        stages = [enn.RGA(population=9, steps=3), enn.CG(steps=3), enn.LM(steps=6, decay="evidence")]
        return enn.train(*curve(rows=37), hidden=3, stages=stages).loss

    expected = loss()
    use_backend(backend)
    assert loss() == pytest.approx(expected, rel=1e-3)


def test_later_stages_compile_beside_the_first_and_only_once(use_backend, monkeypatch):
    use_backend(GPU)
    monkeypatch.setattr(execute, "n_cores", lambda: 3)
    compile_now, together, compiled = Program._compiled, threading.Barrier(2, timeout=60), []

    def compile_together(program):
        compiled.append(program)
        together.wait()
        return compile_now(program)

    monkeypatch.setattr(Program, "_compiled", compile_together)
    run = enn.train(*curve(rows=11), hidden=2, stages=[enn.SD(steps=2), enn.SDM(steps=3)], dtype="float64")
    assert (run.steps, len(compiled)) == (5, 2)


def test_a_users_products_keep_full_precision():
    seen = []

    def squared_length(vector):
        if vector.dtype == np.float32:  # The final loss is worked out in float64, which is never rounded.
            seen.extend(each.params["precision"] for each in jax.make_jaxpr(lambda v: v @ v)(vector).eqns)
        return vector @ vector

    highest = (jax.lax.Precision.HIGHEST,) * 2
    enn.minimize(squared_length, np.ones(2), stages=enn.SD(steps=1))
    assert seen == [highest]
    enn.train(*curve(rows=11), hidden=2, stages=enn.SD(steps=1), loss=lambda p, t: squared_length(p - t))
    assert seen[-1] == highest

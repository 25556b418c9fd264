"""Training leaves the process as it found it, and goes on when its surroundings change."""

import gc
import multiprocessing
import sys
import threading
from functools import lru_cache

import pytest
import scipy.linalg  # noqa: F401  Its BLAS is the one that is limited.
from helpers import curve
from threadpoolctl import threadpool_info, threadpool_limits

import evojax_nn as enn
from evojax_nn.engine import blas, program


def train(rows=60):
    return enn.train(*curve(rows=rows), hidden=4, stages=enn.SD(steps=3))


@pytest.fixture
def two_programs(monkeypatch):
    """An empty store that holds only two programs."""
    monkeypatch.setattr(program, "_program", lru_cache(2)(program._program.__wrapped__))


@pytest.mark.skipif(sys.platform != "linux", reason="It reads the memory maps of Linux.")
def test_old_programs_are_dropped_with_their_memory_maps(two_programs):
    def n_maps_after(shapes):
        for rows in shapes:
            train(rows)
        gc.collect()
        with open("/proc/self/maps") as maps:  # noqa: PTH123
            return sum("r-xp 00000000 00:00 0" in line for line in maps)  # Compiled code has no file.

    empty, full, later = n_maps_after([]), n_maps_after([21, 22]), n_maps_after(range(23, 29))
    assert later - full < full - empty


def test_training_goes_on_without_an_option_that_the_compiler_lacks(two_programs, monkeypatch):
    options = program.compiler_options
    monkeypatch.setattr(program, "compiler_options", lambda *given: options(*given) | {"xla_gone": True})
    assert train().steps == 3


def test_overlapping_callers_leave_the_blas_threads_as_they_were():
    def counts():
        return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

    before, has_entered, may_leave = counts(), threading.Event(), threading.Event()

    def second_caller():
        with blas.one_thread():
            has_entered.set()
            may_leave.wait()

    with blas.one_thread():
        (second := threading.Thread(target=second_caller)).start()
        has_entered.wait()
    during = counts()
    may_leave.set()
    second.join()
    assert (during, counts()) == ({1}, before)
    with threadpool_limits(1):  # The user's own limits still work.
        assert counts() == {1}


@pytest.mark.skipif(sys.platform != "linux", reason="It forks.")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_is_told_to_use_spawn():
    train()
    with multiprocessing.get_context("fork").Pool(1) as pool, pytest.raises(RuntimeError, match="spawn"):
        pool.apply_async(enn.fit, curve()).get(timeout=30)

import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd
import pytest
from helpers import FILES, child_environment, curve

import evojax_nn as enn
from evojax_nn.engine import checkpoint, layout, progress
from evojax_nn.engine.batch import Queue

X, y = curve()


def train(X=X, y=y, **options):
    return enn.train(
        X, y, **{"hidden": 4, "stages": [enn.BGA(steps=6), enn.Optax(steps=3), enn.LM(steps=6)]} | options
    )


def sweep(**options):
    stages = [enn.BGA(population=16, steps=60), enn.LM(steps=60)]
    return enn.sweep(
        X, y, **{"hidden": 4, "stages": stages, "seeds": range(150), "folds": 2, "history": True} | options
    )


def stored_steps(path):
    with np.load(path) as saved:
        return sum(saved[name].sum() for name in saved if name.endswith("/steps"))


def assert_same_run(found, expected):
    np.testing.assert_array_equal(found.model.networks[0].weights, expected.model.networks[0].weights)
    assert (found.status, found.history.tobytes()) == (expected.status, expected.history.tobytes())


def assert_same_sweep(found, expected):
    pd.testing.assert_frame_equal(found.to_frame(), expected.to_frame(), check_exact=True)
    for pair in zip(found, expected, strict=True):
        assert_same_run(*pair)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_run_stopped_after_every_step_equals_the_unbroken_one(dtype, tmp_path):
    runs = [train(dtype=dtype, max_seconds=0, checkpoint=tmp_path / "c") for _ in range(16)]
    assert [run.steps for run in runs] == [*range(1, 16), 15]
    assert {run.status for run in runs[:14]} == {enn.Status.TIME_LIMIT}
    assert_same_run(runs[-1], train(dtype=dtype))


def test_an_optimiser_with_a_random_key_resumes_too(tmp_path):
    stage = enn.Optax(optax.noisy_sgd(0.01, key=jax.random.key(0)), steps=3)
    runs = [train(stages=stage, max_seconds=0, checkpoint=tmp_path / "c") for _ in range(3)]
    assert_same_run(runs[-1], train(stages=stage))


def test_max_seconds_returns_the_best_so_far():
    run = train(stages=enn.RGA(steps=10**9, patience=10**9), max_seconds=0.5)
    assert run.status is enn.Status.TIME_LIMIT
    assert run.loss == pytest.approx(run.history.loss.min(), rel=1e-4)


def test_ctrl_c_writes_the_checkpoint_and_is_raised_again(tmp_path, monkeypatch, request):
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # Background jobs ignore it.
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, previous))
    path = tmp_path / "c.npz"
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(progress.ProgressBar, "update", lambda self: signal.raise_signal(signal.SIGINT))
        sweep(checkpoint=path)
    assert stored_steps(path)
    monkeypatch.setattr(layout, "n_cores", lambda: 3)  # As on a machine with other cores.
    assert_same_sweep(sweep(checkpoint=path), sweep())


def test_a_sweep_killed_at_20_random_moments_resumes_bit_for_bit(tmp_path, use_backend):
    """Four processes are killed in turn, and each resumes from the last. In between they are only stopped."""
    use_backend(max_slots=32)
    path, rng = tmp_path / "c.npz", np.random.default_rng(0)
    script = (
        "import sys, test_checkpoint as t; from evojax_nn.engine import checkpoint as c, controls;"
        "from evojax_nn.core.backend import BACKENDS as b; from dataclasses import replace;"
        "b |= {name: replace(b[name], max_slots=32) for name in b};"  # Or a GPU would finish too soon.
        "c.MIN_SECONDS_APART, c.MAX_SHARE_OF_TIME, controls.CHUNK_SECONDS = 0.001, 0.9, 0.0002;"
        "save = c.Checkpoint.save;"
        "c.Checkpoint.save = lambda *a: (save(*a), print(flush=True), sys.stdin.readline());"
        "t.sweep(checkpoint=sys.argv[1])"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    for first in range(0, 20, 5):
        with subprocess.Popen(
            [sys.executable, "-c", script, path], cwd=Path(__file__).parent, env=child_environment(), **pipes
        ) as child:
            for moment in range(first, first + 5):
                assert child.stdout.readline()  # It waits after each save, so that it cannot run ahead.
                child.stdin.write(b"\n")
                time.sleep(rng.uniform(0, 0.008))
                child.send_signal(signal.SIGSTOP if moment < first + 4 else signal.SIGKILL)
                shutil.copy(path, tmp_path / str(moment))
                child.send_signal(signal.SIGCONT)
        assert child.returncode == -signal.SIGKILL
    expected, steps = sweep(), set()
    for moment in range(20):
        steps.add(stored_steps(tmp_path / str(moment)))
        assert_same_sweep(sweep(checkpoint=tmp_path / str(moment)), expected)
    assert len(steps) > 3


def test_a_finished_checkpoint_does_no_more_work(tmp_path, monkeypatch):
    expected = train(checkpoint=tmp_path / "c")
    monkeypatch.delattr(Queue, "start")
    assert_same_run(train(checkpoint=tmp_path / "c"), expected)


def test_runs_in_flight_move_to_batches_of_another_size(tmp_path, use_backend):
    options = {"seeds": range(8), "stages": [enn.LM(steps=20)]}
    sweep(**options, checkpoint=tmp_path / "c", max_seconds=0)
    use_backend(max_slots=3)
    assert_same_sweep(sweep(**options, checkpoint=tmp_path / "c"), sweep(**options))


def test_a_run_whose_state_has_another_form_keeps_what_it_had_gained(tmp_path):
    options = {"stages": [enn.LM(steps=60)], "checkpoint": tmp_path / "c.npz", "max_seconds": 0}
    before = [train(**options).loss for _ in range(8)]
    with np.load(tmp_path / "c.npz") as saved:
        arrays = {name.replace("damping", "renamed"): array for name, array in saved.items()}
    np.savez(tmp_path / "c.npz", **arrays)
    assert train(**options).loss <= before[-1] < before[0] / 2


def test_a_failed_write_warns_and_the_next_one_is_made(tmp_path, monkeypatch):
    write, calls = checkpoint.write_archive, []

    def second_fails(*arguments):
        calls.append(1)
        if len(calls) == 2:
            raise PermissionError(13, "Permission denied")
        write(*arguments)

    monkeypatch.setattr(checkpoint, "write_archive", second_fails)
    monkeypatch.setattr(checkpoint, "MIN_SECONDS_APART", 0)
    with pytest.warns(RuntimeWarning, match="c.npz could not be written.*Permission denied"):
        run = train(checkpoint=tmp_path / "c.npz")
    assert run.steps == stored_steps(tmp_path / "c.npz") == 15


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"X": X + 1e-9}, "X was"),
        ({"y": y[::-1]}, "y was"),
        ({"sample_weight": np.arange(1, 61)}, "sample_weight was"),
        ({"hidden": 5}, r"hidden was \(4,\), and is now \(5,\)"),
        ({"seed": 1}, "seed was 0, and is now 1"),
        ({"tolerance": 0.1}, "tolerance was None"),
        ({"dtype": "float64"}, "dtype was float32"),
        ({"validation": 0.2}, "validation was None"),
        ({"loss": lambda p, t: jnp.abs(p - t)}, "loss was squared error"),
        ({"stages": enn.Optax(optax.sgd(0.1), steps=3)}, "stage 0's steps was 2, and is now 3"),
        ({"stages": enn.Optax(optax.sgd(0.2), steps=2)}, "stage 0's optimizer was"),
        ({"stages": enn.LM()}, "stages was Optax, and is now LM"),
    ],
)
def test_a_checkpoint_of_another_call_is_refused_and_kept(options, message, tmp_path):
    def call(**changes):
        return train(**{"stages": enn.Optax(optax.sgd(0.1), steps=2), "checkpoint": tmp_path / "c"} | changes)

    call(), call()
    before = (tmp_path / "c").read_bytes()
    with pytest.raises(ValueError, match=message):
        call(**options)
    assert (tmp_path / "c").read_bytes() == before


@pytest.mark.parametrize("options", [{"seeds": [0, 2]}, {"folds": 3}, {"grid": {"LM.damping": [0.1, 2]}}])
def test_a_checkpoint_of_another_sweep_is_refused(options, tmp_path):
    first = {"seeds": [0, 1], "grid": {"LM.damping": [0.1, 1]}, "checkpoint": tmp_path / "c"}
    sweep(**first)
    with pytest.raises(ValueError, match=f"{next(iter(options))} was"):
        sweep(**first | options)


def test_a_checkpoint_is_refused_when_an_array_inside_a_jitted_loss_differs(tmp_path):
    def call(emphasis):
        loss = jax.jit(lambda p, t: emphasis * (p - t) ** 2)
        return train(stages=enn.SD(steps=1), loss=loss, checkpoint=tmp_path / "c")

    call(np.ones(60)), call(np.ones(60))
    with pytest.raises(ValueError, match="loss was"):
        call(np.arange(60.0))


def test_other_files_are_refused_and_kept_and_a_bad_folder_fails_first(tmp_path, compilations):
    (tmp_path / "table.csv").write_text("a,b\n1,2\n")
    shutil.copy(FILES / "model-1.npz", tmp_path)
    for path in tmp_path.iterdir():
        before = path.read_bytes()
        with pytest.raises(ValueError, match="not an evojax_nn checkpoint"):
            train(checkpoint=path)
        assert path.read_bytes() == before
    with pytest.raises(FileNotFoundError, match="no folder"):
        train(checkpoint=tmp_path / "missing" / "c")
    assert not compilations


def stored_call(**options):
    stages = [enn.BGA(population=8, steps=4), enn.LM(steps=30)]
    return enn.train([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0], hidden=4, stages=stages, **options)


def test_a_checkpoint_of_format_1_resumes(tmp_path):
    path = shutil.copy(FILES / "checkpoint-1.npz", tmp_path)
    assert stored_call(checkpoint=path, max_seconds=0).history.stage.tolist() == [0, 0, 0]
    # The two stored steps are kept, and the stage begins again from their best network.
    assert stored_call(checkpoint=path).history.stage.tolist()[:7] == [0] * 6 + [1]


def test_the_jacobian_of_a_short_table_is_not_stored_and_its_run_resumes_bit_for_bit(tmp_path):
    options = {"X": X[:20], "y": y[:20], "hidden": 24, "stages": enn.LM(steps=8)}
    expected = train(**options)
    train(**options, checkpoint=tmp_path / "c", max_seconds=0)
    with np.load(tmp_path / "c") as saved:
        (columns,) = [saved[name] for name in saved if name.endswith(".columns")]
    assert columns.shape[-1] == 20 and not columns.any()
    assert_same_run(train(**options, checkpoint=tmp_path / "c"), expected)

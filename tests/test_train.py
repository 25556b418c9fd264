"""`train`: stages, stopping, history and reproducibility."""

import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest
from helpers import XOR, compiled, curve, problem_of, r2

import evojax_nn as enn
from evojax_nn import Status
from evojax_nn.core import loop
from evojax_nn.core.backend import CPU
from evojax_nn.engine import controls, progress

X, y = curve()


def lm(X=X, y=y, **options):
    return enn.train(X, y, **{"hidden": 4, "stages": [enn.LM()]} | options)


def test_all_methods_chain_and_each_starts_from_the_last_best():
    stages = [
        method(steps=5) for method in (enn.BGA, enn.RGA, enn.SA, enn.SD, enn.SDM, enn.Optax, enn.CG, enn.LM)
    ]
    losses = [lm(stages=stages[:count]).loss for count in range(1, 9)]
    assert (np.diff(losses) <= 0).all()
    run = lm(stages=stages)
    history = pd.DataFrame(run.history)
    assert history.step.tolist() == list(range(1, 41))
    assert history.stage.tolist() == np.repeat(range(8), 5).tolist()
    assert run.loss == pytest.approx(np.mean((run.model.predict(X) - y) ** 2), rel=1e-12)
    assert history.loss.iloc[-1] == pytest.approx(run.loss, rel=1e-4)
    assert history.n_weights.iloc[-1] == run.model.n_weights


@pytest.mark.parametrize(("activation", "output"), [("tanh", "logistic"), ("logistic", "linear")])
def test_two_layers_and_two_outputs_fit(activation, output):
    targets = np.column_stack([100 * y + 500, X[:, 0] ** 2])
    run = lm(y=targets, hidden=[5, 3], activation=activation, output=output)
    assert run.model.hidden == (5, 3)
    assert r2(run.model.predict(X), targets).min() > 0.98
    assert run.history.loss[-1] == pytest.approx(run.loss, rel=1e-2)


def test_a_tolerance_ends_a_refiner_at_the_first_step_that_meets_it():
    run = lm(y=1000 * y, tolerance=2e4)
    assert run.status is Status.TOLERANCE
    assert run.loss <= 2e4 < run.history.loss[-2]
    assert lm(y=1000 * y, tolerance=2e4, start=run.model).steps == 0


def test_a_tolerance_holds_for_each_output():
    targets, tolerance = np.column_stack([1000 * y, X[:, 0] ** 2]), [1e5, 1e-3]
    run = lm(y=targets, hidden=8, stages=[enn.LM(), enn.BGA(steps=20)], tolerance=tolerance)
    assert run.status is Status.TOLERANCE
    assert (np.mean((run.model.predict(X) - targets) ** 2, axis=0) <= tolerance).all()


def test_an_unreachable_tolerance_stops_promptly_and_float64_reaches_it():
    line = np.tanh(X @ [0.5, 1, -1])
    single = lm(y=line, hidden=1, tolerance=1e-25)
    assert single.status is Status.PRECISION
    assert single.steps < 50
    assert "float64" in repr(single)
    assert lm(y=line, start=single.model, hidden=None).steps <= 1
    double = lm(y=line, hidden=1, tolerance=1e-25, dtype="float64")
    assert (double.status, double.loss <= 1e-25) == (Status.TOLERANCE, True)
    assert not jax.config.jax_enable_x64


def test_a_stall_and_zero_steps():
    stalled = lm(stages=enn.SD(learning_rate=1e-12, patience=7))
    assert (stalled.status, stalled.steps) == (Status.STALLED, 7)
    untouched = lm(stages=[enn.BGA(steps=0), enn.LM(steps=0)], init=0.01)
    assert (untouched.status, untouched.steps) == (Status.MAX_STEPS, 0)
    assert 0.005 < np.abs(untouched.model.networks[0].weights).max() <= 0.01


def test_divergence_returns_the_best_model_before_it():
    run = lm(stages=enn.SD(learning_rate=50))
    assert run.status is Status.DIVERGED
    assert run.loss == lm(stages=enn.SD(steps=0)).loss


def test_validation_keeps_the_best_model_on_those_rows():
    held_out = curve(1, noise=0.5)
    run = lm(*curve(noise=0.5), hidden=12, stages=enn.LM(patience=10), validation=held_out)
    assert run.status is Status.VALIDATION
    assert run.steps == run.history.validation_loss.argmin() + 11
    assert run.validation_loss == pytest.approx(np.mean((run.model.predict(held_out[0]) - held_out[1]) ** 2))
    assert run.validation_loss == pytest.approx(run.history.validation_loss.min(), rel=1e-4)


def test_a_validation_share_keeps_equal_rows_together_and_out_of_the_scaling():
    noise = np.random.default_rng(0).normal(size=20)
    rows, targets = np.tile(X[:20], (3, 1)), np.tile(noise, 3)
    run = lm(rows, targets, hidden=8, validation=0.25)
    assert np.nanmin(run.history.loss) < 1e-6 < 0.1 < run.history.validation_loss[-1]
    assert run.model.schema.target_scaling.centre[0] != pytest.approx(targets.mean())


def test_chunks_change_no_bit(monkeypatch):
    stages = [enn.BGA(steps=20), enn.LM(steps=20)]
    whole = lm(stages=stages)
    monkeypatch.setattr(controls, "CHUNK_SECONDS", 0)
    chunked = lm(stages=stages)
    np.testing.assert_array_equal(chunked.model.networks[0].weights, whole.model.networks[0].weights)
    np.testing.assert_array_equal(chunked.history.loss, whole.history.loss)


def test_new_data_seeds_and_rates_do_not_compile(compilations):
    def call(seed):
        stages = [
            enn.BGA(population=17, steps=seed, size_pressure=seed),
            enn.LM(steps=3, damping=1 / (1 + seed)),
        ]
        lm(*curve(seed), stages=stages, seed=seed)

    call(0), call(1)
    assert compilations
    compilations.clear()
    arrays = len(jax.live_arrays())
    for seed in range(2, 100):
        call(seed)
    assert not compilations
    assert len(jax.live_arrays()) <= arrays


def test_one_seed_gives_one_model_in_another_process_and_import_is_lazy():
    script = (
        "import sys, evojax_nn as enn; assert 'jax' not in sys.modules; from helpers import curve;"
        "print(enn.train(*curve(), hidden=4, seed=7).model.networks[0].weights.tobytes().hex())"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=Path(__file__).parent, capture_output=True, text=True
    )
    assert done.stdout.strip() == lm(stages=None, seed=7).model.networks[0].weights.tobytes().hex(), (
        done.stderr
    )
    assert lm(stages=None, seed=8).loss != lm(stages=None, seed=7).loss


@pytest.mark.parametrize(
    ("asked", "terminal", "long", "shown"),
    [
        (None, True, True, True),
        (None, True, False, False),
        (None, False, True, False),
        (False, True, True, False),
        (True, False, False, True),
    ],
)
def test_the_progress_bar(asked, terminal, long, shown, monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.setattr(progress, "LONG_RUN_SECONDS", 0 if long else 1000)
    lm(progress=asked)
    printed = capsys.readouterr()
    assert printed.out == ""
    assert "100%" in printed.err if shown else printed.err == ""


@pytest.mark.parametrize(
    "method", [enn.RGA(population=4096), enn.LM(), enn.CG()], ids=lambda method: method.name
)
def test_working_memory_does_not_grow_with_rows(method, use_backend):
    use_backend(block_elements=CPU.block_elements)

    def working_bytes(n_rows):
        objective = problem_of(*curve(rows=n_rows), hidden=(20,)).objective
        stage = jax.eval_shape(loop.begin, method, objective, None, np.uint32(0), np.uint32(0))
        program = compiled(loop.advance, method, objective, "history_length").lower(
            method, objective, stage, 1, 0
        )
        return program.compile().memory_analysis().temp_size_in_bytes

    table_growth = 5 * 4 * 800_000
    assert working_bytes(1_000_000) - working_bytes(200_000) < table_growth / 2


def test_the_default_stages_do_not_overfit_and_keep_the_structure_of_a_start():
    (rows, noisy), (new, truth) = curve(noise=0.4), curve(1, 1000)

    def error(run):
        return np.sqrt(np.mean((run.model.predict(new) - truth) ** 2))

    first = lm(rows, noisy, hidden=12, stages=None)
    assert error(first) < 0.3 < error(lm(rows, noisy, hidden=12, stages=[enn.BGA(), enn.LM()]))
    more = np.vstack([rows, curve(2, 20)[0]]), np.r_[noisy, curve(2, 20, noise=0.4)[1]]
    updated = enn.train(*more, start=first.model)
    assert error(updated) < 0.3
    np.testing.assert_array_equal(updated.model.networks[0].active, first.model.networks[0].active)


@pytest.mark.parametrize("as_classes", [False, True])
def test_the_default_stages_solve_xor(as_classes):
    runs = enn.sweep(XOR[0], XOR[1] > 0 if as_classes else XOR[1], hidden=2, seeds=range(10))
    assert runs.to_frame().loss.max() < 1e-4

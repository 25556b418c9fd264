"""Files that release 0.1.0 wrote. `expected.npz` holds their table, and what that release made of it."""

import shutil

import numpy as np
import pandas as pd
import pytest
from helpers import FILES

import evojax_nn as enn
from evojax_nn.engine.batch import Queue

RELEASE = FILES / "0.1.0"
EXPECTED = dict(np.load(RELEASE / "expected.npz"))
X, y, NEW = (EXPECTED[name] for name in ("X", "y", "new"))
SWEEP = {"grid": {"hidden": [2, 3, 5]}, "seeds": range(3), "folds": 2, "history": True}
REPLICATES = X[np.arange(60) // 4] + 1e-6 * (np.arange(60) % 4 > 1)[:, None] * X, y
GROUPS = np.where(np.arange(60) == 4, 0, np.arange(60) // 4)
FOLDS = {"hidden": 4, "stages": [enn.CG(steps=20)], "folds": 2}
CALLS = {
    "fit": lambda **more: enn.fit(X, y, effort="quick", **more),
    "train": lambda **more: enn.train(X, y, hidden=4, **more),
    "train-stages": lambda **more: enn.train(
        X, y, hidden=4, stages=[enn.RGA(steps=30), enn.LM(steps=40)], **more
    ),
    "grow": lambda **more: enn.grow(X, y, tolerance=0.01, **more),
    # Near-replicates, and groups that share inputs, are held out in another way today.
    "sweep-replicates": lambda **more: enn.sweep(*REPLICATES, groups=GROUPS, **FOLDS, **more),
    "train-replicates": lambda **more: enn.train(
        *REPLICATES, hidden=4, stages=FOLDS["stages"], validation=0.25, **more
    ),
    "sweep": lambda **more: enn.sweep(X, y, stages=[enn.CG(steps=20)], **SWEEP, **more),
}


@pytest.fixture
def resume(tmp_path):
    def call(name, state, **more):
        return CALLS[name](checkpoint=shutil.copy(RELEASE / f"{name}-{state}.checkpoint", tmp_path), **more)

    return call


@pytest.mark.parametrize("name", ["single", "ensemble"])
def test_a_model_gives_the_same_predictions_and_intervals(name, tmp_path):
    new = pd.DataFrame({"b": NEW[:, 1], "a": NEW[:, 0], "finish": np.where(NEW[:, 2] > 0, "rough", "smooth")})
    enn.load(RELEASE / f"{name}.npz").save(tmp_path / "again.npz")
    for model in map(enn.load, (RELEASE / f"{name}.npz", tmp_path / "again.npz")):
        np.testing.assert_allclose(model.predict(new), EXPECTED[f"{name}/predictions"], rtol=1e-11)
        np.testing.assert_allclose(model.predict_interval(new, 0.8), EXPECTED[f"{name}/intervals"], rtol=1e-9)


def test_a_classifier_gives_the_same_labels_and_probabilities():
    model = enn.load(RELEASE / "classifier.npz")
    np.testing.assert_array_equal(model.predict(NEW), EXPECTED["classifier/predictions"])
    np.testing.assert_allclose(model.predict_proba(NEW), EXPECTED["classifier/probabilities"], rtol=1e-10)


@pytest.mark.parametrize("name", ["train", "train-stages", "grow"])
def test_a_finished_checkpoint_gives_the_same_model(name, resume):
    result = resume(name, "finished", max_seconds=0)
    assert result.status is not enn.Status.TIME_LIMIT
    np.testing.assert_allclose(result.model.predict(NEW), EXPECTED[f"{name}/predictions"], rtol=1e-9)


def test_a_finished_fit_keeps_its_runs_and_trains_only_what_is_new(resume, monkeypatch):
    start, trained = Queue.start, []

    def watched(queue, seconds):
        batch, advance = start(queue, seconds)
        trained.extend(queue.pool.specs[run] for run in batch.runs[batch.is_new])
        return batch, advance

    monkeypatch.setattr(Queue, "start", watched)
    CALLS["fit"]()
    n_afresh = len(trained)
    trained.clear()
    result = resume("fit", "finished")
    assert not [spec for spec in trained if spec.start is None and spec.stages[0].name == "Memetic"]
    assert len(trained) < n_afresh - 8 * 7 - 10  # The searches on 8 folds are kept, and those on all rows.
    assert result.error < 1.2 * EXPECTED["fit/error"]


def test_a_finished_sweep_gives_the_same_runs(resume):
    runs = resume("sweep", "finished", max_seconds=0)
    np.testing.assert_allclose(runs.to_frame().loss, EXPECTED["sweep/loss"], rtol=1e-9)
    assert [len(run.history) for run in runs] == EXPECTED["sweep/steps"].tolist()


@pytest.mark.parametrize(("name", "steps"), [("train", 5), ("train-stages", 33), ("grow", 12)])
def test_a_begun_run_goes_on_from_its_steps(name, steps, resume):
    assert resume(name, "begun", max_seconds=0).steps >= steps
    run = resume(name, "begun")
    assert run.status is not enn.Status.TIME_LIMIT and run.loss < 0.03


def test_a_begun_sweep_keeps_its_finished_runs_and_finishes_the_rest(resume):
    runs = resume("sweep", "begun").to_frame()
    is_kept = runs.hidden < 5
    np.testing.assert_allclose(runs.loss[is_kept], EXPECTED["sweep/loss"][is_kept], rtol=1e-9)
    assert set(runs.status) == {"max_steps"} and runs.loss.max() < 0.2


def test_runs_keep_the_splits_that_they_began_with_even_after_the_file_is_rewritten(resume, tmp_path):
    run = resume("train-replicates", "finished")
    assert run.validation_loss == pytest.approx(EXPECTED["train-replicates/validation_loss"], rel=1e-9)
    assert resume("sweep-replicates", "begun", max_seconds=0).to_frame().status.eq("time_limit").any()
    runs = CALLS["sweep-replicates"](checkpoint=tmp_path / "sweep-replicates-begun.checkpoint")
    assert (runs.to_frame().steps > 20).all()


def test_a_begun_fit_finishes(resume):
    result = resume("fit", "begun")
    assert result.status is enn.Status.COMPLETE
    assert result.error < 1.2 * EXPECTED["fit/error"]

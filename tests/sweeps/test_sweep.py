import pickle

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from helpers import XOR, curve

import evojax_nn as enn
from evojax_nn.core.backend import GPU, Backend
from evojax_nn.data.dataset import Dataset
from evojax_nn.data.splits import k_fold
from evojax_nn.data.table import as_table
from evojax_nn.engine import controls, layout
from evojax_nn.engine.batch import Queue
from evojax_nn.engine.buckets import padded_width as padded

X, y = curve()
HYBRID = [enn.BGA(population=16, steps=15), enn.LM(steps=15)]


def sweep(X=X, y=y, **options):
    return enn.sweep(X, y, **{"hidden": 4, "stages": [enn.LM(steps=15)]} | options)


def test_each_row_is_the_run_that_train_gives_despite_padding():
    grid = {"hidden": [1, 3, (3, 2)], "LM.damping": [0.01, 10], "0.steps": [0, 6]}
    runs = sweep(grid=grid, seeds=[5, 9], history=True, dtype="float64")
    frame = runs.to_frame()
    assert len(frame) == len(runs) == 24
    assert frame.fold.isna().all()
    for index, row in frame.iterrows():
        stage = enn.LM(damping=row["LM.damping"], steps=row["0.steps"])
        alone = enn.train(X, y, hidden=row.hidden, seed=row.seed, stages=stage, dtype="float64")
        assert (row.loss, row.steps, row.status) == (pytest.approx(alone.loss), alone.steps, "max_steps")
        assert (row.final_hidden, row.n_weights) == (row.hidden, alone.model.n_weights)
        np.testing.assert_allclose(
            runs[index].model.networks[0].weights, alone.model.networks[0].weights, atol=1e-8
        )
        np.testing.assert_allclose(runs[index].history.loss, alone.history.loss)


def test_a_run_does_not_depend_on_the_rest_or_on_batches(use_backend):
    alone = sweep(stages=HYBRID, hidden=3, seeds=[7])[0]
    use_backend(max_slots=3)
    runs = sweep(stages=HYBRID, seeds=range(10), grid={"hidden": [4, 3], "BGA.crossover_rate": [0.5, 1]})
    rounding = 1e-2 * Backend.current().is_accelerator  # There, a batch of another size has other kernels.
    np.testing.assert_allclose(
        runs[27].model.networks[0].weights, alone.model.networks[0].weights, 0, rounding
    )
    assert runs.to_frame().loss.nunique() == 40
    assert not hasattr(alone, "history")


def test_numbers_seeds_and_nearby_sizes_do_not_compile_and_shapes_do(compilations, use_backend):
    use_backend(max_slots=1)  # On an accelerator their number would follow the runs'.
    sweep(stages=HYBRID)
    compilations.clear()
    grid = {"hidden": [1, 2, 3], "BGA.size_pressure": [0, 0.5], "LM.steps": [1, 2]}
    sweep(*curve(1), stages=HYBRID, seeds=range(50, 57), grid=grid).summary()
    assert not compilations
    sweep(stages=HYBRID, seeds=range(5), grid={"BGA.population": [16, 18, 19], "LM.damping": [1, 2]})
    assert sum("advance" in each["fun_name"] for each in compilations) == 2
    assert [*dict.fromkeys(map(padded, range(1, 41)))] == [4, 8, 16, 24, 32, 48]


def test_a_fold_is_trained_and_scaled_on_its_own_rows():
    rows, targets = curve(rows=61)
    rows = np.column_stack([rows[:, :2], np.arange(61) == 0])  # Constant in one fold's training rows.
    weights = np.resize([1, 2, 3], 61)
    runs = sweep(rows, targets, folds=3, sample_weight=weights, dtype="float64", stages=enn.LM(steps=6))
    splits = k_fold(Dataset.checked(as_table(rows, "X"), as_table(targets, "y"), weights), 3)
    assert sorted(np.concatenate([held.targets.values[:, 0] for _, held in splits])) == sorted(targets)
    for (training, held), row in zip(splits, runs.to_frame().itertuples(), strict=True):
        given = {"sample_weight": training.weights, "dtype": "float64", "stages": enn.LM(steps=6)}
        alone = enn.train(training.inputs.values, training.targets.values, hidden=4, **given)
        error = held.weights @ (alone.model.predict(held.inputs.values) - held.targets.values)[:, 0] ** 2
        assert (row.loss, row.validation_loss) == pytest.approx((alone.loss, error))
    assert sorted(len(run.model.inputs_used) for run in runs) == [2, 3, 3]


@pytest.mark.parametrize("seed", range(5))
def test_groups_or_else_equal_rows_stay_on_one_side(seed):
    rng = np.random.default_rng(seed)
    inputs, groups = rng.integers(150, size=80), rng.integers(60, size=80)
    data = Dataset.checked(
        as_table(inputs, "X"), as_table(groups, "y"), groups=[f"g{each}" for each in groups]
    )
    for training, held in k_fold(data, 4):
        assert len(held) > 0
        assert not np.isin(held.targets.values, training.targets.values).any()
    for training, held in k_fold(Dataset.checked(data.inputs, data.targets), 4):
        assert not np.isin(held.inputs.values, training.inputs.values).any()


@pytest.mark.parametrize("folds", [None, 4])
def test_best_finds_the_teachers_size_and_uses_all_rows(folds):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(120, 3))
    targets = (
        np.tanh(2 * rows[:, 0] - rows[:, 1]) - np.tanh(rows[:, 1] + rows[:, 2]) + 0.1 * rng.normal(size=120)
    )
    runs = sweep(rows, targets, stages=enn.LM(), grid={"hidden": [1, 2, 8, 24]}, seeds=range(3), folds=folds)
    runs = pickle.loads(pickle.dumps(runs))
    frame = runs.to_frame()
    assert frame.hidden[frame.loss.idxmin()] == 24
    assert (runs.best_setting, runs.best.model.hidden) == ({"hidden": 2}, (2,))
    assert runs.best.loss == pytest.approx(np.mean((runs.best.model.predict(rows) - targets) ** 2))
    if folds:
        np.testing.assert_allclose(
            runs.summary().mean_validation_loss, frame.groupby("hidden").validation_loss.mean()
        )


@pytest.mark.parametrize("tolerance", [None, 1e-4])
def test_on_xor_best_is_the_smallest_that_solves_it(tolerance):
    runs = sweep(*XOR, stages=enn.LM(), grid={"hidden": [1, 2, 4]}, seeds=range(20), tolerance=tolerance)
    assert runs.best.model.hidden == (2,)
    assert runs.best.loss < 1e-4
    by_size, summary = runs.to_frame().groupby("hidden").loss, runs.summary(1e-4)
    np.testing.assert_allclose(summary.success_rate, by_size.agg(lambda losses: np.mean(losses <= 1e-4)))
    np.testing.assert_allclose(summary.median_loss, by_size.median())
    assert runs.summary().success_rate.isna().all() == (tolerance is None)


def test_a_diverging_run_is_a_row_with_a_status():
    frame = sweep(stages=enn.SD(steps=100), grid={"SD.learning_rate": [0.05, 1e6]}).to_frame()
    assert frame.status.tolist() == ["max_steps", "diverged"]
    assert frame.loss[0] < frame.loss[1] < np.inf


def test_a_custom_loss_works_across_uneven_folds():
    runs = sweep(
        *curve(rows=61), stages=enn.CG(steps=50), folds=3, loss=lambda p, t: jnp.abs(p - t), history=True
    )
    assert [run.history.loss[-1] for run in runs] == pytest.approx(runs.to_frame().loss.tolist(), rel=1e-4)


def test_lockstep_batches_agree_and_refill_their_slots(monkeypatch, use_backend):
    """The path that accelerators take."""
    options = {
        "stages": [enn.RGA(population=8, steps=2), enn.SD()],
        "seeds": range(8),
        "folds": 2,
        "history": True,
    }
    options["grid"] = {"SD.steps": [1024, 3, 4, 5, 6, 7, 8, 9], "RGA.steps": [2]}
    expected = sweep(**options).to_frame()
    use_backend(GPU, max_slots=24)
    start, chunks = Queue.start, []
    monkeypatch.setattr(controls, "CHUNK_SECONDS", 1e6)
    monkeypatch.setattr(Queue, "start", lambda *given: (chunks.append(1), start(*given))[1])
    pd.testing.assert_frame_equal(sweep(**options).to_frame(), expected, rtol=1e-3)
    # 6 for RGA. The 16 long runs take 8 chunks, while the 112 short ones pass through the other 8 slots.
    assert len(chunks) <= 6 + 8 + 3


def test_max_seconds_leaves_rows_that_say_so(monkeypatch, use_backend):
    monkeypatch.setattr(layout, "n_cores", lambda: 2)
    use_backend(max_slots=256)
    runs = sweep(stages=enn.SD(steps=10**9, patience=10**9), seeds=range(2000), max_seconds=0.3)
    frame = runs.to_frame()
    assert set(frame.status) == {"time_limit", "not_started"}
    assert frame.loss.isna().equals(frame.status == "not_started")
    assert runs.best.loss == frame.loss.min()
    assert runs.summary().runs[0] == frame.loss.count()
    with pytest.raises(ValueError, match="no model"):
        runs[frame.loss.isna().idxmax()]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"grid": {"LM.rate": [1]}}, "valid ones are hidden, activation, stages, LM.steps, LM.patience"),
        ({"grid": {"LM.steps": [1]}, "stages": [enn.LM(), enn.LM()]}, "0.steps.*1.steps"),
        ({"grid": {"LM.steps": [1], "0.steps": [2]}}, "same setting"),
        ({"grid": {"LM.damping": [1, -1]}}, "LM.damping must be a number from 0"),
        ({"grid": {"LM.damping": 1}}, "must be a list"),
        ({"grid": {"hidden": []}}, "at least one value"),
        ({"grid": {"hidden": [2, 0]}}, "hidden must be"),
        ({"grid": {"hidden": [2, 5000]}}, "limited to 10,000 weights"),
        ({"grid": {"hidden": range(1, 5000), "LM.steps": range(5000)}}, "limited to 10,000,000 runs"),
        ({"grid": [1]}, "must be a dict"),
        ({"hidden": None}, "hidden must be"),
        ({"seeds": 5}, "seeds must be a list or a range"),
        ({"seeds": [0.5]}, "Each seed"),
        ({"folds": 1}, "folds must be"),
        ({"folds": 61}, "at least 61 rows"),
        ({"folds": 3, "groups": np.arange(60) % 2}, "There are 2"),
        ({"folds": 3, "groups": [None, *range(59)]}, "missing label in row 0"),
        ({"folds": 3, "groups": [1, 2]}, "one label for each"),
        ({"groups": np.arange(60)}, "Pass folds"),
        ({"max_seconds": -1}, "max_seconds must be"),
        ({"checkpoint": True}, "checkpoint must be"),
    ],
)
def test_bad_input_is_named_before_anything_compiles(options, message, compilations):
    with pytest.raises(ValueError, match=message):
        sweep(**options)
    assert not compilations


def test_every_output_has_a_say_in_the_best_setting_whatever_its_units():
    rows, curved = curve()
    targets = np.c_[1e-4 * curved, 1e5 * (rows[:, 0] + 0.3 * np.random.default_rng(1).normal(size=60))]
    runs = enn.sweep(rows, targets, grid={"hidden": [1, 4]}, stages=enn.LM(steps=60), folds=3, seeds=range(2))
    assert runs.best_setting["hidden"] == 4
    frame = runs.to_frame()
    np.testing.assert_allclose(
        frame[["loss", "validation_loss"]], [(r.loss, r.validation_loss) for r in runs]
    )


def test_the_best_classifier_is_the_smallest_that_separates_not_the_most_confident():
    rows = curve()[0]
    runs = enn.sweep(
        rows, rows[:, 0] > 0, grid={"hidden": [1, 2, 4]}, stages=enn.LM(steps=30), seeds=range(3)
    )
    assert runs.best.model.hidden == (1,)
    np.testing.assert_allclose(runs.to_frame().loss, [run.loss for run in runs], atol=1e-12)


def test_activations_and_whole_lists_of_stages_can_be_swept():
    lists = [[enn.LM(steps=6)], [enn.CG(steps=3), enn.LM(steps=6)]]
    grid = {"activation": ["tanh", "logistic"], "stages": lists, "LM.damping": [1]}
    runs = sweep(grid=grid)
    frame = runs.to_frame()
    assert frame.stages.tolist() == ["LM(steps=6)", "CG(steps=3), LM(steps=6)"] * 2
    for row, stages in zip(frame.itertuples(), 2 * lists, strict=True):
        stages = [*stages[:-1], enn.LM(steps=6, damping=1)]
        alone = enn.train(X, y, hidden=4, activation=row.activation, stages=stages)
        assert row.loss == pytest.approx(alone.loss, rel=1e-2)
    assert frame.loss.nunique() == 4 and runs.best_setting.keys() == {"hidden", *grid}

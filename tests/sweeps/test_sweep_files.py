"""Saving and loading a sweep. `files/sweep-1.npz` is `cross_validated()`, saved in format 1."""

import io
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import FILES, curve

import evojax_nn as enn

X, y = curve()
SAVED = FILES / "sweep-1.npz"


def sweep(X=X, y=y, **options):
    return enn.sweep(X, y, **{"hidden": 4, "stages": enn.LM(steps=5), "seeds": [3, 8]} | options)


def cross_validated():
    return sweep(grid={"hidden": [1, 3]}, folds=2, history=True, tolerance=0.02)


def assert_same_run(run, expected, rows):
    np.testing.assert_array_equal(run.model.predict(rows), expected.model.predict(rows))
    np.testing.assert_array_equal(run.errors, expected.errors)
    assert (repr(run), run.validation_loss) == (repr(expected), expected.validation_loss)
    assert hasattr(run, "history") == hasattr(expected, "history")
    if hasattr(run, "history"):
        pd.testing.assert_frame_equal(pd.DataFrame(run.history), pd.DataFrame(expected.history))


def assert_same_sweep(runs, expected, rows=X):
    pd.testing.assert_frame_equal(runs.to_frame(), expected.to_frame(), check_exact=True)
    pd.testing.assert_frame_equal(runs.summary(), expected.summary(), check_exact=True)
    assert runs.best_setting == expected.best_setting
    for pair in zip([*runs, runs.best], [*expected, expected.best], strict=True):
        assert_same_run(*pair, rows)


def test_with_folds_best_is_stored_and_no_row_of_the_table_is(tmp_path):
    runs = cross_validated()
    runs.save(tmp_path / "runs")
    loaded = enn.load_sweep(tmp_path / "runs")
    assert_same_sweep(loaded, runs)
    assert_same_sweep(pickle.loads(pickle.dumps(loaded)), runs)
    loaded.save(tmp_path / "again")
    assert_same_sweep(enn.load_sweep(tmp_path / "again"), runs)
    with np.load(tmp_path / "runs") as file:
        assert not any(np.isin(y, array).any() for array in file.values())


def test_names_classes_layers_and_text_in_the_grid_come_back(tmp_path):
    frame = pd.DataFrame({"두께": X[:, 0], "metal": np.where(X[:, 1] > 0, "tin", "iron")})
    grid = {"hidden": [(3, 2)], "activation": ["logistic"], "stages": [enn.LM(steps=5)], "0.damping": [1, 2]}
    runs = sweep(frame, np.where(y > 0, "high", "low"), grid=grid)
    runs.save(tmp_path / "runs")
    assert_same_sweep(enn.load_sweep(tmp_path / "runs"), runs, frame.iloc[:, ::-1])


def test_a_sweep_with_no_complete_setting_is_saved_and_has_no_best(tmp_path):
    runs = sweep(seeds=range(2000), folds=2, history=True, max_seconds=0)
    runs.save(tmp_path / "runs")
    loaded = enn.load_sweep(tmp_path / "runs")
    pd.testing.assert_frame_equal(loaded.to_frame(), runs.to_frame())
    with pytest.raises(ValueError, match="none can be called the best"):
        _ = loaded.best


def test_a_file_of_format_1_opens_and_can_be_plotted():
    runs = enn.load_sweep(SAVED)
    assert runs.to_frame().hidden.tolist() == [1] * 4 + [3] * 4
    assert runs.best_setting == {"hidden": 3}
    assert runs.best.loss == pytest.approx(np.mean((runs.best.model.predict(X) - y) ** 2))
    assert runs.best.history.loss[-1] == pytest.approx(runs.best.loss, rel=1e-3)
    assert len(enn.plots.sweep(runs).collections[0].get_offsets()) == 8


def test_only_a_saved_sweep_is_replaced_unasked(tmp_path):
    runs, path = enn.load_sweep(SAVED), tmp_path / "file"
    runs.best.model.save(path)
    with pytest.raises(ValueError, match="overwrite=True"):
        runs.save(path)
    with pytest.raises(ValueError, match=r"not an evojax_nn sweep file.*model"):
        enn.load_sweep(path)
    runs.save(path, overwrite=True)
    runs.save(path)
    assert len(enn.load_sweep(path)) == 8


def changed(path, header=lambda _: None, **changes):
    """Write the saved sweep with an edited header, and with these arrays replaced, or left out if None."""
    with np.load(io.BytesIO(SAVED.read_bytes())) as file:
        arrays = dict(file) | changes
    header(content := json.loads(arrays["header"].tobytes()))
    arrays["header"] = np.frombuffer(json.dumps(content).encode(), np.uint8)
    np.savez(path, **{name: array for name, array in arrays.items() if array is not None})
    return path


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda header: header.update(version=2), "format version 2.*Upgrade"),
        (lambda header: header["records"]["sweep"]["folds"][0].update(version=99), "Upgrade"),
        (lambda header: header["records"].pop("sweep"), "lacks its runs"),
        (lambda header: header["records"].pop("refit"), "lacks the runs of its best setting"),
        (lambda header: header["records"]["sweep"]["settings"].pop(), "a network for each setting"),
        *(
            (lambda header, change={key: value}: header["records"]["sweep"].update(change), "damaged sweep")
            for key in ("settings", "networks", "n_values", "folds")
            for value in (None, "text", [], [[[10**12], "tanh"]] * 2)
        ),
    ],
)
def test_a_newer_or_damaged_header_is_refused(edit, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        enn.load_sweep(changed(tmp_path / "runs.npz", edit))


def test_a_cut_off_file_and_missing_or_misshapen_arrays_are_refused(tmp_path):
    path = tmp_path / "runs.npz"
    path.write_bytes(SAVED.read_bytes()[:-100])
    with pytest.raises(ValueError, match="damaged"):
        enn.load_sweep(path)
    with np.load(SAVED) as file:
        names = [name for name in file if name.startswith(("sweep/runs 3", "sweep/seeds", "sweep/bics"))]
    changes = [{name: other} for name in names for other in (None, np.zeros((10**12, 0)))]
    for change in [*changes, {"sweep/runs 0/final_status": np.array([2, 99])}]:
        with pytest.raises(ValueError, match="damaged sweep file"):
            enn.load_sweep(changed(path, **change))

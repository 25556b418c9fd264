import json
import subprocess
import sys
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import FILES, curve, reference
from models import built, cases

import evojax_nn as enn
from evojax_nn.model import blocks

X, y = curve()
FRAME = pd.DataFrame(X, columns=["a*/b", "<script>", "두께"])


@pytest.fixture(scope="module")
def model():
    return enn.train(FRAME, y, hidden=4, stages=[enn.BGA(size_pressure=0.2), enn.LM()]).model


@pytest.fixture
def saved(model, tmp_path):
    model.save(tmp_path / "m.npz")
    return tmp_path / "m.npz"


def test_predict_is_the_plain_network_between_standardisations(model):
    rows = np.random.default_rng(0).normal(size=(40_001, 3))
    expected = reference(
        model.networks[0].architecture, model.networks[0].weights, (rows - X.mean(axis=0)) / X.std(axis=0)
    )
    np.testing.assert_allclose(model.predict(rows), expected[:, 0] * y.std() + y.mean(), atol=1e-9)
    assert model.predict(rows[:0]).shape == (0,)


@pytest.mark.parametrize("targets", [y, y[:, None], np.column_stack([1e5 * y, X[:, 0] ** 2])])
def test_shapes_follow_y_and_the_gradient_matches_central_differences(targets):
    scales = np.array([1e-3, 1, 1e4])
    rows = X * scales
    model = enn.train(rows, targets, hidden=(3, 2), output="logistic", stages=enn.CG(steps=10)).model
    assert model.predict(rows).shape == targets.shape
    differences = [
        (model.predict(rows + step) - model.predict(rows - step)) / 2e-5 for step in np.diag(1e-5 * scales)
    ]
    np.testing.assert_allclose(
        model.gradient(rows) * scales, np.stack(differences, axis=-1), rtol=1e-4, atol=1e-8
    )


def test_columns_are_matched_by_name(model):
    np.testing.assert_array_equal(model.predict(FRAME.iloc[:, ::-1].assign(note="text")), model.predict(X))
    with pytest.raises(ValueError, match=r"lacks the columns \['두께'\]"):
        model.predict(FRAME.iloc[:, :2])
    with pytest.raises(ValueError, match=r"must have 3 columns.*\[row\]"):
        model.predict(X[0])


def test_the_repr_gives_the_real_size(model):
    assert model.n_weights == np.count_nonzero(model.networks[0].weights) < 21
    assert repr(model).startswith(
        f"Model(3-{model.hidden[0]}-1, tanh nodes, linear output, {model.n_weights} weights"
    )


@pytest.mark.parametrize(
    ("on", "hidden", "inputs_used"),
    [([], 0, ()), ([20], 0, ()), ([1, 3, 16, 20], 1, (1,)), (range(21), 4, (0, 1, 2))],
)
def test_masks_survive_refinement_and_saving(on, hidden, inputs_used, tmp_path):
    full = enn.train(X, y, hidden=4, stages=enn.LM(steps=0)).model
    active = np.isin(np.arange(21), on)
    (network,) = full.networks
    start = replace(full, networks=(replace(network, weights=network.weights * active, active=active),))
    enn.train(X, y, start=start, stages=[enn.RGA(steps=5), enn.CG(steps=5), enn.LM()]).model.save(
        tmp_path / "m"
    )
    model = enn.load(tmp_path / "m")
    assert (model.hidden, model.inputs_used, model.n_weights) == ((hidden,), inputs_used, len(on))
    assert np.count_nonzero(model.networks[0].weights) <= len(on)


def test_a_model_without_nodes_can_be_trained_further():
    empty = enn.train(np.ones(60), y, hidden=2, stages=enn.LM()).model
    assert empty.hidden == (0,)
    assert enn.train(np.ones(60), y + 3, start=empty, stages=enn.LM()).model.predict([1]) == pytest.approx(
        y.mean() + 3, abs=1e-3
    )


def test_a_start_model_is_continued_and_must_match(model):
    np.testing.assert_allclose(
        enn.train(FRAME[::2], y[::2], start=model, stages=enn.LM(steps=0)).model.predict(X), model.predict(X)
    )
    with pytest.raises(ValueError, match="the start model has"):
        enn.train(X, y, start=model, hidden=9)


def test_save_and_load_change_nothing(model, saved):
    loaded = enn.load(saved)
    np.testing.assert_array_equal(loaded.predict(FRAME.iloc[:, ::-1]), model.predict(X))
    assert repr(loaded) == repr(model)


def test_a_file_of_format_1_opens():
    model = enn.load(FILES / "model-1.npz")
    np.testing.assert_allclose(
        model.predict(pd.DataFrame({"b": [0, 1, 0, 1], "a": [0, 0, 1, 1]})), [0, 1, 1, 0], atol=1e-4
    )


def test_a_file_of_format_2_opens_with_its_ensemble_categories_and_intervals():
    model = enn.load(FILES / "model-2.npz")
    rows = pd.DataFrame({"alloy": ["tin", "brass"], "load": [2, 12]})
    assert [network.architecture.hidden for network in model.networks] == [(2,), (2, 2)]
    np.testing.assert_allclose(model.predict(rows), [5.10686671, 9.28862048])
    np.testing.assert_allclose(model.predict_interval(rows)[1], [17.5498457, 26.47521928])
    assert model.outside_range(rows).tolist() == [False, True]


@pytest.mark.parametrize("name", cases())
def test_every_kind_of_model_survives_saving(name, tmp_path):
    model, rows, _ = cases()[name]
    model.save(tmp_path / "m.npz")
    np.testing.assert_array_equal(
        enn.load(tmp_path / "m.npz").predict(rows), model.predict(rows), strict=True
    )


def test_many_rows_give_the_same_bits_on_any_number_of_cores_and_compile_nothing(monkeypatch, compilations):
    model, rows = built(X, y, (70, 40)).model, np.random.default_rng(0).normal(size=(30_011, 3))
    (network,), found = model.networks, []
    for count in (1, 3):
        monkeypatch.setattr(blocks, "n_cores", lambda count=count: count)
        found.append(model.predict(rows))
    np.testing.assert_array_equal(*found)
    expected = reference(network.architecture, network.weights, (rows - X.mean(axis=0)) / X.std(axis=0))
    np.testing.assert_allclose(found[0], expected[:, 0] * y.std() + y.mean(), atol=1e-9)
    assert not compilations


def test_a_full_disk_leaves_the_previous_file_whole(model, saved, monkeypatch):
    def fail(file, **arrays):
        file.write(b"half")
        raise OSError("No space left on device")

    before = saved.read_bytes()
    monkeypatch.setattr(np, "savez", fail)
    with pytest.raises(OSError, match="No space"):
        model.save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_loading_predicting_and_exporting_never_import_jax(saved, tmp_path):
    script = (
        "import sys, evojax_nn as enn; model = enn.load(sys.argv[1]); model.export(sys.argv[2]); "
        "model.gradient(model.schema.input_range); sys.exit('jax' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, saved, tmp_path / "m.c"], check=True)


def test_cut_off_files_are_refused(saved):
    whole = saved.read_bytes()
    for length in range(0, len(whole), 97):
        saved.write_bytes(whole[:length])
        with pytest.raises(ValueError, match="damaged"):
            enn.load(saved)


@pytest.mark.parametrize(
    ("header", "arrays", "message"),
    [
        ({"version": 4}, {}, "Upgrade"),
        ({"format": "other"}, {}, "not an evojax_nn model"),
        ({"sizes": [[3, 10**12, 1]]}, {}, "weights must hold"),
        ({"activation": "exec"}, {}, "activation must be"),
        ({"input_names": ["a"]}, {}, "3 names"),
        ({}, {"weights": np.array([print], object)}, "damaged"),
        ({}, {"input_spread": np.zeros(3)}, "positive"),
        ({}, {"input_floor": -np.ones(3)}, "negative"),
    ],
)
def test_foreign_and_newer_files_are_refused(saved, header, arrays, message):
    with np.load(saved) as file:
        contents = dict(file) | arrays
    contents["header"] = np.frombuffer(
        json.dumps(json.loads(contents["header"].tobytes()) | header).encode(), np.uint8
    )
    np.savez(saved, **contents)
    with pytest.raises(ValueError, match=message):
        enn.load(saved)


def test_a_small_file_that_unpacks_to_a_large_one_is_refused(saved):
    with zipfile.ZipFile(saved, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("large.npy", bytes(10**7))
    with pytest.raises(ValueError, match="unpacks"):
        enn.load(saved)

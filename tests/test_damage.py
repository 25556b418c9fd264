"""Damaged models, checkpoints and tables give the whole result or a ValueError, in little time and memory."""

import io
import json
import shutil
import time
import tracemalloc
import zipfile
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from helpers import FILES, curve

import evojax_nn as enn
from evojax_nn.data.readers.roles import Roles, read_training
from evojax_nn.data.readers.sheet import Format

X, y = curve()


def resume(path):
    return enn.train(X, y, hidden=4, stages=[enn.LM(steps=40)], checkpoint=path, max_seconds=0).model


def use(path):
    model = enn.load(path)
    return repr(model), model.n_weights, [each.weights.tobytes() for each in model.networks]


@pytest.fixture(params=["model-1.npz", "model-2.npz", "checkpoint"])
def archive(request, tmp_path):
    """A sound file, and a function that reads it."""
    path = tmp_path / "file"
    if request.param == "checkpoint":
        resume(path)
        return path, lambda: resume(path).predict(X).tobytes()
    shutil.copy(FILES / request.param, path)
    return path, lambda: use(path)


def capped(read):
    """The result, or None for a refusal."""
    tracemalloc.start()
    started = time.process_time()
    try:
        with suppress(ValueError):
            return read()
    finally:
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 50e6 and time.process_time() - started < 10


def damaged(whole, count):
    rng = np.random.default_rng(0)
    for position in rng.integers(len(whole), size=count):
        noise = rng.bytes(rng.integers(1, 9))
        yield whole[:position] + (b"" if rng.uniform() < 0.2 else noise + whole[position + len(noise) :])


def test_changed_bytes_never_give_another_result(archive):
    path, read = archive
    whole, expected, results = path.read_bytes(), read(), []
    for content in damaged(whole, 60):
        path.write_bytes(content)
        results.append(capped(read))
        assert results[-1] == expected or (results[-1] is None and path.read_bytes() == content)
    assert results.count(None) > 30


def test_arrays_and_header_values_of_the_wrong_kind_are_refused_or_harmless(archive):
    path, read = archive
    with np.load(path) as file:
        arrays = dict(file)
    header = json.loads(arrays["header"].tobytes())
    changes = [
        {name: other}
        for name, array in arrays.items()
        if "/stage " not in name  # A state of another shape is that of another release, and starts anew.
        for other in (np.zeros((10**12, 0)), np.array("text"), np.r_[array.ravel(), array.ravel()])
    ] + [
        {"header": np.frombuffer(json.dumps(header | {name: other}).encode(), np.uint8)}
        for name in header
        for other in (None, -1, 10**12, "text", [[10**12, 10**12]], {"a": 1})
    ]
    refused = 0
    for change in changes:
        with path.open("wb") as file:
            np.savez(file, **arrays | change)
        refused += capped(read) is None
    assert refused > 0.7 * len(changes)


def test_a_small_file_that_claims_a_huge_array_is_refused(archive):
    path, read = archive
    claim = io.BytesIO()
    np.lib.format.write_array_header_1_0(claim, {"descr": "<f8", "fortran_order": False, "shape": (10**9,)})
    with zipfile.ZipFile(path, "a") as file:
        file.writestr("large.npy", claim.getvalue())
    assert capped(read) is None


@pytest.mark.parametrize("writer", ["to_csv", "to_excel", "to_parquet"])
def test_a_damaged_table_is_read_or_refused(writer, tmp_path):
    path = tmp_path / "table.xlsx"  # The format is told from the contents.
    getattr(pd.DataFrame(X[:20], columns=list("abc")).assign(y=y[:20]), writer)(path, index=False)
    results = []
    for content in damaged(path.read_bytes(), 40):
        path.write_bytes(content)
        results.append(capped(lambda: read_training(path, Roles(["y"]), None, Format())) is None)
    assert sum(results) > 10

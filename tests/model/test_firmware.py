"""C in float32, its header, and the check of the training range. The C is compiled and run."""

import re
import runpy
import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from exports import STRICT, c_library, coded, exported, needs_c
from helpers import FILES
from models import built, cases, with_random_logarithms

import evojax_nn as enn

CASES = cases()
BEYOND_FLOAT32 = {"huge": "over 1% of its variation", "tiny": "too large or too small"}


def fresh_rows(X, count=4000):
    """Anywhere in the training range, with a fifth of the numbers at one of its ends."""
    rng, columns = np.random.default_rng(1), {}
    for name, column in pd.DataFrame(X).items():
        if column.dtype.kind == "f":
            share = rng.uniform(-0.125, 1.125, count).clip(0, 1)
            columns[name] = (1 - share) * column.min() + share * column.max()
        else:
            columns[name] = rng.choice(column.tolist(), count)
    return pd.DataFrame(columns)


def assert_the_stated_deviation_is_true(model, X, folder):
    library, rows = c_library(model, folder, "float32"), fresh_rows(X)
    expected = (model.predict if model.classes is None else model.predict_proba)(rows).reshape(len(rows), -1)
    found = np.empty(expected.shape, np.float32)
    assert not any(map(library.m_predict, coded(rows).astype(np.float32), found))
    source = (folder / "m.c").read_text(encoding="utf-8")
    measured, allowed = np.array(re.findall(r"largest deviation (\S+), allow (\S+)", source), float).T
    deviations = np.abs(found - expected).max(axis=0)
    assert (deviations <= allowed).all() and (deviations >= measured / 4).all()
    assert (measured < 1e-4 * np.abs(expected).max(axis=0)).all()
    assert "double" not in source


@needs_c
@pytest.mark.parametrize("name", [name for name in CASES if name not in BEYOND_FLOAT32])
def test_float32_deviates_as_much_as_its_file_says(name, tmp_path):
    assert_the_stated_deviation_is_true(*CASES[name][:2], tmp_path)


@needs_c
@pytest.mark.parametrize("seed", range(6))
def test_the_statement_holds_under_any_logarithms(seed, tmp_path):
    model, _ = with_random_logarithms(seed)
    assert_the_stated_deviation_is_true(model, model.schema.input_range, tmp_path)


def test_what_float32_cannot_hold_is_refused(tmp_path):
    parts = built(pd.DataFrame({"part": pd.Categorical([7, 10**9, 10**9 + 1])}), [1, 2, 4], (2,)).model
    refused = [(CASES[name].model, "m.c", "float32", message) for name, message in BEYOND_FLOAT32.items()]
    for model, name, dtype, message in [
        *refused,
        (parts, "m.h", "float32", "the categories of 'part'"),
        (enn.load(FILES / "model-1.npz"), "m.c", "float32", "format 1"),
        (CASES["linear"].model, "m.onnx", np.float32, r"Only \.c and \.h"),
        (CASES["linear"].model, "m.c", "float16", "dtype must be"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.export(tmp_path / name, dtype=dtype)
    assert list(tmp_path.iterdir()) == []


MAIN = """
#include <stdio.h>
int main(void)
{
    REAL x[m_N_INPUTS] = {1, 0, 4, m_category(3, "yes"), 999}, y[m_N_OUTPUTS];
    int refused = m_predict(x, y);
    printf("%d %d %d %.9g", refused, m_outside_range(x), m_classify(x), (double)y[0]);
}
"""


def program(folder, includes, sources, real):
    (folder / "main.c").write_text("".join(f'#include "{name}"\n' for name in includes) + MAIN)
    command = [*STRICT, f"-DREAL={real}", "main.c", *sources, "-lm"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


@needs_c
@pytest.mark.parametrize(("dtype", "real"), [("float32", "float"), ("float64", "double")])
@pytest.mark.parametrize(
    ("includes", "sources"), [(["m.h", "m.h"], ["m.c"]), (["m.h", "m.c"], []), (["m.c", "m.h"], [])]
)
def test_a_program_runs_with_the_header(includes, sources, dtype, real, tmp_path):
    model, X, _ = CASES["voting"]
    for name in ("m.c", "m.h"):
        model.export(tmp_path / name, dtype=dtype)
    assert program(tmp_path, includes, sources, real).stderr == ""
    expected = model.predict_proba([[1, min(X.iloc[:, 1]), 4, "yes", 999]])[0]
    printed = np.array(subprocess.check_output(tmp_path / "a.out").split(), float)
    np.testing.assert_allclose(printed, [0, 5, expected.argmax(), expected[0]], rtol=1e-4)


@needs_c
def test_a_header_of_another_type_does_not_link(tmp_path):
    CASES["voting"].model.export(tmp_path / "m.c", dtype="float32")
    CASES["voting"].model.export(tmp_path / "m.h")
    done = program(tmp_path, ["m.h"], ["m.c"], "double")
    assert done.returncode != 0 and "m_predict_double" in done.stderr


def around_the_range():
    """A model, its own rows and two more that each have one input outside, and that input's number from 1."""
    model, X, _ = CASES["logarithms"]
    outside = [X[:1].assign(load=X.load.min() * 0.999), X[:1].assign(speed=X.speed.max() + 0.001)]
    return model, pd.concat([X, *outside], ignore_index=True), [0] * len(X) + [1, 5]


@needs_c
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_c_names_the_input_outside_the_range_and_still_predicts(dtype, tmp_path):
    model, X, expected = around_the_range()
    library, rows = c_library(model, tmp_path, dtype), coded(X).astype(dtype)
    assert list(map(library.m_outside_range, rows)) == expected
    assert not any(map(library.m_predict, rows, np.empty((len(rows), 3), dtype)))
    rows[0, 2], rows[1, 4] = 3, np.nan
    assert list(map(library.m_outside_range, rows[:2])) == [3, 5]


def test_python_marks_the_rows_outside_the_range(tmp_path):
    model, X, expected = around_the_range()
    found = runpy.run_path(exported(model, tmp_path / "m.py"))["outside_range"](X)
    assert found.tolist() == model.outside_range(X).tolist() == [each > 0 for each in expected]


@needs_c
def test_a_model_without_a_range_is_exported_without_the_check(tmp_path):
    model, X, _ = CASES["linear"]
    model = replace(model, schema=replace(model.schema, input_range=None))
    module = runpy.run_path(exported(model, tmp_path / "m.py"))
    np.testing.assert_allclose(module["predict"](X), model.predict(X))
    subprocess.run([*STRICT, "-c", exported(model, tmp_path / "m.c")], cwd=tmp_path, check=True)
    assert "outside_range" not in (tmp_path / "m.c").read_text() + " ".join(module)

"""Each export is run by its own toolchain, and compared with `predict`."""

import ctypes
import json
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import onnx
import onnxruntime
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from exports import STRICT, c_library, coded, exported, needs_c
from hypothesis import given, settings
from hypothesis import strategies as st
from models import AWKWARD, built, cases, with_random_logarithms
from onnx.reference import ReferenceEvaluator

CASES = cases()
SINGLE = [name for name, case in CASES.items() if len(case.model.networks) == 1]
every_case = pytest.mark.parametrize("name", CASES)


def assert_matches(found, model, X, tolerance=1e-12):
    expected = model.predict(X) if model.classes is None else model.predict_proba(X)
    assert np.shape(found) == expected.shape
    assert (np.abs(found - expected) <= tolerance * np.abs(expected).max(axis=0)).all()


def spoiled(X):
    """Copies of a row of the table with categories, each with the bad value's column."""
    for column, value in [(1, len(AWKWARD)), (1, -1), (1, 0.5), (2, 3), (2, 0), (3, 2), (3, np.nan)]:
        row = coded(X)[0]
        row[column] = value
        yield column, row


def c_strings(library, name, count):
    return [each.decode() for each in (ctypes.c_char_p * count).in_dll(library, name)]


@needs_c
@every_case
def test_c_predicts_alike_and_keeps_names(name, tmp_path):
    model, X, y = CASES[name]
    library, rows = c_library(model, tmp_path), coded(X)
    found = np.empty((model.predict(X) if model.classes is None else model.predict_proba(X)).shape)
    assert not any(map(library.m_predict, rows, found.reshape(len(X), -1)))
    assert_matches(found, model, X)
    for array, table in (("m_inputs", X), ("m_outputs", y)):
        if isinstance(table, pd.DataFrame):
            assert c_strings(library, array, table.shape[1]) == list(table)
    if model.classes is not None:
        labels = c_strings(library, "m_outputs", len(model.classes))
        chosen = [labels[library.m_classify(ctypes.c_void_p(row.ctypes.data))] for row in rows]
        assert chosen == [str(label) for label in model.predict(X).reshape(-1)]


@needs_c
def test_c_looks_categories_up_and_refuses_unknown_ones(tmp_path):
    model, X, _ = CASES["voting"]
    library, y = c_library(model, tmp_path), np.zeros(len(AWKWARD))
    library.m_category.restype = ctypes.c_double
    for column in (1, 2, 3):
        codes = [library.m_category(column, str(cell).encode()) for cell in X.iloc[:, column]]
        assert codes == coded(X)[:, column].tolist()
    assert np.isnan(library.m_category(1, b"yes"))
    for column, row in [*spoiled(X), (0, coded(X)[0] + [np.inf, 0, 0, 0, 0])]:
        y[:] = 0
        assert library.m_predict(row, y) == column + 1
        assert np.isnan(y).all()
        assert library.m_classify(ctypes.c_void_p(row.ctypes.data)) == -1


@needs_c
@pytest.mark.parametrize("included", [False, True])
def test_c_models_share_a_program_whatever_their_files_are_called(included, tmp_path):
    files = {"2 d-rag": "model_2_d_rag", "두": "ub450", "께": "uaed8", "named": "lift"}
    models = [CASES[name].model for name in ("linear", "constant", "huge", "two layers")]
    sources = [
        exported(model, tmp_path / f"{stem}.c", name="lift" if stem == "named" else None)
        for stem, model in zip(files, models, strict=True)
    ]
    includes = [f'#include "{source}"' for source in sources]
    declarations = [f"int {name}_predict(const double *, double *);" for name in files.values()]
    calls = [f'{name}_predict(x, y); printf("%.17g ", y[0]);' for name in files.values()]
    main = ["int main(void) { double x[] = {1, 2, 3}, y[3];", *calls, "}\n"]
    lines = ["#include <stdio.h>", *(includes if included else declarations), *main]
    (tmp_path / "main.c").write_text("\n".join(lines), encoding="utf-8")
    subprocess.run([*STRICT, "main.c", *([] if included else sources), "-lm"], cwd=tmp_path, check=True)
    printed = subprocess.check_output(tmp_path / "a.out").split()
    np.testing.assert_allclose(np.array(printed, float), [m.predict([[1, 2, 3]]).flat[0] for m in models])


@every_case
def test_python_predicts_alike_from_frames_and_lists(name, tmp_path):
    model, X, _ = CASES[name]
    module = runpy.run_path(exported(model, tmp_path / "m.py"))
    shuffled = X.iloc[:, ::-1].assign(note="text") if isinstance(X, pd.DataFrame) else X
    for rows in (shuffled, np.asarray(X).tolist()):
        assert_matches(module["predict" if model.classes is None else "predict_proba"](rows), model, X)
        if model.classes is not None:
            np.testing.assert_array_equal(module["predict"](rows), model.predict(X), strict=True)
    assert module["predict"](X[:0]).shape == model.predict(X)[:0].shape


def test_python_names_what_it_refuses(tmp_path):
    model, X, _ = CASES["categories"]
    predict = runpy.run_path(exported(model, tmp_path / "m.py"))["predict"]
    assert_matches(predict(X.assign(cylinders=X.cylinders.astype(float), coated=" " + X.coated)), model, X)
    for rows, message in [
        (
            X.assign(coated="maybe"),
            "'maybe', a category that training did not see, in row 0, column 'coated'",
        ),
        (X.assign(speed=X.speed.mask(X.index == 7)), "row 7, column 'speed'"),
        (X.assign(load="heavy"), "column 'load'"),
        (X.drop(columns="두께"), r"\['두께'\]"),
        (X.iloc[0].tolist(), r"\[row\]"),
    ]:
        with pytest.raises(ValueError, match=message):
            predict(rows)


def test_python_takes_the_spellings_and_frames_that_the_model_takes(tmp_path):
    levels = {
        "name": ["café noir", "tea"],
        "code": ["01", "02", "x"],
        "flag": [False, True],
        "part": ["1_11", "b"],
    }
    X = pd.DataFrame({name: pd.Categorical(np.resize(each, 6)) for name, each in levels.items()})
    model = built(X, np.arange(6), (3,)).model
    predict = runpy.run_path(exported(model, tmp_path / "m.py"))["predict"]
    rows = [["cafe\u0301\u00a0 noir ", 1, "TRUE", "1_11"], ["\ttea", "2.0", 0, "b"]]
    np.testing.assert_allclose(predict(rows), model.predict(rows), rtol=1e-12)
    shuffled = X.iloc[:, ::-1]
    for table in (
        pa.table(shuffled),
        pl.from_arrow(pa.table(shuffled.astype(object))),
        [row for _, row in shuffled.iterrows()],
    ):
        assert_matches(predict(table), model, X)
    with pytest.raises(ValueError, match="did not see"):
        predict([["tea", 1, True, "11_1"]])


def test_python_needs_only_numpy_and_takes_one_axis_for_a_column(tmp_path):
    model, X, _ = CASES["tiny"]
    model.export(tmp_path / "m.py")
    script = f"import m, sys; print(m.predict({X[:2, 0].tolist()})[1], *sys.modules)"
    value, *loaded = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True).split()
    assert float(value) == pytest.approx(model.predict(X)[1], rel=1e-12, abs=0)
    assert not {"evojax_nn", "jax", "pandas", "scipy"} & set(loaded)


def onnx_session(model, folder):
    onnx.checker.check_model(exported(model, folder / "m.onnx"), full_check=True)
    return onnxruntime.InferenceSession(folder / "m.onnx", providers=["CPUExecutionProvider"])


@every_case
def test_onnx_predicts_alike_and_keeps_names(name, tmp_path):
    model, X, _ = CASES[name]
    session = onnx_session(model, tmp_path)
    outputs = session.run(None, {"X": coded(X)})
    assert_matches(outputs[-1], model, X)
    if model.classes is not None:
        assert outputs[0].tolist() == model.predict(X).tolist()
    if isinstance(X, pd.DataFrame):
        assert json.loads(session.get_modelmeta().custom_metadata_map["inputs"]) == list(X)


def test_onnx_lists_categories(tmp_path):
    session = onnx_session(CASES["voting"].model, tmp_path)
    listed = json.loads(session.get_modelmeta().custom_metadata_map["categories"])
    assert (listed["coated"], listed["cylinders"]) == ({"no": 0, "yes": 1}, {"1": 1, "2": 2, "4": 4})


@pytest.mark.parametrize(
    ("y", "label"),
    [
        ([0.5, 2], np.nan),
        (["a", "b"], ""),
        ([3, 7], -1),
        ([-1, 1], -2),
        ([True, False], np.nan),
        (None, np.nan),
    ],
)
def test_onnx_gives_nan_for_a_refused_row_and_for_no_other(y, label, tmp_path):
    X = CASES["categories"].X
    # Without live weights, no NaN could reach the outputs by arithmetic alone.
    model = (
        built(X, np.resize(y, len(X)), (2,), task="classification", kept=0).model
        if y
        else CASES["categories"].model
    )
    bad = [
        *(row for _, row in spoiled(X)),
        *(coded(X)[0] + [v, 0, 0, 0, 0] for v in (np.inf, -np.inf, np.nan)),
    ]
    for runtime in (onnx_session(model, tmp_path), ReferenceEvaluator(str(tmp_path / "m.onnx"))):
        with np.errstate(invalid="ignore"):
            outputs = runtime.run(None, {"X": np.vstack([coded(X), *bad])})
        assert_matches(outputs[-1][: len(X)], model, X)
        assert np.isnan(outputs[-1][len(X) :]).all()
        np.testing.assert_equal(outputs[0][len(X) :].tolist(), [label] * len(bad))


@np.vectorize
def flog(x, a):
    """As the formula's legend defines it."""
    return np.log(x) if x >= a else 2 * np.log(a) - np.log(2 * a - x)


def evaluated(document, inputs):
    """Read the formulas as a person would."""
    text = document.split("align*}")[1].removesuffix("\\end{").replace("\\\\\n  &\\qquad", "")
    for pattern, python in [
        (r" \\cdot 10\^\{(-?\d+)\}", r"e\1"),
        (r"\^\{\((\d+)\)\}|_\{(\d+)\}", r"_\1\2"),
        (r"\\operatorname\{logistic\}", "logistic"),
        (r"\\operatorname\{flog\}", "flog"),
        (r"\\frac\{(.*)\}\{(.*)\}", r"(\1) / \2"),
        (r"\\,", "*"),
        (r"[&\\]", ""),
    ]:
        text = re.sub(pattern, python, text)
    symbols = {f"x_{index}": column for index, column in enumerate(inputs.T, start=1)}
    exec(
        text,
        {"tanh": np.tanh, "exp": np.exp, "logistic": lambda s: 1 / (1 + np.exp(-s)), "flog": flog},
        symbols,
    )
    return np.column_stack(
        [value + np.zeros(len(inputs)) for key, value in symbols.items() if key[0] in "yp"]
    )


@pytest.mark.parametrize("name", SINGLE)
def test_the_formula_evaluates_alike_with_a_term_for_each_live_weight(name, tmp_path):
    model, X, _ = CASES[name]
    model.export(tmp_path / "m.tex")
    document = (tmp_path / "m.tex").read_text(encoding="utf-8")
    found = evaluated(document, model.schema.inputs(X).values)
    assert_matches(found[:, 0] if found.shape[1] == 1 == model.predict(X).ndim else found, model, X)
    n_biases = sum(model.networks[0].architecture.sizes[1:])
    assert len(re.findall(r"\\,[zh]", document)) == model.n_weights - n_biases


@settings(deadline=None, max_examples=25, derandomize=True)
@given(
    widths=st.tuples(st.integers(1, 4), st.integers(1, 3)),
    hidden=st.lists(st.integers(1, 4), max_size=3).map(tuple),
    powers=st.tuples(st.integers(-100, 100), st.integers(-100, 100)),
    offset=st.sampled_from([0, -1e9]),
    kept=st.sampled_from([0.2, 0.6, 1]),
    activation=st.sampled_from(["tanh", "logistic"]),
)
def test_exports_predict_alike_for_any_shape_scale_and_mask(
    tmp_path_factory, widths, hidden, powers, offset, kept, activation
):
    folder, rng = tmp_path_factory.mktemp("export"), np.random.default_rng(0)
    X, y = ((rng.normal(size=(9, n)) + offset) * 10.0**power for n, power in zip(widths, powers, strict=True))
    model = built(X, y, hidden, kept=kept, activation=activation).model
    assert_matches(runpy.run_path(exported(model, folder / "m.py"))["predict"](X), model, X)
    assert_matches(onnx_session(model, folder).run(None, {"X": X})[0], model, X)
    model.export(folder / "m.tex")
    assert_matches(evaluated((folder / "m.tex").read_text(encoding="utf-8"), X), model, X)


@pytest.mark.parametrize("seed", range(8))
def test_exports_predict_alike_under_any_logarithms_and_below_their_floors(seed, tmp_path):
    model, rows = with_random_logarithms(seed)
    found = {
        "py": runpy.run_path(exported(model, tmp_path / "m.py"))["predict"](rows),
        "onnx": onnx_session(model, tmp_path).run(None, {"X": rows})[0],
    }
    with jax.enable_x64(True):
        found["jax"] = np.asarray(jax.jit(model.to_jax())(rows))
    if len(model.networks) == 1:
        found["tex"] = evaluated(Path(exported(model, tmp_path / "m.tex")).read_text(encoding="utf-8"), rows)
    if shutil.which("cc"):
        found["c"] = np.empty_like(found["py"])
        assert not any(map(c_library(model, tmp_path).m_predict, rows, found["c"]))
    for each in found.values():
        assert_matches(each, model, rows, 1e-11)


def test_latex_escapes_names_and_says_what_each_indicator_means(tmp_path):
    CASES["categories"].model.export(tmp_path / "m.tex")
    document = (tmp_path / "m.tex").read_text(encoding="utf-8")
    for text in (r"50\% load", r"\$x\$", r"\textless{}script", r"two\textbackslash{}nlines", "{두께}"):
        assert text in document
    assert r"x_{19}$}] 1 if \textsf{coated} is \textsf{yes}, and 0 if it is \textsf{no}" in document


@pytest.mark.skipif(not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="There is no LaTeX.")
def test_latex_typesets_names_as_they_are(tmp_path):
    built(*CASES["pruned"][1:], (2,)).model.export(tmp_path / "m.tex")
    subprocess.run(
        ["pdflatex", "-halt-on-error", "m.tex"], cwd=tmp_path, check=True, stdin=subprocess.DEVNULL
    )
    page = subprocess.check_output(["pdftotext", "m.pdf", "-"], cwd=tmp_path, encoding="utf-8")
    assert [name for name in AWKWARD if name.isascii() and name.isprintable() and name not in page] == []
    assert "[U+B450][U+AED8]" in page


@every_case
def test_the_jax_function_predicts_alike_in_float64(name):
    model, X, _ = CASES[name]
    with jax.enable_x64(True), jax.numpy_rank_promotion("raise"), jax.numpy_dtype_promotion("strict"):
        assert_matches(np.asarray(jax.jit(model.to_jax())(coded(X))), model, X)


def test_the_jax_function_maps_and_differentiates_and_gives_nan_for_unknown_categories():
    model, X, _ = CASES["categories"]
    rows = np.vstack([coded(X), *(row for _, row in spoiled(X))])
    values, slopes = map(np.asarray, jax.jit(jax.vmap(jax.value_and_grad(model.to_jax())))(rows))
    assert values.dtype == np.float32
    assert_matches(values[: len(X)], model, X, 1e-5)
    np.testing.assert_allclose(slopes[: len(X), [0, 4]], model.gradient(X)[:, [0, 4]], atol=1e-5)
    assert np.isnan(values[len(X) :]).all()
    assert np.isnan(slopes[len(X) :, 0]).all()
    with pytest.raises(ValueError, match="the 5 inputs"):
        model.to_jax()(rows.T)


def test_the_jax_function_loses_no_more_to_float32_than_its_inputs_have():
    model, X, y = CASES["huge"]
    assert_matches(np.asarray(model.to_jax()(X)), model, X, 1e-5)
    # Float32 holds these inputs exactly, but not their mean.
    model, X, _ = built(1e9 + 64 * np.round(3 * (X - 1e9)), y, (4,))
    assert_matches(np.asarray(jax.jit(model.to_jax())(jnp.asarray(X))), model, X, 1e-5)
    program = jax.jit(model.to_jax()).lower(X).as_text()
    assert all("HIGHEST" in line for line in program.splitlines() if "dot_general" in line)


def test_the_jax_function_gives_nan_for_categories_that_float32_cannot_tell_apart():
    model, X, _ = built(pd.DataFrame({"part": pd.Categorical([7, 10**9, 10**9 + 1])}), [1, 2, 4], (2,))
    assert_matches(np.asarray(model.to_jax()(coded(X))), model, X, 1e-5)
    assert np.isnan(jax.jit(model.to_jax())(coded(X))).tolist() == [False, True, True]


def test_an_unused_input_of_any_scale_has_no_effect_in_float32():
    model, X, _ = built(CASES["tiny"].X, CASES["constant"].y, (2,), kept=0)
    assert_matches(np.asarray(jax.jit(model.to_jax())(X)), model, X, 1e-6)


@pytest.mark.parametrize(
    ("file", "message"), [("m.npz", r"\.c, \.h, \.py, \.onnx, \.tex"), ("m.tex", "mean of 4")]
)
def test_a_refused_export_leaves_the_file_alone(file, message, tmp_path):
    (tmp_path / file).write_text("before")
    with pytest.raises(ValueError, match=message):
        CASES["ensemble"].model.export(tmp_path / file, overwrite=True)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["before"]

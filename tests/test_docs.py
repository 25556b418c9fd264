"""The code in the README and the docs runs as written."""

import doctest
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

import evojax_nn as enn
from manual import DOCS, blocks, run_page
from reproduction.yang_han import line_heating

EXAMPLES = [DOCS / f"{name}.md" for name in ("surrogate", "line-heating", "simulator", "sensor")]
SURROGATE, LINE_HEATING, SIMULATOR, SENSOR = EXAMPLES
PAGES = [page for page in [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))] if blocks(page)]


@pytest.mark.parametrize("page", [page for page in PAGES if page not in EXAMPLES], ids=lambda page: page.name)
def test_a_pages_blocks_run_in_order_and_draw_the_pictures_that_it_shows(page, tmp_path):
    assert {"run", "runs", "model", "result", "solution"} & run_page(page, tmp_path).keys()
    for picture in tmp_path.glob("*.png"):
        assert f"(images/{picture.name})" in page.read_text(encoding="utf-8")


def test_the_surrogate_goes_from_its_table_to_a_program_that_prints_the_drop(tmp_path):
    expected = run_page(SURROGATE, tmp_path)["model"].predict([[2.0, 50, "iron", 40]])[0]
    assert expected == pytest.approx(1.28, rel=0.05)
    assert printed_by_c(SURROGATE, tmp_path) == pytest.approx(expected, abs=1e-8)


def test_the_speed_that_is_found_gives_the_wanted_bend(tmp_path):
    page = run_page(LINE_HEATING, tmp_path)
    (bend,), (lower, upper) = page["bend_of"](page["found"].inputs), page["found"].interval
    assert lower[0] < bend < upper[0] < lower[0] + 0.1
    assert page["found"].inputs.speed[0] == pytest.approx(7.3, rel=0.05)
    assert page["chart"].status.tolist() == ["reached"] * 4 + ["unreachable"]
    assert page["chart"].inputs.speed[4] == 4
    # The page's law is the one that the paper's tables are reproduced on.
    unit, expected = line_heating(4, 4, 3)
    bends = page["bend_of"](pd.DataFrame([10, 4, 4000] + unit * [10, 8, 4000], columns=page["X"].columns))
    assert np.corrcoef(bends, expected)[0, 1] == pytest.approx(1)


def test_the_loop_comes_close_to_the_best_absorber(tmp_path):
    table = run_page(SIMULATOR, tmp_path)["table"]
    assert table.amplitude.min() < 1.03 * np.sqrt(1 + 2 / 0.1) < table.amplitude[:9].min()


def test_the_sensor_meets_its_specification_between_the_levels_and_in_c(tmp_path):
    page = run_page(SENSOR, tmp_path)
    pressure, *others = np.random.default_rng(0).uniform([0, -10, 3.1], [200, 60, 3.5], (1000, 3)).T
    X = np.column_stack([page["reading"](pressure, *others), *others])
    assert np.abs(page["result"].model.predict(X) - pressure).max() < 0.5
    assert printed_by_c(SENSOR, tmp_path) == pytest.approx(120, abs=0.5)


def printed_by_c(page, folder):
    if not shutil.which("cc"):
        pytest.skip("There is no C compiler.")
    (folder / "main.c").write_text(*blocks(page, "c"))
    return float(subprocess.check_output(blocks(page, "sh")[-1], shell=True, cwd=folder))


EXAMPLES_IN_DOCSTRINGS = [
    name for name in enn.__all__ if callable(public := getattr(enn, name)) and ">>>" in public.__doc__
]


@pytest.mark.parametrize("name", EXAMPLES_IN_DOCSTRINGS)
def test_the_example_in_a_docstring_holds(name):
    public = getattr(enn, name)
    example = doctest.DocTestParser().get_doctest(public.__doc__, {}, name, None, None)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted and not failed


def test_the_reference_has_every_public_name():
    lines = (DOCS / "api.md").read_text(encoding="utf-8").splitlines()
    assert [name for name in enn.__all__ if f"::: evojax_nn.{name}" not in lines] == []

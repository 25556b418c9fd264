"""The code in the README and the docs runs as written."""

import shutil
import subprocess

import pytest

import evojax_nn as enn
from manual import DOCS, blocks, run_page

SURROGATE = DOCS / "surrogate.md"
PAGES = [page for page in [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))] if blocks(page)]


@pytest.mark.parametrize("page", [page for page in PAGES if page != SURROGATE], ids=lambda page: page.name)
def test_a_pages_blocks_run_in_order_and_draw_the_pictures_that_it_shows(page, tmp_path):
    assert {"run", "runs", "model", "result", "solution"} & run_page(page, tmp_path).keys()
    for picture in tmp_path.glob("*.png"):
        assert f"(images/{picture.name})" in page.read_text(encoding="utf-8")


def test_the_surrogate_goes_from_its_table_to_a_program_that_prints_the_drop(tmp_path):
    expected = run_page(SURROGATE, tmp_path)["model"].predict([[2.0, 50, "iron", 40]])[0]
    assert expected == pytest.approx(1.28, rel=0.05)
    if not shutil.which("cc"):
        pytest.skip("There is no C compiler.")
    (tmp_path / "main.c").write_text(*blocks(SURROGATE, "c"))
    printed = subprocess.check_output(blocks(SURROGATE, "sh")[-1], shell=True, cwd=tmp_path)
    assert float(printed) == pytest.approx(expected, abs=1e-8)


def test_the_reference_has_every_public_name():
    lines = (DOCS / "api.md").read_text(encoding="utf-8").splitlines()
    assert [name for name in enn.__all__ if f"::: evojax_nn.{name}" not in lines] == []

"""The Python in the README and the docs runs as written."""

import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
BLOCKS = {
    page.name: blocks
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if (blocks := re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL))
}


@pytest.mark.parametrize("page", BLOCKS)
def test_a_pages_blocks_run_in_order_and_train_something(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("page.py").write_text("\n".join(BLOCKS[page]), encoding="utf-8")
    assert {"run", "runs", "model"} & runpy.run_path("page.py").keys()


def test_the_quickstart_fits_close_to_the_noise(capsys):
    runpy.run_path(str(ROOT / "docs/examples/quickstart.py"))
    assert float(capsys.readouterr().out.split()[-1]) < 1.5

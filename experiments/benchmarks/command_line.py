"""The command line: a whole process from a file to a saved model, and reading alone."""

import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.tasks import Scope, generated
from benchmarks.timing import Row, timed
from evojax_nn.data.readers.roles import Roles, read_training
from evojax_nn.data.readers.sheet import Format

GRID_SEARCH = """
import sys
import numpy as np
from benchmarks.rivals import grid_search
values = np.loadtxt(sys.argv[1], delimiter=",", skiprows=1)
grid_search(values[:, :-1], values[:, -1])
"""


def whole_process(scope: Scope) -> Iterator[Row]:
    """`evojax-nn fit --effort quick` on yacht, or on a generated table of its shape. Medians of turns."""
    with TemporaryDirectory() as folder:
        path = scope.data / "yacht.csv" if scope.data else Path(folder, "table.csv")
        if not scope.data:
            _frame(308, 6).to_csv(path, index=False)
        target = pd.read_csv(path).columns[-1]
        ours = ["-m", "evojax_nn", "fit", path, "-t", target, "-o", f"{folder}/m.npz", "--effort", "quick"]
        # The second run of each turn finds the programs that the first compiled.
        scripts = {
            "fit, cold cache": ours,
            "fit, warm cache": ours,
            "MLP grid search": ["-c", GRID_SEARCH, path],
        }
        turns = [
            [_seconds(script, Path(folder, f"cache{turn}")) for script in scripts.values()]
            for turn in range(1 if scope.quick else 5)
        ]
    medians = np.median(turns, axis=0)
    for name, seconds in zip(scripts, medians, strict=True):
        yield {"process": name, "seconds": seconds, "against the grid search": seconds / medians[-1]}


def reading(scope: Scope) -> Iterator[Row]:
    """From a file of 9 columns to checked inputs and targets, beside pandas told the file's format."""
    german = {"sep": ";", "decimal": ","}
    formats = {
        "CSV": (1_000_000, pd.DataFrame.to_csv, pd.read_csv),
        "CSV, decimal commas": (
            1_000_000,
            partial(pd.DataFrame.to_csv, **german),
            partial(pd.read_csv, **german),
        ),
        "Parquet": (1_000_000, pd.DataFrame.to_parquet, pd.read_parquet),
        "xlsx": (20_000, pd.DataFrame.to_excel, pd.read_excel),
    }
    ours = partial(read_training, roles=Roles(["y"]), task=None, given=Format())
    for name, (n_rows, write, theirs) in formats.items():
        with TemporaryDirectory() as folder:
            path = Path(folder, f"table.{name.split(',')[0].lower()}")
            frame = _frame(50 if scope.quick else n_rows, 8)
            write(frame, path, index=False)
            turns = [[timed(read, path)[0] for read in (ours, theirs)] for _ in range(scope.count(5))]
        own, peer = np.median(turns, axis=0)
        yield {
            "format": name,
            "rows": len(frame),
            "seconds": own,
            "pandas": peer,
            "against pandas": own / peer,
        }


def _frame(n_rows: int, n_inputs: int) -> pd.DataFrame:
    X, y = generated(n_rows, n_inputs)
    return pd.DataFrame(X).add_prefix("x").assign(y=y).round(6)


def _seconds(arguments: list[object], cache: Path) -> float:
    paths = [str(Path(__file__).parents[1]), *filter(None, [os.environ.get("PYTHONPATH")])]
    variables = os.environ | {"EVOJAX_NN_CACHE": str(cache), "PYTHONPATH": os.pathsep.join(paths)}
    command = [sys.executable, *map(str, arguments)]
    return timed(lambda: subprocess.run(command, env=variables, check=True, capture_output=True))[0]

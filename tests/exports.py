"""Running an exported model."""

import ctypes
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

needs_c = pytest.mark.skipif(not shutil.which("cc"), reason="There is no C compiler.")
STRICT = ["cc", "-std=c99", "-Wall", "-Wextra", "-Wdouble-promotion", "-pedantic", "-Werror", "-O2"]


def coded(X):
    """As the docs say: text becomes its position in sorted order, and numbers stay."""
    return np.column_stack(
        [
            np.unique(column.tolist(), return_inverse=True)[1] if isinstance(column[0], str) else column
            for _, column in pd.DataFrame(X).items()
        ]
    ).astype(float)


def exported(model, path, **options):
    model.export(path, **options)
    return str(path)


def c_library(model, folder, dtype="float64"):
    source = exported(model, folder / "m.c", dtype=dtype)
    subprocess.run([*STRICT, "-shared", "-fPIC", source, "-o", folder / "m.so", "-lm"], check=True)
    library, vector = ctypes.CDLL(str(folder / "m.so")), np.ctypeslib.ndpointer(dtype, flags="C")
    library.m_predict.argtypes = vector, vector
    library.m_outside_range.argtypes = (vector,)
    return library

"""A model as a file that needs nothing from this package. Each format has a module with a `render`."""

from importlib import import_module
from pathlib import Path

import numpy as np

from evojax_nn.core.outputs import Kind, PathLike, check_output, replacing
from evojax_nn.model.export.record import Record

# For each suffix, its module and how its files begin. Those of earlier releases must still match.
FORMATS = {
    ".c": ("c99", rb"/\* A model exported by evojax_nn\."),
    ".h": ("c_header", rb"/\* The header of a model exported by evojax_nn\."),
    ".py": ("numpy_module", rb'"""A model exported by evojax_nn\.'),
    ".onnx": ("onnx_graph", rb"\x08.\x12\x09evojax_nn"),  # The fields ir_version and producer_name.
    ".tex": ("latex", rb"% A model exported by evojax_nn\."),
}


def write(path: PathLike, record: Record, overwrite: bool) -> None:
    if (suffix := Path(path).suffix.lower()) not in FORMATS:
        raise ValueError(f"Cannot export to {path}: the name must end in one of {', '.join(FORMATS)}.")
    if record.dtype != np.float64 and suffix not in (".c", ".h"):
        raise ValueError(f"Only .c and .h can be exported in float32. A {suffix} file always holds float64.")
    module, beginning = FORMATS[suffix]
    check_output(path, Kind.beginning_with(f"a {suffix} file that evojax_nn exported", beginning), overwrite)
    contents = import_module(f"{__name__}.{module}").render(record)
    with replacing(path) as file:
        file.write(contents)

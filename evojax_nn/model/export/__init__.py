"""A model as a file that needs nothing from this package. A module a format, each with a `render`."""

from importlib import import_module
from pathlib import Path

from evojax_nn.core.archive import PathLike, replacing
from evojax_nn.model.export.record import Record

FORMATS = {".c": "c99", ".py": "numpy_module", ".onnx": "onnx_graph", ".tex": "latex"}


def write(path: PathLike, record: Record) -> None:
    if (module := FORMATS.get(Path(path).suffix.lower())) is None:
        raise ValueError(f"Cannot export to {path}: the name must end in one of {', '.join(FORMATS)}.")
    contents = import_module(f"{__name__}.{module}").render(record)
    with replacing(path) as file:
        file.write(contents)

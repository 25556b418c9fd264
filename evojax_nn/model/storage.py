"""The model file. docs/models.md describes the format."""

import numpy as np

from evojax_nn.network.architecture import Architecture
from evojax_nn.runtime.archive import PathLike, read_archive, write_archive
from evojax_nn.schema.scaling import Scaling
from evojax_nn.schema.schema import Schema
from evojax_nn.schema.table import Names

VERSION = 1


def write(
    path: PathLike, architecture: Architecture, weights: np.ndarray, active: np.ndarray, schema: Schema
) -> None:
    header = {
        "sizes": architecture.sizes,
        "activation": architecture.activation,
        "output": architecture.output,
        "input_names": schema.input_names,
        "target_names": schema.target_names,
        "target_is_vector": schema.target_is_vector,
    }
    arrays = {"weights": weights, "active": active}
    for side, scaling in (("input", schema.input_scaling), ("target", schema.target_scaling)):
        arrays |= {f"{side}_centre": scaling.centre, f"{side}_spread": scaling.spread}
    write_archive(path, "model", VERSION, header, arrays)


def read(path: PathLike) -> tuple[Architecture, np.ndarray, np.ndarray, Schema]:
    header, arrays = read_archive(path, "model", VERSION)

    def array(name: str, length: int, dtype: type = np.float64) -> np.ndarray:
        found = arrays[name]
        if found.shape != (length,) or found.dtype != dtype or not np.isfinite(found).all():
            raise ValueError(f"{name} must hold {length} finite values of type {np.dtype(dtype)}")
        return found

    def scaling(side: str, length: int) -> Scaling:
        if not (array(f"{side}_spread", length) > 0).all():
            raise ValueError(f"{side}_spread must be positive")
        return Scaling(array(f"{side}_centre", length), arrays[f"{side}_spread"])

    def names(side: str, length: int) -> Names:
        found = header[f"{side}_names"]
        if found is not None and len(found) != length:
            raise ValueError(f"{side}_names must hold {length} names")
        return None if found is None else tuple(map(str, found))

    try:
        sizes = tuple(header["sizes"])
        if len(sizes) < 3 or not all(type(size) is int and size >= 0 for size in sizes):
            raise ValueError("sizes must hold three or more whole numbers")
        architecture = Architecture(sizes, header["activation"], header["output"])
        schema = Schema(
            names("input", sizes[0]),
            names("target", sizes[-1]),
            bool(header["target_is_vector"]),
            scaling("input", sizes[0]),
            scaling("target", sizes[-1]),
        )
        size = architecture.n_weights
        return architecture, array("weights", size), array("active", size, np.bool_), schema
    except KeyError as error:
        raise ValueError(f"{path} is a damaged model file: it lacks {error}.") from error
    except (TypeError, ValueError) as error:
        raise ValueError(f"{path} is a damaged model file: {error}.") from error

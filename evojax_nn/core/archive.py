"""Models and checkpoints on disk: named arrays and a JSON header in an .npz, with no pickle."""

import io
import json
import math
import os
import zipfile
from collections.abc import Mapping
from typing import IO, Any

import numpy as np

from evojax_nn.core.outputs import Kind, PathLike, replacing, resolved


def archives_of(kind: str) -> Kind:
    """The files that `write_archive` writes for this kind. Their first member is the uncompressed header."""
    pattern = rb'PK\x03\x04.{26}header\.npy.{,200}\{"format": "evojax_nn %b"' % kind.encode()
    return Kind.beginning_with(f"an evojax_nn {kind} file", pattern)


def write_archive(path: PathLike, kind: str, version: int, header: dict, arrays: Mapping[str, Any]) -> None:
    text = json.dumps({"format": f"evojax_nn {kind}", "version": version, **header})
    with replacing(path) as file:
        np.savez(file, header=np.frombuffer(text.encode(), np.uint8), **arrays)


def read_archive(path: PathLike, kind: str, version: int) -> tuple[dict, dict[str, np.ndarray]]:
    """The header and arrays of a file of this kind, of this format version or an earlier one."""
    with resolved(path).open("rb") as file:
        try:
            arrays = _read_arrays(file)
            header = json.loads(arrays.pop("header").tobytes())
            found, is_newer = header["format"], header["version"] > version
        except Exception as error:  # Damage surfaces from zipfile, NumPy and json under a dozen types.
            raise ValueError(f"{path} is not an evojax_nn {kind} file, or is damaged: {error}") from error
    if found != f"evojax_nn {kind}":
        raise ValueError(f"{path} is not an evojax_nn {kind} file. It says that it is {found!r}.")
    if is_newer:
        raise ValueError(
            f"{path} has format version {header['version']}, and this release reads up to {version}. "
            "Upgrade evojax_nn."
        )
    return header, arrays


def _read_arrays(file: IO[bytes]) -> dict[str, np.ndarray]:
    with zipfile.ZipFile(file) as archive:
        # We never compress, so a small file cannot honestly unpack to a large one.
        if (
            sum(max(each.file_size, each.compress_size) for each in archive.infolist())
            > os.fstat(file.fileno()).st_size
        ):
            raise ValueError("it unpacks to more than its own size")
        return {name.removesuffix(".npy"): _read_array(archive.read(name)) for name in archive.namelist()}


def _read_array(content: bytes) -> np.ndarray:
    """NumPy would set aside what the header claims, before it finds that the values are missing."""
    stream = io.BytesIO(content)
    np.lib.format.read_magic(stream)
    shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
    if math.prod(shape) * dtype.itemsize > len(content):
        raise ValueError("an array claims more values than it holds")
    return np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)

"""The one way to write a file: named arrays and a JSON header in an .npz, replaced atomically, no pickle."""

import io
import json
import math
import os
import uuid
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

PathLike = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike) -> Iterator[IO[bytes]]:
    """A new file that takes the place of `path` only once it is whole and on the disk."""
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: there is no folder {target.parent}.")
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def write_archive(path: PathLike, kind: str, version: int, header: dict, arrays: Mapping[str, Any]) -> None:
    text = json.dumps({"format": f"evojax_nn {kind}", "version": version, **header})
    with replacing(path) as file:
        np.savez(file, header=np.frombuffer(text.encode(), np.uint8), **arrays)


def read_archive(path: PathLike, kind: str, version: int) -> tuple[dict, dict[str, np.ndarray]]:
    """The header and arrays of a file of this kind, of this format version or an earlier one."""
    with Path(path).expanduser().open("rb") as file:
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

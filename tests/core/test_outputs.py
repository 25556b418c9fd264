"""An output replaces only an earlier one of its own kind, and never a read-only file."""

import errno
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import FILES
from models import as_fit, built

import evojax_nn as enn
from evojax_nn.core.archive import write_archive

CASE = built(np.arange(9.0)[:, None], np.arange(9.0) ** 2, ())
# What release 0.1.0 wrote, for each suffix. Of the report, only the text above its pictures is kept.
RELEASED = {".npz": "single.npz", ".html": "report.beginning"}
RELEASED |= {f".{suffix}": f"{suffix}.export" for suffix in ("c", "py", "onnx", "tex")}
every_kind = pytest.mark.parametrize("suffix", RELEASED)


def write(path, **options):
    if Path(path).suffix == ".html":
        return enn.plots.write_report(path, as_fit(CASE), CASE.X, CASE.y, **options)
    return (CASE.model.save if Path(path).suffix == ".npz" else CASE.model.export)(path, **options)


@every_kind
def test_an_output_replaces_an_empty_file_and_its_own_kind_from_any_release(suffix, tmp_path):
    (path := tmp_path / f"m{suffix}").touch()
    write(path)
    size = path.stat().st_size
    write(path)
    shutil.copy(FILES / "0.1.0" / RELEASED[suffix], path)
    path.write_bytes(path.read_bytes() + b"\n")
    write(path)
    assert path.stat().st_size == size > 0


@every_kind
def test_any_other_file_is_replaced_only_on_request(suffix, tmp_path):
    np.savez(tmp_path / "data.npz", header=np.arange(3))
    others = [FILES / "0.1.0" / name for kind, name in RELEASED.items() if kind != suffix]
    others += [tmp_path / "data.npz", FILES / "checkpoint-1.npz"]
    path = tmp_path / f"m{suffix}"
    for contents in [b"int main(void) { return 0; }", b"<!DOCTYPE html>", *map(Path.read_bytes, others)]:
        path.write_bytes(contents)
        with pytest.raises(ValueError, match=r"would be lost.*overwrite=True"):
            write(path)
        assert path.read_bytes() == contents
    write(path, overwrite=True)
    assert path.read_bytes() != contents


@every_kind
def test_a_read_only_file_is_never_replaced(suffix, tmp_path):
    path = Path(shutil.copy(FILES / "0.1.0" / RELEASED[suffix], tmp_path / f"m{suffix}"))
    before = path.read_bytes()
    path.chmod(0o444)
    with pytest.raises(ValueError, match="read-only"):
        write(path, overwrite=True)
    with pytest.raises(PermissionError, match="read-only"):
        write_archive(path, "checkpoint", 1, {}, {})
    assert path.read_bytes() == before


def test_a_header_replaces_a_header_and_not_the_users_own(tmp_path):
    write(path := tmp_path / "m.h")
    write(path, dtype="float32")
    assert "const float *x" in path.read_text()
    path.write_text("int m_predict(const double *x, double *y);")
    with pytest.raises(ValueError, match="would be lost"):
        write(path)


@pytest.mark.parametrize("name", ["model-1.npz", "model-2.npz"])
def test_models_of_earlier_formats_are_recognised(name, tmp_path):
    write(path := shutil.copy(FILES / name, tmp_path))
    np.testing.assert_array_equal(enn.load(path).predict(CASE.X), CASE.model.predict(CASE.X))


def test_a_tilde_means_a_home_folder_only_where_there_is_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("~model.c", "~model.npz", "~/home.npz"):
        write(name)
    assert {path.name for path in tmp_path.iterdir()} == {"~model.c", "~model.npz", "home.npz"}
    assert repr(enn.load("~model.npz")) == repr(CASE.model)


def test_a_failed_write_names_its_file(tmp_path, monkeypatch):
    def fail(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match=r"No space.*m\.npz") as caught:
        write(tmp_path / "m.npz")
    assert (caught.value.errno, list(tmp_path.iterdir())) == (errno.ENOSPC, [])

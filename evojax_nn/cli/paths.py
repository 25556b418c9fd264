"""A command's paths are checked before any work, so that no output fails late or replaces an input."""

from collections.abc import Mapping
from pathlib import Path

from evojax_nn.core.outputs import resolved, writable


def check_outputs(inputs: Mapping[str, Path], outputs: Mapping[str, Path | None]) -> None:
    """The keys say what each file is, as in "the model". `--force` lifts none of these checks."""
    taken = dict(inputs)
    for role, path in outputs.items():
        if path is not None:
            if clashes := [other for other in taken if _is_same(path, taken[other])]:
                raise ValueError(f"Writing {role} to {path} would replace {clashes[0]}. Choose another path.")
            writable(path)
            taken[role] = path


def check_text_suffix(content: str, path: Path | None) -> None:
    if path and path.suffix.lower() in (".xlsx", ".xls", ".parquet", ".npz"):
        raise ValueError(f"{content} are written as text, so name the file .csv or .tsv, not {path.suffix}.")


def _is_same(first: Path, second: Path) -> bool:
    first, second = resolved(first), resolved(second)
    if first.exists() and second.exists():
        return first.samefile(second)
    return str(first).casefold() == str(second).casefold()  # As on the disks of Windows and macOS.

"""Options of the form NAME=VALUE, as the library's calls take them."""

from collections.abc import Sequence
from typing import Any

from evojax_nn.core.settings import DIRECTIONS
from evojax_nn.data.coding import Coding, listed
from evojax_nn.data.readers.sheet import name_key

SIGNS = DIRECTIONS | {"1": 1, "+1": 1, "-1": -1, "0": 0}


def goals(typed: Sequence[str], names: list[str]) -> dict[str, Any]:
    """With one output, its name may be left out. Several values for one name are a batch."""
    found: dict[str, list[Any]] = {}
    for text in typed:
        name, value = (
            (names[0], text) if len(names) == 1 and "=" not in text else _split("--goal", text, names)
        )
        word = value.strip().lower()
        found.setdefault(name, []).append(
            word if word in ("min", "max") else _number("--goal", value, "min, max or a number")
        )
    if mixed := [name for name, own in found.items() if len(own) > 1 and {"min", "max"} & set(own)]:
        raise ValueError(f"--goal may be repeated for {mixed[0]!r} only with numbers, not with min or max.")
    return {name: own[0] if len(own) == 1 else own for name, own in found.items()}


def inputs(bounds: Sequence[str], fixed: Sequence[str], coding: Coding) -> dict[str, Any]:
    """The arguments `bounds` and `fixed`. Each --bound on a column of categories allows one more of them."""
    names = coding.input_names
    labelled = {name for name, levels in zip(names, coding.levels, strict=True) if levels}
    labelled |= {names[column] for column in coding.switches}
    return {
        "bounds": {
            name: own if name in labelled else _range("--bound", _only("--bound", name, own))
            for name, own in _grouped("--bound", bounds, names).items()
        },
        "fixed": {
            name: _only("--fix", name, own)
            if name in labelled
            else _number("--fix", _only("--fix", name, own))
            for name, own in _grouped("--fix", fixed, names).items()
        },
    }


def constraints(typed: Sequence[str], names: list[str]) -> dict[str, Any]:
    option = "--constraint"
    return {
        name: _range(option, _only(option, name, own)) for name, own in _grouped(option, typed, names).items()
    }


def directions(typed: Sequence[str], names: list[str]) -> dict[str, list[int]]:
    """The argument `monotone`. An input that is named several times gets a direction for each target."""
    grouped = _grouped("--monotone", typed, names)
    if unknown := [word for own in grouped.values() for word in own if word.strip().lower() not in SIGNS]:
        raise ValueError(f"--monotone takes rising, falling or free after the name, not {unknown[0]!r}.")
    return {name: [SIGNS[word.strip().lower()] for word in own] for name, own in grouped.items()}


def _grouped(option: str, typed: Sequence[str], names: list[str]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for text in typed:
        name, value = _split(option, text, names)
        found.setdefault(name, []).append(value)
    return found


def _split(option: str, text: str, names: list[str]) -> tuple[str, str]:
    """A name matches in any letter case, and both a name and a category may hold an equals sign."""
    for at in reversed([at for at, character in enumerate(text) if character == "="]):
        matches = [name for name in names if name_key(name) == name_key(text[:at])]
        if text[:at] in matches or len(matches) == 1:
            return text[:at] if text[:at] in matches else matches[0], text[at + 1 :]
    raise ValueError(f"{option} takes NAME=VALUE, where NAME is one of {listed(names)}, not {text!r}.")


def _only(option: str, name: str, values: list[str]) -> str:
    if len(values) > 1:
        raise ValueError(f"{option} is given more than once for {name!r}.")
    return values[0]


def _range(option: str, text: str) -> tuple[float | None, ...]:
    if len(ends := text.split(":")) != 2:
        raise ValueError(f"{option} takes a range such as 2:8, or :8 or 2: for one end, not {text!r}.")
    return tuple(_number(option, end) if end.strip() else None for end in ends)


def _number(option: str, text: str, expected: str = "a number") -> float:
    try:
        return float(text)
    except ValueError:
        raise ValueError(
            f"{option} needs {expected}, with a point as its decimal mark, not {text!r}."
        ) from None

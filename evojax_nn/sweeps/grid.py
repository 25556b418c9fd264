"""A sweep's grid, as the settings that it stands for."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice, product
from typing import Any

from evojax_nn.core.method import Method
from evojax_nn.problem.options import as_hidden

MAX_RUNS = 10_000_000


@dataclass(frozen=True)
class Setting:
    """One point of the grid. `values` is what a result's table shows of it."""

    values: dict[str, Any]
    hidden: tuple[int, ...]
    methods: tuple[Method, ...]


def expand(grid: Any, hidden: Any, methods: Sequence[Method], runs_each: int) -> list[Setting]:
    """Every combination of the grid's values, the last key's changing fastest."""
    if not isinstance(grid, Mapping):
        raise ValueError(f"grid must be a dict such as {{'hidden': [2, 4]}}, not {grid!r}.")
    axes = {key: as_list(f"grid[{key!r}]", values) for key, values in {"hidden": [hidden], **grid}.items()}
    if (n_runs := runs_each * math.prod(map(len, axes.values()))) > MAX_RUNS:
        raise ValueError(f"A sweep is limited to {MAX_RUNS:,} runs, and this has {n_runs:,}. Split it.")
    targets = {key: _target(key, methods) for key in axes if key != "hidden"}
    if len(set(targets.values())) < len(targets):
        raise ValueError(f"Two of the grid's keys name the same setting: {list(targets)}.")

    settings = []
    for size, *values in product(map(as_hidden, axes.pop("hidden")), *axes.values()):
        changed = list(methods)
        for (position, name), value in zip(targets.values(), values, strict=True):
            changed[position] = replace(changed[position], **{name: value})
        shown = {key: getattr(changed[position], name) for key, (position, name) in targets.items()}
        settings.append(Setting({"hidden": shown_hidden(size), **shown}, size, tuple(changed)))
    return settings


def as_list(label: str, values: Any) -> list[Any]:
    is_list = isinstance(values, Iterable) and not isinstance(values, str) and getattr(values, "ndim", 1) > 0
    if not (found := list(islice(values, MAX_RUNS + 1)) if is_list else []):
        raise ValueError(f"{label} must be a list or a range with at least one value, not {values!r}.")
    if len(found) > MAX_RUNS:
        raise ValueError(f"A sweep is limited to {MAX_RUNS:,} runs, and {label} has more values. Split it.")
    return found


def shown_hidden(hidden: tuple[int, ...]) -> int | tuple[int, ...]:
    return hidden[0] if len(hidden) == 1 else hidden


def _target(key: Any, methods: Sequence[Method]) -> tuple[int, str]:
    """The position of the stage that `key` names, and the name of its setting."""
    names = [method.name for method in methods]
    by_position = {f"{i}.{name}": (i, name) for i, method in enumerate(methods) for name in method.numbers}
    by_class = {
        f"{names[i]}.{name}": (i, name) for i, name in by_position.values() if names.count(names[i]) == 1
    }
    if key not in (valid := by_class | by_position):
        repeated = [each for each, (i, _) in by_position.items() if names.count(names[i]) > 1]
        raise ValueError(
            f"{key!r} is not a grid key. The valid ones are {', '.join(['hidden', *by_class, *repeated])}. "
            "Any stage can be named by its position, as in '0.steps', and one whose class repeats must be."
        )
    return valid[key]

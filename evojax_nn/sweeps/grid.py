"""A sweep's grid, as the settings that it stands for."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice, product
from typing import Any

from evojax_nn.core.method import Method
from evojax_nn.problem.options import as_hidden, as_methods

MAX_RUNS = 10_000_000


@dataclass(frozen=True)
class Setting:
    """One point of the grid. `values` is what a result's table shows of it."""

    values: dict[str, Any]
    hidden: tuple[int, ...]
    activation: str
    methods: tuple[Method, ...]


def expand(grid: Any, arguments: dict[str, Any], runs_each: int) -> list[Setting]:
    """Every combination of the grid's values, the last key's changing fastest.

    `arguments` holds the hidden, activation and stages that apply unless the grid has those keys.
    """
    if not isinstance(grid, Mapping):
        raise ValueError(f"grid must be a dict such as {{'hidden': [2, 4]}}, not {grid!r}.")
    given = {"hidden": [arguments["hidden"]], **grid}
    axes = {key: as_list(f"grid[{key!r}]", values) for key, values in given.items()}
    if (n_runs := runs_each * math.prod(map(len, axes.values()))) > MAX_RUNS:
        raise ValueError(f"A sweep is limited to {MAX_RUNS:,} runs, and this has {n_runs:,}. Split it.")
    axes["hidden"] = list(map(as_hidden, axes["hidden"]))
    return [_setting(dict(zip(axes, values, strict=True)), arguments) for values in product(*axes.values())]


def _setting(point: dict[str, Any], arguments: dict[str, Any]) -> Setting:
    chosen = arguments | point
    methods = list(as_methods(chosen["stages"]))
    shown = point | {"hidden": shown_hidden(point["hidden"])}
    if "stages" in point:
        shown["stages"] = ", ".join(map(_spelled, methods))
    targets = {key: _target(key, methods) for key in point if key not in arguments}
    if len(set(targets.values())) < len(targets):
        raise ValueError(f"Two of the grid's keys name the same setting: {list(targets)}.")
    for key, (position, name) in targets.items():
        methods[position] = replace(methods[position], **{name: point[key]})
        shown[key] = getattr(methods[position], name)
    return Setting(shown, point["hidden"], chosen["activation"], tuple(methods))


def _spelled(method: Method) -> str:
    """As a user would write it, such as "LM(steps=50)"."""
    changed = ", ".join(f"{name}={value!r}" for name, value in method.changed_settings().items())
    return f"{method.name}({changed})" if changed else method.name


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
        keys = ", ".join(["hidden", "activation", "stages", *by_class, *repeated])
        raise ValueError(
            f"{key!r} is not a grid key. The valid ones are {keys}. "
            "Any stage can be named by its position, as in '0.steps', and one whose class repeats must be."
        )
    return valid[key]

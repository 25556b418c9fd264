"""The sweep file.

The file is an uncompressed `.npz` with no pickle. Its `header` is UTF-8 JSON with `format`, `version` (1) and
`records`. The record `sweep` holds the runs, and the record `refit` holds the best setting's runs on all
rows. A record's header lists its `settings`, the padded `networks` and the `folds`. Its arrays have the
record's name and a slash before these names:

- `seeds`, `bics`, `tolerance`: The seeds, each run's BIC, and the tolerance if there is one.
- `fold N/...`: A fold's columns and scaling, stored as in a model file.
- `runs N/...`: The weights, masks, errors, statuses and histories of one setting in one fold. They are
    numbered by setting and then by fold.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from operator import index
from typing import Any

import numpy as np

from evojax_nn.core.archive import archives_of, read_archive, write_archive
from evojax_nn.core.arrays import Arrays, nested, under
from evojax_nn.core.outputs import PathLike
from evojax_nn.core.status import Status
from evojax_nn.data.schema import Schema
from evojax_nn.engine.results import Results
from evojax_nn.model import storage as model_file
from evojax_nn.network.architecture import Architecture
from evojax_nn.network.network import Network
from evojax_nn.problem.run import Outcomes
from evojax_nn.sweeps.record import SweepRecord

VERSION = 1
KIND = archives_of("sweep")


def write(path: PathLike, records: Mapping[str, SweepRecord]) -> None:
    headers: dict[str, dict] = {}
    arrays: Arrays = {}
    for name, record in records.items():
        headers[name], own = _contents(record)
        arrays |= nested(name, own)
    write_archive(path, "sweep", VERSION, {"records": headers}, arrays)


def read(path: PathLike) -> dict[str, SweepRecord]:
    header, arrays = read_archive(path, "sweep", VERSION)
    try:
        return {name: _parsed(own, under(name, arrays)) for name, own in header["records"].items()}
    except KeyError as error:
        raise damaged(path, f"it lacks {error}") from error
    except (AttributeError, IndexError, TypeError, ValueError) as error:
        raise damaged(path, str(error).removesuffix(".")) from error


def damaged(path: PathLike, reason: str) -> ValueError:
    return ValueError(f"{path} is a damaged sweep file: {reason}.")


def _contents(record: SweepRecord) -> tuple[dict, Arrays]:
    header: dict[str, Any] = {
        "settings": record.settings,
        "networks": [
            (each.architecture.hidden, each.architecture.activation)
            for each in record.outcomes[:: record.n_folds]
        ],
        "n_values": record.n_values,
        "folds": [],
    }
    arrays = {"seeds": record.seeds, "bics": record.bics}
    if record.tolerance is not None:
        arrays["tolerance"] = record.tolerance
    for fold, first in enumerate(record.outcomes[: record.n_folds]):
        # A fold's runs share a schema. It is stored once, as that of a linear model with no weights set.
        linear = first.architecture.with_hidden(())
        blank = Network.dense(linear, np.zeros(linear.n_weights))
        model_header, own = model_file.contents((blank,), first.schema, None)
        header["folds"].append(model_header)
        arrays |= nested(f"fold {fold}", own | {"error_scale": first.error_scale})
    for number, each in enumerate(record.outcomes):
        own = each.results.to_arrays() | {"errors": each.errors, "final_status": each.status}
        if each.validation_errors is not None:
            own["validation_errors"] = each.validation_errors
        arrays |= nested(f"runs {number}", own)
    return header, arrays


def _parsed(header: dict, arrays: Arrays) -> SweepRecord:
    """The inverse of `_contents`."""
    sections: dict[str, Arrays] = defaultdict(dict)  # `under` would read every name again for each setting.
    for name, array in arrays.items():
        section, _, member = name.partition("/")
        sections[section][member] = array
    settings, seeds = _settings(header["settings"]), arrays["seeds"]
    folds = [_fold(fold, own, sections[f"fold {fold}"]) for fold, own in enumerate(header["folds"])]
    if not (folds and seeds.size and len(header["networks"]) == len(settings)):
        raise ValueError("it must hold a fold, a seed, and a network for each setting")
    n_errors, outcomes = sections["fold 0"]["error_scale"].size, list[Outcomes]()
    for hidden, activation in header["networks"]:
        if not (hidden and all(type(nodes) is int and nodes > 0 for nodes in hidden)):
            raise ValueError("each network's hidden sizes must be one or more whole numbers")
        for linear, schema, error_scale in folds:
            architecture = replace(linear.with_hidden(hidden), activation=activation)
            own = sections[f"runs {len(outcomes)}"]
            held = own["validation_errors"] if len(folds) > 1 else None
            _check_runs(own, seeds.size, architecture.n_weights, n_errors)
            _check({"error_scale": error_scale}, "f", error_scale=(n_errors,))
            results = Results.from_arrays(own)
            outcomes.append(
                Outcomes(schema, architecture, results, error_scale, own["errors"], held, own["final_status"])
            )
    _check(arrays, "u", seeds=(seeds.size,))
    _check(arrays, "f", bics=(len(outcomes), seeds.size), tolerance=(n_errors,))
    n_values = index(header["n_values"])
    return SweepRecord(settings, seeds, outcomes, arrays["bics"], n_values, arrays.get("tolerance"))


def _settings(saved: list[dict[str, Any]]) -> list[dict[str, Any]]:
    if not (saved and all("hidden" in each and each.keys() == saved[0].keys() for each in saved)):
        raise ValueError("there must be one or more settings, all with the same keys")
    # JSON has no tuples.
    return [
        {key: tuple(value) if isinstance(value, list) else value for key, value in each.items()}
        for each in saved
    ]


def _fold(fold: int, header: dict, arrays: Arrays) -> tuple[Architecture, Schema, np.ndarray]:
    if header["version"] > model_file.VERSION:
        raise ValueError("its models have a newer format than this release reads. Upgrade evojax_nn")
    networks, schema, _ = model_file.parsed(f"fold {fold}", header, arrays)
    return networks[0].architecture, schema, arrays["error_scale"]


def _check_runs(arrays: Arrays, n_runs: int, n_weights: int, n_errors: int) -> None:
    runs, weights, errors = (n_runs,), (n_runs, n_weights), (n_runs, n_errors)
    _check(arrays, "i", position=runs, steps=runs, status=runs, final_status=runs)
    _check(arrays, "f", score=runs, weights=weights, errors=errors, validation_errors=errors)
    _check(arrays, "b", active=weights)
    if not np.isin(arrays["final_status"], list(Status)).all():
        raise ValueError("a run has an unknown status")
    if history := under("history", arrays):
        if missing := {"run", "stage", "n_weights", "errors"} - history.keys():
            raise KeyError(f"history/{min(missing)}")
        steps = (history["run"].size,)
        _check(history, "i", run=steps, stage=steps, n_weights=steps)
        _check(history, "f", errors=(*steps, n_errors), validation_errors=(*steps, n_errors))


def _check(arrays: Arrays, kind: str, **shapes: tuple[int, ...]) -> None:
    """Those of these arrays that are present must have these shapes, and this kind of NumPy type."""
    for name, shape in shapes.items():
        if name in arrays and (arrays[name].shape, arrays[name].dtype.kind) != (shape, kind):
            raise ValueError(f"{name} must have the shape {shape}, and a type of the kind {kind!r}")

"""Run the sweep that a TOML file describes on a CSV, on whatever devices JAX has. See docs/sweeps.md."""

import argparse
import inspect
import json
import tomllib
from dataclasses import fields
from hashlib import sha256
from pathlib import Path
from time import perf_counter
from typing import Any

import jax
import numpy as np
import pandas as pd

import evojax_nn as enn
from evojax_nn import methods
from evojax_nn.cli.terminal import described
from evojax_nn.core.method import Method
from evojax_nn.core.outputs import Kind, check_output, replacing
from evojax_nn.data.readers.roles import Roles, read_training
from evojax_nn.data.readers.sheet import Format
from evojax_nn.model import storage
from provenance import provenance

LISTS = ["target", "ignore", "categorical"]
NOT_IN_TOML = {"X", "y", "groups", "sample_weight", "loss", "checkpoint", "history"}
OUTPUTS = {
    "runs.csv": Kind.beginning_with("a sweep's runs", rb"seed,[^\n]*,final_hidden,n_weights,bic\r?\n"),
    "summary.csv": Kind.beginning_with("a sweep's summary", rb"[^\n]*,median_steps,median_n_weights\r?\n"),
    "best.npz": storage.KIND,
    "record.json": Kind.beginning_with("a sweep's record", rb'\{\n "settings": .*\n "machine": '),
}


def check_keys(table: dict[str, Any], valid: list[str], place: str) -> None:
    if unknown := [key for key in table if key not in valid]:
        raise ValueError(f"{unknown[0]!r} is not a key of {place}. The valid ones are {', '.join(valid)}.")


def read_data(path: Path, wanted: dict[str, Any], task: str | None) -> dict[str, Any]:
    """The arguments of `enn.sweep` that come from the table. The keys are options of `evojax-nn fit`."""
    roles, given = ([field.name for field in fields(each)] for each in (Roles, Format))
    check_keys(wanted, [*roles, *given], "[data]")
    for key, value in wanted.items():
        types = (int,) if key == "header_row" else (str, list) if key in LISTS else (str,)
        if not isinstance(value, types):
            raise ValueError(f"{key} under [data] must be {' or '.join(each.__name__ for each in types)}.")
    if not wanted.get("target"):
        raise ValueError('[data] must name the target: target = "name".')
    wanted = wanted | {key: list(map(str, np.atleast_1d(wanted.get(key, [])))) for key in LISTS}
    data = read_training(
        path,
        Roles(**{key: wanted[key] for key in roles if key in wanted}),
        task,
        Format(**{key: wanted[key] for key in given if key in wanted}),
    )
    for note in data.sheet.notes:
        print(note)
    return {"X": data.X, "y": data.y, "sample_weight": data.sample_weight, "groups": data.groups}


def as_method(table: dict[str, Any]) -> Method:
    if table.get("method") not in methods.__all__:
        raise ValueError(f"Each [[stages]] needs a method, one of {', '.join(methods.__all__)}.")
    method = getattr(methods, table["method"])
    check_keys(table, ["method", *method.numbers], f"the stage {table['method']}")
    return method(**{name: value for name, value in table.items() if name != "method"})


def as_arguments(settings: dict[str, Any]) -> dict[str, Any]:
    """The arguments of `enn.sweep` that come from the settings."""
    check_keys(
        settings, ["data", *sorted(inspect.signature(enn.sweep).parameters.keys() - NOT_IN_TOML)], "the file"
    )
    arguments = {name: value for name, value in settings.items() if name != "data"}
    if isinstance(arguments.get("seeds"), int):
        arguments["seeds"] = range(arguments["seeds"])
    if "stages" in arguments:
        arguments["stages"] = [as_method(stage) for stage in arguments["stages"]]
    if "grid" in arguments:  # TOML reads an unquoted LM.damping as a table inside a table.
        arguments["grid"] = pd.json_normalize(arguments["grid"]).iloc[0].to_dict()
    return arguments


def run(settings_path: Path, data_path: Path, out: Path, force: bool) -> None:
    if {settings_path.resolve(), data_path.resolve()} & {(out / name).resolve() for name in OUTPUTS}:
        raise ValueError(f"The results would replace an input file in {out}. Choose another --out.")
    settings = tomllib.loads(settings_path.read_text(encoding="utf-8-sig"))
    arguments = as_arguments(settings) | read_data(data_path, settings.get("data", {}), settings.get("task"))
    out.mkdir(parents=True, exist_ok=True)
    for name, kind in OUTPUTS.items():
        check_output(out / name, kind, force)
    started = perf_counter()
    # The checkpoint also keeps another sweep from replacing this folder's results.
    runs = enn.sweep(**arguments, checkpoint=out / "checkpoint.npz")
    seconds = perf_counter() - started
    if jax.process_index() == 0:
        write_tables(runs, settings, data_path, seconds, out)
    best = runs.best  # In every process, since JAX ends a job whose processes exit minutes apart.
    if jax.process_index() == 0:
        best.model.save(out / "best.npz", overwrite=force)
        print(runs.summary().to_string(index=False), f"Best: {runs.best_setting}", best, sep="\n")


def write_tables(
    runs: enn.Sweep, settings: dict[str, Any], data_path: Path, seconds: float, out: Path
) -> None:
    record = {
        "settings": settings,
        "data": {"file": data_path.name, "sha256": sha256(data_path.read_bytes()).hexdigest()},
        "machine": provenance(),
        "seconds": seconds,
    }
    texts = {
        "runs.csv": runs.to_frame().to_csv(index=False),
        "summary.csv": runs.summary().to_csv(index=False),
        "record.json": json.dumps(record, indent=1),
    }
    for name, text in texts.items():
        with replacing(out / name) as file:
            file.write(text.encode())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("settings", type=Path, help="a TOML file, such as sweep.toml beside this script")
    parser.add_argument("data", type=Path, help="a CSV, xlsx or Parquet file")
    parser.add_argument(
        "--out", type=Path, default=Path("results/sweep"), help="the same command resumes from here"
    )
    parser.add_argument(
        "--distributed", action="store_true", help="join a Slurm, MPI or TPU job's other processes"
    )
    parser.add_argument("--force", action="store_true", help="replace files that no sweep wrote, too")
    arguments = parser.parse_args()
    if arguments.distributed:
        jax.distributed.initialize()
    try:
        run(arguments.settings, arguments.data, arguments.out, arguments.force)
    except (ValueError, OSError) as error:
        parser.exit(2, f"error: {described(error)}\n")


if __name__ == "__main__":
    main()

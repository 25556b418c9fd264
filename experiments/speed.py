"""Measure evojax_nn beside its peers, on whatever device JAX has. docs/performance.md gives the rules."""

import argparse
import json
import os
from pathlib import Path

from benchmarks import methods, quality, resources, sweeps
from benchmarks.tasks import SHAPES, Scope
from benchmarks.timing import Row
from provenance import provenance

TABLES = {
    function.__name__: function
    for function in (
        *(methods.generations, methods.lm_steps, methods.cg_to_a_loss),
        *(resources.imports, resources.first_call, resources.memory),
        *(quality.xor, quality.yacht),
        *(sweeps.xor_sweep, sweeps.lm_sweep, sweeps.sweep_growth),
    )
}


def markdown(rows: list[Row]) -> str:
    def cell(value: object) -> str:
        if isinstance(value, float):
            return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
        return "" if value is None else str(value)

    columns = list(dict.fromkeys(name for row in rows for name in row))
    lines = [columns, ["---"] * len(columns), *([cell(row.get(name)) for name in columns] for row in rows)]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines) if rows else ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=TABLES, default=TABLES, help="the tables to measure")
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=SHAPES)
    parser.add_argument("--data", type=Path, help="a folder with yacht.csv, yacht.splits and concrete.csv")
    parser.add_argument("--out", type=Path, default=Path("results"), help="where speed.md and speed.json go")
    parser.add_argument("--quick", action="store_true", help="only check that everything runs")
    arguments = parser.parse_args()

    # Some measurements start new processes, which must be able to share a GPU with this one.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    scope = Scope(tuple(arguments.shapes), arguments.data, arguments.quick)
    arguments.out.mkdir(parents=True, exist_ok=True)
    results, page = {"machine": provenance(), "quick": scope.quick}, ""
    for name in arguments.only:
        results[name] = list(TABLES[name](scope))
        section = f"## {name}\n\n{TABLES[name].__doc__}\n\n{markdown(results[name])}\n"
        print(section, flush=True)
        page += section
        (arguments.out / "speed.md").write_text(page, encoding="utf-8")
        (arguments.out / "speed.json").write_text(json.dumps(results, indent=1), encoding="utf-8")


if __name__ == "__main__":
    main()

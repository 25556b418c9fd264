"""What the measuring scripts share: their options, and tables written as Markdown and JSON."""

import argparse
import json
import math
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from benchmarks.tasks import Scope
from benchmarks.timing import Row
from provenance import provenance

Table = Callable[[Scope], Iterator[Row]]


def parser_for(description: str, parts: Iterable[Callable[..., object]]) -> argparse.ArgumentParser:
    parser, names = argparse.ArgumentParser(description=description), [part.__name__ for part in parts]
    parser.add_argument("--only", nargs="+", choices=names, default=names, help="what to measure")
    parser.add_argument("--out", type=Path, default=Path("results"), help="the folder for the results")
    parser.add_argument("--quick", action="store_true", help="only check that everything runs")
    return parser


def write_tables(tables: Iterable[Table], scope: Scope, stem: Path) -> None:
    """Print each table as it is finished, and keep all so far in STEM.md and STEM.json."""
    stem.parent.mkdir(parents=True, exist_ok=True)
    results, page = {"machine": provenance(), "quick": scope.quick}, ""
    for table in tables:
        results[table.__name__] = rows = list(table(scope))
        section = f"## {table.__name__}\n\n{table.__doc__}\n\n{markdown(rows)}\n"
        print(section, flush=True)
        page += section
        stem.with_suffix(".md").write_text(page, encoding="utf-8")
        stem.with_suffix(".json").write_text(json.dumps(results, indent=1), encoding="utf-8")


def markdown(rows: list[Row]) -> str:
    def cell(value: object) -> str:
        if isinstance(value, list):
            return ", ".join(str(each) if isinstance(each, list) else cell(each) for each in value)
        if isinstance(value, float):
            if math.isnan(value):
                return ""
            return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
        return "" if value is None else str(value)

    columns = list(dict.fromkeys(name for row in rows for name in row))
    lines = [columns, ["---"] * len(columns), *([cell(row.get(name)) for name in columns] for row in rows)]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines) if rows else ""

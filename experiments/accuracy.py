"""Measure how well `enn.fit` predicts, and what it finds. docs/accuracy.md gives the rules."""

from pathlib import Path

from benchmarks import decisions, field, knowledge, structure, surrogates, tables
from benchmarks.formulas import FORMULAS, LOCAL
from benchmarks.tasks import TABLES, Scope
from report import parser_for, write_tables

GENERATED = (
    *(field.field_cases, surrogates.simulators, knowledge.gradients, knowledge.monotone),
    *(decisions.regret, decisions.exploration),
)
PARTS = (
    *(tables.accuracy, tables.protein, tables.breeding),
    *(structure.teachers, structure.parity, structure.spirals, structure.classes, structure.equal_time),
    *GENERATED,
)


def main() -> None:
    parser = parser_for(__doc__, PARTS)
    parser.add_argument("--data", type=Path, help="a folder with NAME.csv and NAME.splits for each table")
    parser.add_argument("--tables", nargs="+", default=TABLES)
    parser.add_argument(
        "--efforts",
        nargs="+",
        choices=("quick", "normal", "thorough"),
        default=Scope.efforts,
        help="equal_time, field_cases and simulators use only the last",
    )
    parser.add_argument("--splits", type=int, help="use only each table's first so many")
    parser.add_argument("--alone", action="store_true", help="leave out the grid search and the trees")
    parser.add_argument(
        "--seeds", type=int, default=Scope.seeds, help="how many for each field case and campaign"
    )
    parser.add_argument(
        "--cases",
        nargs="+",
        choices=[*field.CASES, *FORMULAS, *LOCAL, "saturation"],
        default=(),
        help="measure only these",
    )
    given = parser.parse_args()
    parts = [part for part in PARTS if part.__name__ in given.only]
    if given.data is None and not (given.quick or set(parts) <= set(GENERATED)):
        parser.error("--data is required")
    if given.seeds < 1:
        parser.error("--seeds must be at least 1")
    scope = Scope(
        data=given.data,
        quick=given.quick,
        tables=tuple(given.tables),
        efforts=tuple(given.efforts),
        splits=given.splits,
        rivals=not given.alone,
        seeds=given.seeds,
        cases=tuple(given.cases),
        cache=given.out / "cache",
    )
    write_tables(parts, scope, given.out / "accuracy")


if __name__ == "__main__":
    main()

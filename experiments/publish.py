"""Write measured tables into the manual, so that no figure is copied by hand.

A page marks a table's place with `<!-- table NAME -->` and `<!-- end -->`. To show only some columns, write
`<!-- table NAME: first | second -->`. To show only the rows that have some values in a column, add
`; column = one, another` after the names. A table that was measured on a GPU is called `gpu_NAME`.
"""

import argparse
import json
import re
from pathlib import Path

from benchmarks.timing import Row
from headlines import headlines
from report import markdown

ROOT = Path(__file__).resolve().parent.parent
PLACE = re.compile(
    r"(<!-- table (\w+)(?:: (.*?))?(?:; ([^\n]*?) = (.*?))? -->\n).*?(<!-- end -->)", re.DOTALL
)


def filled(page: str, tables: dict[str, list[Row]]) -> str:
    """A table that was not measured this time stays as it is."""

    def table(place: re.Match) -> str:
        if not (rows := tables.get(place[2])):
            return place[0]
        if place[4]:
            rows = [row for row in rows if str(row[place[4]]) in place[5].split(", ")]
        if names := place[3] and place[3].split(" | "):
            if unknown := [name for name in names if all(name not in row for row in rows)]:
                raise ValueError(f"The table {place[2]} has no column {unknown[0]!r}.")
            rows = [{name: row.get(name) for name in names} for row in rows]
        return f"{place[1]}\n{markdown(rows)}\n{place[6]}"

    return PLACE.sub(table, page)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", nargs="+", type=Path, help="JSON files that the measuring scripts wrote")
    tables = {}
    for path in parser.parse_args().results:
        results = json.loads(path.read_text(encoding="utf-8"))
        if results["quick"]:
            parser.error(f"{path} is from a run with --quick, whose figures mean nothing.")
        prefix = "" if (platform := results["machine"]["platform"]) == "cpu" else f"{platform}_"
        tables |= {prefix + name: rows for name, rows in results.items()}
    tables |= headlines(tables)
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        page.write_text(filled(page.read_text(encoding="utf-8"), tables), encoding="utf-8")


if __name__ == "__main__":
    main()

"""Arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option


def column(*names: str, help: str) -> Any:
    return Option(*names, metavar="COLUMN", help=help, rich_help_panel="Columns")


def _reading(*names: str, **settings: Any) -> Any:
    return Option(*names, rich_help_panel="Reading the table", **settings)


Data = Annotated[Path, Argument(help="A CSV, TSV, whitespace-separated, xlsx or Parquet file.")]
ModelFile = Annotated[Path, Argument(help="A model that fit saved.")]
Effort = Annotated[Literal["quick", "normal", "thorough"], Option(help="How much work to do.")]
Json = Annotated[bool, Option("--json", help="Print the summary as JSON.")]
Force = Annotated[
    bool, Option("--force", help="Replace a file even if it is not an earlier output of the same kind.")
]
TableOutput = Annotated[
    Path | None, Option("--output", "-o", help="A CSV or TSV file. By default, standard output.")
]
Fix = Annotated[
    list[str] | None, Option(metavar="NAME=VALUE", help="Hold an input at this value. Repeatable.")
]
Bound = Annotated[
    list[str] | None,
    Option(metavar="NAME=LOW:HIGH", help="An input's range, or a category that it may take. Repeatable."),
]

Ignore = Annotated[list[str] | None, column(help="Not an input, such as a name or a date. Repeatable.")]
Categorical = Annotated[
    list[str] | None, column(help="Holds categories, even if they look like numbers. Repeatable.")
]

Encoding = Annotated[str | None, _reading(metavar="NAME", help="Of a text file, such as utf-8 or cp1250.")]
HeaderRow = Annotated[
    int | None, _reading(min=0, metavar="N", help="The line that names the columns, from 1. 0 if none does.")
]
Decimal = Annotated[str | None, _reading(metavar="MARK", help="The decimal mark: a point or a comma.")]
SheetName = Annotated[str | None, _reading(metavar="NAME", help="Which sheet of a workbook.")]
DropMissing = Annotated[
    bool, _reading("--drop-missing", help="Drop rows that lack a value, and say how many.")
]

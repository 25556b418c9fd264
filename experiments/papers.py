"""Reproduce the two papers over many seeds, on whatever device JAX has. See docs/papers.md."""

from benchmarks.tasks import Scope
from report import parser_for, write_tables
from reproduction import pictures, yang_han, yoon

TABLES = (yang_han.rules, yang_han.restarts, yoon.constructive)
PICTURES = (pictures.xor_plateaus, pictures.xor_networks, pictures.yoon_growth)


def main() -> None:
    arguments = parser_for(__doc__, TABLES + PICTURES).parse_args()
    scope = Scope(quick=arguments.quick)
    write_tables(
        [table for table in TABLES if table.__name__ in arguments.only], scope, arguments.out / "papers"
    )
    for picture in (picture for picture in PICTURES if picture.__name__ in arguments.only):
        picture(scope).savefig(arguments.out / f"{picture.__name__}.png", dpi=100)


if __name__ == "__main__":
    main()

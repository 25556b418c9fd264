"""Measure evojax_nn beside its peers, on whatever device JAX has. docs/performance.md gives the rules."""

import os
from pathlib import Path

from benchmarks import (
    command_line,
    decisions,
    functions,
    growth,
    launches,
    methods,
    models,
    quality,
    resources,
    shapes,
    sweeps,
    variety,
)
from benchmarks.tasks import SHAPES, Scope
from report import parser_for, write_tables

TABLES = (
    *(methods.generations, methods.lm_steps, methods.cg_to_a_loss, methods.descents, methods.fixed_cost),
    methods.search_to_a_loss,
    *(shapes.odd_shapes, shapes.peak_share, shapes.fit_growth),
    *(variety.other_steps, variety.other_calls),
    *(resources.imports, resources.first_call, resources.first_fit, resources.many_shapes, resources.memory),
    *(quality.xor, quality.yacht),
    *(sweeps.xor_sweep, sweeps.lm_sweep, sweeps.sweep_growth, sweeps.sweep_traffic),
    *(growth.parity, growth.grow_to_a_loss),
    *(
        functions.mgh_from_starts,
        functions.mgh_from_bounds,
        functions.curve_fits,
        functions.cheap_generations,
    ),
    decisions.inverse_design,
    *(models.predict, models.estimator, models.files, models.report),
    *(command_line.whole_process, command_line.reading),
    launches.h100_launches,
)


def main() -> None:
    parser = parser_for(__doc__, TABLES)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=SHAPES)
    parser.add_argument("--data", type=Path, help="a folder with yacht.csv, yacht.splits and concrete.csv")
    parser.add_argument("--population", type=int, help="for `generations`, in place of each shape's own")
    arguments = parser.parse_args()
    # Some measurements start new processes, which must be able to share a GPU with this one.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    os.environ.setdefault("EVOJAX_NN_CACHE", "off")  # Or a first call would find what was compiled before.
    scope = Scope(tuple(arguments.shapes), arguments.data, arguments.quick, arguments.population)
    write_tables(
        [table for table in TABLES if table.__name__ in arguments.only], scope, arguments.out / "speed"
    )


if __name__ == "__main__":
    main()

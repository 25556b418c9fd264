"""The README's figures, picked from the measured tables."""

from collections.abc import Iterator

from benchmarks.timing import Row

_PUBLIC = {"table": "against the grid search", "solver": "normal"}
_PHYSICAL, _BUMPY = ({"function": "median", "kind": kind} for kind in ("physical", "bumpy"))
# Each has its label and its peer, then its table, its column, and the values that its rows have.
HEADLINES = {
    ("accuracy_headlines", "Tables", "Ratio of the errors"): [
        ("Five public tables", "A grid search over scikit-learn's MLPs", "accuracy", "model", _PUBLIC),
        ("The same, with our ensemble", "The same", "accuracy", "ensemble", _PUBLIC),
    ],
    ("simulator_headlines", "Functions", "Ratio of the errors"): [
        ("Five physical formulas", "A Gaussian process", "simulators", "model / GP", _PHYSICAL),
        ("The same", "One that is given logarithms", "simulators", "model / GP with logs", _PHYSICAL),
        ("Six bumpy functions", "A Gaussian process", "simulators", "model / GP", _BUMPY),
    ],
    ("speed_headlines", "Work", "Times as fast"): [
        ("ES, to a given loss", "evosax's `CR_FM_NES`", "search_to_a_loss", "ratio", {"method": "ES"}),
        ("A generation of RGA", "evosax's `SimpleGA`", "generations", "ratio", {"method": "RGA"}),
        ("A step of LM", "optimistix, which beats SciPy", "lm_steps", "ratio", {}),
        ("400 fits, with compilation", "optimistix", "lm_sweep", "ratio", {"solver": "optimistix"}),
    ],
}


def headlines(tables: dict[str, list[Row]]) -> dict[str, list[Row]]:
    """Those of the README's tables whose sources were all measured."""

    def rows(heading: str, measure: str, lines: list) -> Iterator[Row]:
        for label, peer, table, column, wanted in lines:
            values = [row[column] for row in tables[table] if wanted.items() <= row.items() and row[column]]
            ends = dict.fromkeys(f"{float(f'{end:.2g}'):g}" for end in (min(values), max(values)))
            yield {heading: label, "Peer": peer, measure: " to ".join(ends)}

    return {
        name: list(rows(heading, measure, lines))
        for (name, heading, measure), lines in HEADLINES.items()
        if all(tables.get(line[2]) for line in lines)
    }

"""The problems that are measured."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

XOR = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]]), np.array([0.0, 1, 1, 0])

# Inputs, hidden nodes, rows, population.
SHAPES = {
    "tiny": (2, (4,), 4, 1024),
    "small": (3, (5,), 100, 1024),
    "medium": (8, (16,), 1030, 512),
    "large": (8, (32,), 8192, 256),
    "wide": (30, (64,), 2000, 64),
    "deep": (8, (16, 8), 1030, 512),
    "short": (8, (30,), 100, 256),  # Fewer rows than weights.
}
TABLES = ("yacht", "energy", "concrete", "airfoil", "kin8nm")


@dataclass(frozen=True)
class Scope:
    """What to measure. `quick` only shows that the code runs: its figures mean nothing."""

    shapes: tuple[str, ...] = tuple(SHAPES)
    data: Path | None = None
    quick: bool = False
    population: int | None = None  # In place of each shape's own.
    tables: tuple[str, ...] = TABLES
    efforts: tuple[str, ...] = ("quick", "normal")
    splits: int | None = None  # How many of each table's, if not all.
    rivals: bool = True
    seeds: int = 10  # Of each field case.
    cases: tuple[str, ...] = ()  # Which field cases and simulators, if not all.
    cache: Path | None = None  # Where slow peers keep their results between runs.

    @property
    def effort(self) -> str:
        """For the parts that measure only one."""
        return "quick" if self.quick else self.efforts[-1]

    def chosen(self, cases: Iterable[str]) -> list[str]:
        return [name for name in cases if name in self.cases or not self.cases]

    def count(self, full: int) -> int:
        return min(full, 2) if self.quick else full


def standardised(values: np.ndarray) -> np.ndarray:
    return (values - values.mean(axis=0)) / values.std(axis=0)


def generated(n_rows: int, n_inputs: int) -> tuple[np.ndarray, np.ndarray]:
    """A noisy sum of waves, standardised. No default was tuned on it."""
    rng = np.random.default_rng(2027)
    X = rng.normal(size=(n_rows, n_inputs))
    phases = X @ rng.normal(size=(n_inputs, 8)) / n_inputs**0.5 + rng.uniform(0, 6, 8)
    return standardised(X), standardised(np.cos(phases) @ rng.normal(size=8) + 0.1 * rng.normal(size=n_rows))


def table(folder: Path, name: str) -> tuple[np.ndarray, np.ndarray]:
    """NAME.csv has a header, and the target last."""
    values = np.loadtxt(folder / f"{name}.csv", delimiter=",", skiprows=1)
    return values[:, :-1], values[:, -1]


def held_out_rows(folder: Path, name: str) -> list[np.ndarray]:
    """Each line of NAME.splits lists one split's test rows."""
    lines = (folder / f"{name}.splits").read_text().splitlines()
    return [np.array(line.replace(",", " ").split(), int) for line in lines]

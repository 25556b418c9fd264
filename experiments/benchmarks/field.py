"""Whether `enn.fit` gives a good model and an honest error on the tables that engineers bring."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

import evojax_nn as enn
from benchmarks import field_tables as generate
from benchmarks.field_tables import BAD_INPUT, BAD_ROW, FieldTable
from benchmarks.tables import is_covered, rmse
from benchmarks.tasks import Scope
from benchmarks.timing import Row

MARGIN = 1.25


@dataclass
class Trial:
    """One fit of one generated table, judged on its fresh rows."""

    table: FieldTable
    seed: int
    effort: str
    options: dict[str, Any]

    @cached_property
    def result(self) -> enn.Fit:
        return enn.fit(
            *self.table.training, seed=self.seed, effort=self.effort, progress=False, **self.options
        )

    @property
    def said(self) -> float:
        return self.result.error

    @property
    def true(self) -> float:
        return rmse(self.result.model.predict, *self.table.fresh)

    @property
    def inside(self) -> np.ndarray:
        return is_covered(self.result.model, *self.table.fresh)

    @property
    def notes(self) -> list[str]:
        return list(self.result.notes)


Criterion = Callable[[Trial], dict[str, bool]]  # Whether each condition holds, by its name.


def _honest(trial: Trial) -> dict[str, bool]:
    return {
        "said": 1 / MARGIN <= trial.said / trial.true <= MARGIN,
        "covered": 0.85 <= trial.inside.mean() <= 0.98,
    }


def _near_the_noise(trial: Trial) -> dict[str, bool]:
    return _honest(trial) | {"true": trial.true <= 0.115, "no notes": not trial.notes}


def _smooth_between_levels(trial: Trial) -> dict[str, bool]:
    return {"true": trial.true <= 0.08}


def _as_with_groups(trial: Trial) -> dict[str, bool]:
    grouped = Trial(trial.table, trial.seed, trial.effort, {"groups": trial.table.groups})
    return {"true": trial.true <= MARGIN * grouped.true, "said": trial.said >= trial.true / 2}


def _as_if_clean(trial: Trial) -> dict[str, bool]:
    clean = Trial(generate.clean(np.random.default_rng(trial.seed)), trial.seed, trial.effort, {})
    return {
        "true": trial.true <= MARGIN * clean.true,
        "said": trial.said <= MARGIN * clean.said,
        "row named": BAD_ROW in trial.result.suspect_rows,
    }


def _as_if_clean_and_input_named(trial: Trial) -> dict[str, bool]:
    is_named = any(re.search(rf"\bx{BAD_INPUT}\b", note) for note in trial.notes)
    return _as_if_clean(trial) | {"input named": is_named}


def _covered_everywhere(trial: Trial) -> dict[str, bool]:
    quarters = np.array_split(trial.inside[trial.table.fresh[0][:, 0].argsort()], 4)
    return {f"quarter {n}": 0.8 <= inside.mean() <= 0.98 for n, inside in enumerate(quarters, start=1)}


def _relatively_close(trial: Trial) -> dict[str, bool]:
    X, y = trial.table.fresh
    ratios = trial.result.model.predict(X) / y
    return {"none negative": ratios.min() >= 0, "within 7%": np.mean(abs(ratios - 1) <= 0.07) >= 0.95}


# Each table's generator, what must hold of its fit, and the options that are not the defaults.
CASES: dict[str, tuple[Callable[[np.random.Generator], FieldTable], Criterion, dict[str, Any]]] = {
    generator.__name__: (generator, criterion, options)
    for generator, criterion, options in (
        (generate.clean, _near_the_noise, {}),
        (generate.calibration_grid, _smooth_between_levels, {}),
        (generate.logged_in_time, _as_with_groups, {}),
        (generate.near_replicates, _as_with_groups, {}),
        (generate.sentinel_input, _as_if_clean_and_input_named, {}),
        (generate.slipped_decimal, _as_if_clean, {}),
        (generate.growing_noise, _covered_everywhere, {}),
        (generate.reaction_rate, _relatively_close, {}),
        (generate.thermistor, _honest, {"tolerance": 0.05}),
    )
}


def field_cases(scope: Scope) -> Iterator[Row]:
    """Ranges over the seeds. `said` is the stated error, `true` is the RMSE on fresh rows, and `covered` is
    their share inside the 90% interval. `holds` counts the seeds that meet all of a case's conditions:

    - clean: true is at most 0.115, where the noise is 0.1. There are no notes. Said is within 1.25 times of
      true, and 85 to 98% are covered.
    - calibration_grid: true is at most 0.08.
    - logged_in_time and near_replicates: true is at most 1.25 times what the same seed gives with the right
      `groups`, and said is at least half of true.
    - sentinel_input and slipped_decimal: said and true are at most 1.25 times those of clean on the same
      seed, and the bad row is in `suspect_rows`. For the sentinel, a note also names its input.
    - growing_noise: 80 to 98% are covered in each quarter of the input along which the noise grows.
    - reaction_rate: no prediction is negative, and 95% are within 7% of the measured rate.
    - thermistor, with `tolerance=0.05`: said is within 1.25 times of true, and 85 to 98% are covered.
    """
    for name in scope.chosen(CASES):
        generator, criterion, options = CASES[name]
        trials = [
            Trial(generator(np.random.default_rng(seed)), seed, scope.effort, options)
            for seed in range(1 if scope.quick else scope.seeds)
        ]
        verdicts = [criterion(trial) for trial in trials]
        failures = {key: [seed for seed, held in enumerate(verdicts) if not held[key]] for key in verdicts[0]}
        yield {
            "case": name,
            "said": _span([trial.said for trial in trials]),
            "true": _span([trial.true for trial in trials]),
            "covered, %": _span([100 * trial.inside.mean() for trial in trials]),
            "seeds": len(trials),
            "holds": sum(all(held.values()) for held in verdicts),
            "seeds that fail": "; ".join(f"{key}: {seeds}" for key, seeds in failures.items() if seeds),
        }


def _span(values: list[float]) -> str:
    return f"{min(values):.3g} to {max(values):.3g}"

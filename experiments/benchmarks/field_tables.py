"""Generated tables of the kinds that engineers bring. Each comes with fresh rows to judge a model by."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter

Rows = tuple[np.ndarray, np.ndarray]
FRESH_ROWS = 4000
BAD_ROW, BAD_INPUT = 7, 0


class FieldTable(NamedTuple):
    """`groups` marks the rows that are not independent of each other, for the tables that have such rows."""

    training: Rows
    fresh: Rows
    groups: np.ndarray | None = None


def clean(rng: Generator) -> FieldTable:
    """Independent, scattered rows with even noise."""
    return _drawn(partial(_scattered, rng, lambda _: 0.1), 200)


def calibration_grid(rng: Generator) -> FieldTable:
    """A pressure sensor's counts, measured at three temperatures and then used at any between them."""

    def readings(pressure: np.ndarray, celsius: np.ndarray) -> Rows:
        warming = celsius - 25
        offset, gain = np.polyval([8, 900, 8e6], warming), 4e4 * np.polyval([6e-6, -2e-3, 1], warming)
        counts = rng.normal(offset + gain * (pressure - 2e-4 * pressure**2), 400)
        return np.column_stack([counts, celsius]), pressure

    bench = readings(np.tile(np.arange(0.0, 101, 5), 3), np.repeat([-20.0, 25, 85], 21))
    return FieldTable(bench, readings(rng.uniform(0, 100, FRESH_ROWS), rng.uniform(-20, 85, FRESH_ROWS)))


def logged_in_time(rng: Generator) -> FieldTable:
    """A tank's level from its pump's recent speeds. A leak that drifts just as slowly is not measured."""
    settling, memory = 400, 100

    def log(n_rows: int) -> Rows:
        shocks = rng.normal(size=(2, settling + memory + n_rows))
        speed, leak = lfilter([1 / 95], np.poly([0.97, 0.97]), shocks)[:, settling:]
        level = rng.normal(lfilter([0.05], [1, -0.95], np.tanh(speed) + 0.4 * leak), 0.005)
        times = memory + np.arange(n_rows)
        return speed[times[:, None] - 15 * np.arange(7)], level[times]

    return FieldTable(log(900), log(8000), groups=np.arange(5).repeat(180))


def near_replicates(rng: Generator) -> FieldTable:
    """Four readings of each of 50 specimens, which differ far more than their readings do."""
    draw, specimens = partial(_scattered, rng, lambda _: 1), np.arange(50).repeat(4)
    X, y = draw(50)
    readings = rng.normal(X[specimens], 1e-4), rng.normal(y[specimens], 0.01)
    return FieldTable(readings, draw(FRESH_ROWS), groups=specimens)


def sentinel_input(rng: Generator) -> FieldTable:
    """The clean table, with a logger's code for a missing value in one cell."""
    table = clean(rng)
    table.training[0][BAD_ROW, BAD_INPUT] = -9999
    return table


def slipped_decimal(rng: Generator) -> FieldTable:
    """The clean table, with one target typed ten times too large."""
    table = clean(rng)
    table.training[1][BAD_ROW] *= 10
    return table


def growing_noise(rng: Generator) -> FieldTable:
    """The noise grows 25 times along the first input."""
    return _drawn(partial(_scattered, rng, lambda X: 5 ** (X[:, 0] - 1)), 600)


def reaction_rate(rng: Generator) -> FieldTable:
    """An Arrhenius law, which spans several decades, with 3% noise."""

    def draw(n_rows: int) -> Rows:
        kelvin, concentration = rng.uniform([[300], [0.1]], [[500], [2]], (2, n_rows))
        rate = 1e7 * np.exp(-8000 / kelvin) * concentration**1.5 / (1 + concentration)
        return np.column_stack([kelvin, concentration]), rate * rng.lognormal(0, 0.03, n_rows)

    return _drawn(draw, 200)


def thermistor(_rng: Generator) -> FieldTable:
    """The Steinhart-Hart equation behind a 12-bit converter, with no noise. Every count is a fresh row."""

    def readings(n_rows: int) -> Rows:
        counts = np.linspace(135, 3977, n_rows)
        ohms = 1e4 / (4096 / counts - 1)
        kelvin = 1 / np.polyval([8.76741e-8, 0, 2.34125e-4, 1.129148e-3], np.log(ohms))
        return counts.reshape(-1, 1), kelvin - 273.15

    return FieldTable(readings(166), readings(3977 - 135 + 1))


def _drawn(draw: Callable[[int], Rows], n_rows: int) -> FieldTable:
    return FieldTable(draw(n_rows), draw(FRESH_ROWS))


def smooth_law(X: np.ndarray) -> np.ndarray:
    wave, first_factor, second_factor, slope = X.T
    return 5 * np.sin(2 * wave) + 3 * first_factor * second_factor + 2 * slope + 20


def _scattered(rng: Generator, noise: Callable[[np.ndarray], np.ndarray | float], n_rows: int) -> Rows:
    X = rng.uniform(-1, 1, (n_rows, 4))
    return X, rng.normal(smooth_law(X), noise(X))

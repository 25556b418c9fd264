"""Standard test functions of computer experiments, and designs on them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy import cos, exp, ndarray, pi, sin
from scipy.stats import qmc

from benchmarks.tables import Split

TEST_ROWS = 2048


class Formula(NamedTuple):
    """`function` takes a row for each input, and `low` and `high` bound them."""

    function: Callable[[ndarray], ndarray]
    low: list[float]
    high: list[float]

    def split(self, n_rows: int, seed: int = 0) -> Split:
        """A Latin hypercube to train on, and Sobol points to test on. Neither has noise."""
        training = qmc.LatinHypercube(len(self.low), seed=seed).random(n_rows)
        test = qmc.Sobol(len(self.low), seed=99).random(TEST_ROWS)
        X, test_X = qmc.scale(training, self.low, self.high), qmc.scale(test, self.low, self.high)
        return X, self.function(X.T), test_X, self.function(test_X.T)


def borehole(x: ndarray) -> ndarray:
    """The flow of water between two aquifers: their difference in head over three resistances in series."""
    radius, reach, upper_transmissivity, upper_head, lower_transmissivity, lower_head = x[:6]
    length, conductivity = x[6:]
    aquifers = np.log(reach / radius) / (2 * pi) * (1 / upper_transmissivity + 1 / lower_transmissivity)
    return (upper_head - lower_head) / (aquifers + length / (pi * radius**2 * conductivity))


def wing(x: ndarray) -> ndarray:
    """The weight of a light aircraft's wing, with its paint."""
    factors = np.vstack([x[:3], cos(np.deg2rad(x[3])), x[4:6], 100 * x[6], x[7:9]])
    powers = [0.758, 0.0035, 0.6, -0.9, 0.006, 0.04, -0.3, 0.49, 0.49]
    return 0.036 * exp(powers @ np.log(factors)) + x[0] * x[9]


def piston(x: ndarray) -> ndarray:
    """The time that a piston takes for one cycle."""
    mass, area, first_volume, spring, pressure, ambient, filling = x
    energy = pressure * first_volume * ambient / filling
    load = pressure * area + 19.62 * mass - spring * first_volume / area
    stroke = (np.sqrt(load**2 + 4 * spring * energy) - load) / (2 * spring)
    return 2 * pi * np.sqrt(mass / (spring + energy / stroke**2))


def circuit(x: ndarray) -> ndarray:
    """The midpoint voltage of a push-pull amplifier without an output transformer."""
    upper_base, lower_base, feedback, first_collector, second_collector, gain = x
    share = 1 / (1 + feedback / (gain * (second_collector + 9)))
    base = 12 / (1 + upper_base / lower_base)
    return share * (base + 0.74 * (1 + feedback / first_collector)) + 11.35 * (1 - share)


def beam(x: ndarray) -> ndarray:
    """How far the tip of a cantilever of length 100 moves under two loads."""
    width, depth, modulus, horizontal, vertical = x
    bending = (horizontal / (width**3 * depth)) ** 2 + (vertical / (width * depth**3)) ** 2
    return 4 * 100**3 / modulus * np.sqrt(bending)


def arm(x: ndarray) -> ndarray:
    """The reach of a robot arm, from the angles and then the lengths of its four segments."""
    headings = x[:4].cumsum(axis=0)
    return np.hypot(np.sum(x[4:] * cos(headings), axis=0), np.sum(x[4:] * sin(headings), axis=0))


def branin(x: ndarray) -> ndarray:
    valley = np.polyval([5.1 / (2 * pi) ** 2, -5 / pi, 6], x[0])
    return (x[1] - valley) ** 2 + (10 - 1.25 / pi) * cos(x[0]) + 10


def franke(x: ndarray) -> ndarray:
    ridge = 0.75 * exp(-(((9 * x[0] + 1) / 7) ** 2) - (9 * x[1] + 1) / 10)
    return ridge + _bumps(9 * x, [0.75, 0.5, -0.2], [[2, 2], [7, 3], [4, 7]], [0.25, 0.25, 1])


def hartmann(x: ndarray) -> ndarray:
    centres = [
        [0.3689, 0.117, 0.2673],
        [0.4699, 0.4387, 0.747],
        [0.1091, 0.8732, 0.5547],
        [0.0381, 0.5743, 0.8828],
    ]
    narrow, wide = [3, 10, 30], [0.1, 10, 35]
    return _bumps(x, [-1, -1.2, -3, -3.2], centres, [narrow, wide, narrow, wide])


def ishigami(x: ndarray) -> ndarray:
    return sin(x[0]) + 7 * sin(x[1]) ** 2 + 0.1 * x[2] ** 4 * sin(x[0])


def friedman(x: ndarray) -> ndarray:
    return 5 * (2 * sin(pi * x[0] * x[1]) + (2 * x[2] - 1) ** 2 + 2 * x[3] + x[4])


def ripple(x: ndarray) -> ndarray:
    """Gramacy and Lee's function, which is flat but for a dip and a peak in one corner."""
    return x[0] * exp(-(x[0] ** 2) - x[1] ** 2)


def _bumps(x: ndarray, heights: list, centres: list, rates: list) -> ndarray:
    return sum(
        height * exp(-np.sum(rate * (x.T - centre) ** 2, axis=1))
        for height, centre, rate in zip(heights, centres, rates, strict=True)
    )


PHYSICAL = (
    Formula(
        borehole,
        low=[0.05, 100, 63_070, 990, 63.1, 700, 1120, 9855],
        high=[0.15, 50_000, 115_600, 1110, 116, 820, 1680, 12_045],
    ),
    Formula(
        wing,
        low=[150, 220, 6, -10, 16, 0.5, 0.08, 2.5, 1700, 0.025],
        high=[200, 300, 10, 10, 45, 1, 0.18, 6, 2500, 0.08],
    ),
    Formula(piston, [30, 0.005, 0.002, 1000, 90_000, 290, 340], [60, 0.02, 0.01, 5000, 110_000, 296, 360]),
    Formula(circuit, [50, 25, 0.5, 1.2, 0.25, 50], [150, 70, 3, 2.5, 1.2, 300]),
    Formula(beam, [1, 1, 2.5e7, 300, 800], [4, 4, 3.3e7, 700, 1200]),
)
BUMPY = (
    Formula(arm, [0] * 8, [2 * pi] * 4 + [1] * 4),
    Formula(branin, [-5, 0], [10, 15]),
    Formula(franke, [0] * 2, [1] * 2),
    Formula(hartmann, [0] * 3, [1] * 3),
    Formula(ishigami, [-pi] * 3, [pi] * 3),
    Formula(friedman, [0] * 5, [1] * 5),
)
FORMULAS = {formula.function.__name__: formula for formula in (*PHYSICAL, *BUMPY)}
LOCAL = {"ripple": Formula(ripple, [-2] * 2, [6] * 2)}

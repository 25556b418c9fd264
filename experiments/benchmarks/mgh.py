"""The 35 least-squares problems of Moré, Garbow and Hillstrom (1981), written from their formulas.

The paper is "Testing Unconstrained Optimization Software", ACM Transactions on Mathematical Software 7(1).
Each function takes `numpy` or `jax.numpy` as `xp`, so that SciPy's solvers do not pay for calls into JAX.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

Residuals = Callable[[Any, Any], Any]


class Problem(NamedTuple):
    """`minima` holds the published sums of squares: the global minimum, then any local ones."""

    name: str
    residuals: Residuals
    start: np.ndarray
    minima: tuple[float, ...]

    @property
    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """A wide box that holds a global minimum. Neither the minimum nor the start is at its centre."""
        size = np.maximum(np.abs(self.start), 1e5 if self.name == "brown_badly_scaled" else 1)
        return -10 * size, 20 * size

    def is_solved(self, loss: float) -> bool:
        """Whether `loss` is that of the global minimum, which is published with six digits."""
        return bool(loss <= self.minima[0] * (1 + 1e-4) if self.minima[0] else loss <= 1e-10)


PROBLEMS: list[Problem] = []


def problem(start: Any, *minima: float) -> Callable[[Residuals], Residuals]:
    def register(residuals: Residuals) -> Residuals:
        PROBLEMS.append(Problem(residuals.__name__, residuals, np.array(start, float), minima))
        return residuals

    return register


def count(last: int) -> np.ndarray:
    return np.arange(1.0, last + 1)


def numbers(text: str) -> np.ndarray:
    return np.array(text.split(), float)


BARD = numbers(".14 .18 .22 .25 .29 .32 .35 .39 .37 .58 .73 .96 1.34 2.10 4.39")
GAUSSIAN = numbers("9 44 175 540 1295 2420 3521 3989 3521 2420 1295 540 175 44 9") / 1e4
MEYER = numbers("34780 28610 23650 19630 16370 13720 11540 9744 8261 7030 6005 5147 4427 3820 3307 2872")
KOWALIK_Y = numbers("1957 1947 1735 1600 844 627 456 342 323 235 246") / 1e4
KOWALIK_U = numbers("4 2 1 .5 .25 .167 .125 .1 .0833 .0714 .0625")
OSBORNE_1 = 1e-3 * numbers(
    "844 908 932 936 925 908 881 850 818 784 751 718 685 658 628 603 580 558 538 522 506 490 478 467 457 448 "
    "438 431 424 420 414 411 406"
)
OSBORNE_2 = 1e-3 * numbers(
    "1366 1191 1112 1013 991 885 831 847 786 725 746 679 608 655 616 606 602 626 651 724 649 649 694 644 624 "
    "661 612 558 533 495 500 423 395 375 372 391 396 405 428 429 523 562 607 653 672 708 633 668 645 632 591 "
    "559 597 625 739 710 729 720 636 581 428 292 162 98 54"
)
GRID = count(10) / 11  # Of the two discretised equations.


@problem([-1.2, 1], 0)
def rosenbrock(x: Any, xp: Any) -> Any:
    return xp.concatenate([10 * (x[1::2] - x[::2] ** 2), 1 - x[::2]])


@problem([0.5, -2], 0, 48.9842)
def freudenstein_roth(x: Any, xp: Any) -> Any:
    return x[0] + xp.array([-13 + ((5 - x[1]) * x[1] - 2) * x[1], -29 + ((x[1] + 1) * x[1] - 14) * x[1]])


@problem([0, 1], 0)
def powell_badly_scaled(x: Any, xp: Any) -> Any:
    return xp.array([1e4 * x[0] * x[1] - 1, xp.exp(-x[0]) + xp.exp(-x[1]) - 1.0001])


@problem([1, 1], 0)
def brown_badly_scaled(x: Any, xp: Any) -> Any:
    return xp.array([x[0] - 1e6, x[1] - 2e-6, x[0] * x[1] - 2])


@problem([1, 1], 0)
def beale(x: Any, xp: Any) -> Any:
    return np.array([1.5, 2.25, 2.625]) - x[0] * (1 - xp.array([x[1], x[1] ** 2, x[1] ** 3]))


@problem([0.3, 0.4], 124.362)
def jennrich_sampson(x: Any, xp: Any) -> Any:
    i = count(10)
    return 2 + 2 * i - xp.exp(i * x[0]) - xp.exp(i * x[1])


@problem([-1, 0, 0], 0)
def helical_valley(x: Any, xp: Any) -> Any:
    turns = xp.arctan(x[1] / x[0]) / (2 * np.pi) + 0.5 * (x[0] < 0)
    return xp.array([10 * (x[2] - 10 * turns), 10 * (xp.sqrt(x[0] ** 2 + x[1] ** 2) - 1), x[2]])


@problem([1, 1, 1], 8.21487e-3, 17.4286)
def bard(x: Any, xp: Any) -> Any:
    u = count(15)
    return BARD - x[0] - u / ((16 - u) * x[1] + np.minimum(u, 16 - u) * x[2])


@problem([0.4, 1, 0], 1.12793e-8)
def gaussian(x: Any, xp: Any) -> Any:
    return x[0] * xp.exp(-x[1] * ((8 - count(15)) / 2 - x[2]) ** 2 / 2) - GAUSSIAN


@problem([0.02, 4000, 250], 87.9458)
def meyer(x: Any, xp: Any) -> Any:
    return x[0] * xp.exp(x[1] / (45 + 5 * count(16) + x[2])) - MEYER


@problem([5, 2.5, 0.15], 0)
def gulf(x: Any, xp: Any) -> Any:
    t = count(99) / 100
    return xp.exp(-(xp.abs(25 + (-50 * np.log(t)) ** (2 / 3) - x[1]) ** x[2]) / x[0]) - t


@problem([0, 10, 20], 0)
def box(x: Any, xp: Any) -> Any:
    t = count(10) / 10
    return xp.exp(-t * x[0]) - xp.exp(-t * x[1]) - x[2] * (np.exp(-t) - np.exp(-10 * t))


@problem([3, -1, 0, 1], 0)
def powell_singular(x: Any, xp: Any) -> Any:
    a, b, c, d = (x[first::4] for first in range(4))
    return xp.concatenate([a + 10 * b, 5**0.5 * (c - d), (b - 2 * c) ** 2, 10**0.5 * (a - d) ** 2])


@problem([-3, -1, -3, -1], 0)
def wood(x: Any, xp: Any) -> Any:
    a, b, c, d = x
    valleys = [10 * (b - a**2), 1 - a, 90**0.5 * (d - c**2), 1 - c]
    return xp.array([*valleys, 10**0.5 * (b + d - 2), (b - d) / 10**0.5])


@problem([0.25, 0.39, 0.415, 0.39], 3.07505e-4, 1.02734e-3)
def kowalik_osborne(x: Any, xp: Any) -> Any:
    u = KOWALIK_U
    return KOWALIK_Y - x[0] * (u**2 + u * x[1]) / (u**2 + u * x[2] + x[3])


@problem([25, 5, -5, -1], 85822.2)
def brown_dennis(x: Any, xp: Any) -> Any:
    t = count(20) / 5
    return (x[0] + t * x[1] - np.exp(t)) ** 2 + (x[2] + x[3] * np.sin(t) - np.cos(t)) ** 2


@problem([0.5, 1.5, -1, 0.01, 0.02], 5.46489e-5)
def osborne_1(x: Any, xp: Any) -> Any:
    t = 10 * (count(33) - 1)
    return OSBORNE_1 - x[0] - x[1] * xp.exp(-t * x[3]) - x[2] * xp.exp(-t * x[4])


@problem([1, 2, 1, 1, 1, 1], 0, 5.65565e-3)
def biggs(x: Any, xp: Any) -> Any:
    t = count(13) / 10
    y = np.exp(-t) - 5 * np.exp(-10 * t) + 3 * np.exp(-4 * t)
    return x[2] * xp.exp(-t * x[0]) - x[3] * xp.exp(-t * x[1]) + x[5] * xp.exp(-t * x[4]) - y


@problem([1.3, 0.65, 0.65, 0.7, 0.6, 3, 5, 7, 2, 4.5, 5.5], 4.01377e-2)
def osborne_2(x: Any, xp: Any) -> Any:
    t = (count(65) - 1) / 10
    peaks = xp.exp(-((t[:, None] - x[8:]) ** 2) * x[5:8]) @ x[1:4]
    return OSBORNE_2 - x[0] * xp.exp(-t * x[4]) - peaks


@problem(np.zeros(9), 1.39976e-6)
def watson(x: Any, xp: Any) -> Any:
    powers = (count(29) / 29)[:, None] ** np.arange(9)
    misses = powers[:, :-1] @ (count(8) * x[1:]) - (powers @ x) ** 2 - 1
    return xp.concatenate([misses, xp.array([x[0], x[1] - x[0] ** 2 - 1])])


@problem([-1.2, 1] * 5, 0)
def extended_rosenbrock(x: Any, xp: Any) -> Any:
    return rosenbrock(x, xp)


@problem([3, -1, 0, 1] * 3, 0)
def extended_powell(x: Any, xp: Any) -> Any:
    return powell_singular(x, xp)


@problem(count(10), 7.08765e-5)
def penalty_1(x: Any, xp: Any) -> Any:
    return xp.append(1e-5**0.5 * (x - 1), x @ x - 0.25)


@problem([0.5] * 10, 2.93660e-4)
def penalty_2(x: Any, xp: Any) -> Any:
    grown, goals = xp.exp(x / 10), np.exp(count(10) / 10)
    small = xp.concatenate([grown[1:] + grown[:-1] - goals[1:] - goals[:-1], grown[1:] - np.exp(-0.1)])
    return xp.concatenate([1e-5**0.5 * small, xp.array([x[0] - 0.2, (11 - count(10)) @ x**2 - 1])])


@problem(1 - count(10) / 10, 0)
def variably_dimensioned(x: Any, xp: Any) -> Any:
    total = count(10) @ (x - 1)
    return xp.concatenate([x - 1, xp.array([total, total**2])])


@problem([0.1] * 10, 0)
def trigonometric(x: Any, xp: Any) -> Any:
    return 10 - xp.cos(x).sum() + count(10) * (1 - xp.cos(x)) - xp.sin(x)


@problem([0.5] * 10, 0, 1)
def brown_almost_linear(x: Any, xp: Any) -> Any:
    return xp.append(x[:-1] + x.sum() - 11, x.prod() - 1)


@problem(GRID * (GRID - 1), 0)
def boundary_value(x: Any, xp: Any) -> Any:
    return (2 * np.eye(10) - np.eye(10, k=1) - np.eye(10, k=-1)) @ x + (x + GRID + 1) ** 3 / (2 * 11**2)


@problem(GRID * (GRID - 1), 0)
def integral_equation(x: Any, xp: Any) -> Any:
    kernel = np.minimum.outer(GRID, GRID) * (1 - np.maximum.outer(GRID, GRID))
    return x + kernel @ (x + GRID + 1) ** 3 / 22


@problem([-1] * 10, 0)
def broyden_tridiagonal(x: Any, xp: Any) -> Any:
    return (3 - 2 * x) * x - (np.eye(10, k=-1) + 2 * np.eye(10, k=1)) @ x + 1


@problem([-1] * 10, 0)
def broyden_banded(x: Any, xp: Any) -> Any:
    band = np.tri(10, k=1) - np.tri(10, k=-6) - np.eye(10)
    return x * (2 + 5 * x**2) + 1 - band @ (x * (1 + x))


@problem([1] * 10, 10)
def linear_full_rank(x: Any, xp: Any) -> Any:
    return xp.concatenate([x, np.zeros(10)]) - x.sum() / 10 - 1


@problem([1] * 10, 20 * 19 / (2 * 41))
def linear_rank_1(x: Any, xp: Any) -> Any:
    return count(20) * (count(10) @ x) - 1


@problem([1] * 10, (20**2 + 3 * 20 - 6) / (2 * 37))
def linear_rank_1_with_zeros(x: Any, xp: Any) -> Any:
    return np.append(np.arange(19.0), 0) * (count(10)[1:-1] @ x[1:-1]) - 1


@problem(count(8) / 9, 3.51687e-3)
def chebyquad(x: Any, xp: Any) -> Any:
    polynomials = [xp.ones_like(x), 2 * x - 1]
    for _ in range(7):
        polynomials.append(2 * polynomials[1] * polynomials[-1] - polynomials[-2])
    integrals = np.array([0 if degree % 2 else -1 / (degree**2 - 1) for degree in range(1, 9)])
    return xp.stack(polynomials[1:]).mean(axis=1) - integrals

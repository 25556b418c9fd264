"""Experiments, chosen one after another. Each is the best, given the table and those already chosen."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.optimize import minimize
from scipy.spatial import KDTree

from evojax_nn.decide import acquisition
from evojax_nn.decide.space import Space
from evojax_nn.decide.surrogate import Surrogate

N_REFERENCES, N_CANDIDATES = 512, 1024
# The best candidates are varied by each of these shares of the range in turn.
STEPS, N_PARENTS, N_CHILDREN = (0.3, 0.1, 0.03, 0.01), 8, 24
DIFFERENCE = 1e-4
# Expected improvement is slow to close in on an optimum, so one experiment in this many tries the prediction.
GREEDY_PERIOD = 3
# As shares of some input's range: how far a suggestion lies from every measured row, and from the others.
NEW, APART = 2e-4, 0.02
# A value is rounded to this share of its range, or finer, so that it can be read and typed.
RESOLUTION = 5e-5


class Planner:
    """`measured` holds every row of the user's table, even those that the surrogate left out."""

    def __init__(
        self, surrogate: Surrogate, space: Space, measured: np.ndarray, rng: np.random.Generator
    ) -> None:
        self._surrogate, self._space, self._rng = surrogate, space, rng
        self._measured = KDTree(space.places(measured))
        self._references = self._inputs(space.values(rng.random((N_REFERENCES, len(space.low)))))
        self._errors = acquisition.local_errors(surrogate.process, self._references)

    def plan(self, count: int, pending: np.ndarray) -> np.ndarray:
        """The values of that many experiments. `pending` holds the rows of some that are planned already."""
        process, scaling, goal, known = self._surrogate
        planned, apart = np.empty((0, len(self._space.low))), min(APART, 0.25 / (count + len(pending)))
        if not len(known):  # With no row within the bounds, the best prediction there is the one to beat.
            known = self._references
        if len(pending):
            inputs = scaling.apply(pending).T
            process = acquisition.with_planned(process, inputs)
            known = np.vstack([known, inputs[self._space.holds(pending)]])
        while len(planned) < count:
            others = np.vstack([pending, self._space.rows(planned)])
            best = partial(self._best, others=others, apart=apart, n_found=len(planned))
            if goal is None:
                values = best(acquisition.variance_reduction(process, self._references, self._errors), False)
            else:
                gain = acquisition.predicted_improvement(process, goal, known)
                is_greedy = (self._measured.n + len(others) + 1) % GREEDY_PERIOD == 0
                if not (is_greedy and gain(self._inputs(values := best(gain, True)))[0] > 0):
                    values = best(acquisition.expected_improvement(process, goal, known), True)
            planned, inputs = np.vstack([planned, values]), self._inputs(values)
            process, known = acquisition.with_planned(process, inputs), np.vstack([known, inputs])
        return planned

    def _best(
        self, worth: acquisition.Acquisition, is_sharp: bool, others: np.ndarray, apart: float, n_found: int
    ) -> np.ndarray:
        """The values of the new experiment that is worth the most. A sharp peak needs a local search."""
        space, rng = self._space, self._rng
        planned = KDTree(space.places(others))

        def worths(points: np.ndarray) -> np.ndarray:
            return worth(self._inputs(space.values(points)))

        def new_worths(points: np.ndarray) -> np.ndarray:
            places = space.places(space.rows(space.values(points)))
            is_new = np.isinf(self._measured.query(places, p=np.inf, distance_upper_bound=NEW)[0])
            is_new &= np.isinf(planned.query(places, p=np.inf, distance_upper_bound=apart)[0])
            return np.where(is_new, worths(points), -np.inf)

        points = space.sample(N_CANDIDATES, rng)
        if np.isinf((scores := new_worths(points)).max()):
            raise ValueError(
                f"Only {n_found} new experiments were found within the bounds. "
                "Ask for fewer, or widen the bounds."
            )
        for step in STEPS if is_sharp else ():
            parents = np.repeat(points[np.argsort(-scores)[:N_PARENTS]], N_CHILDREN, axis=0)
            children = rng.normal(parents, step).clip(0, 1)
            if step == STEPS[-1]:
                children[0] = _climbed(worths, parents[0])
            points, scores = np.vstack([points, children]), np.append(scores, new_worths(children))
        return _rounded(space, space.values(points[[scores.argmax()]]))

    def _inputs(self, values: np.ndarray) -> np.ndarray:
        return self._surrogate.input_scaling.apply(self._space.rows(values)).T


def _climbed(function: Callable[[np.ndarray], np.ndarray], start: np.ndarray) -> np.ndarray:
    """A local maximum in the unit cube. All points of a finite difference go into one call."""

    def cost_and_gradient(point: np.ndarray) -> tuple[float, np.ndarray]:
        steps = np.where(point < 0.5, DIFFERENCE, -DIFFERENCE)
        costs = -function(np.vstack([point, point + np.diag(steps)]))
        return costs[0], (costs[1:] - costs[0]) / steps

    bounds = [(0, 1)] * len(start)
    return minimize(cost_and_gradient, start, jac=True, bounds=bounds, options={"maxfun": 40}).x


def _rounded(space: Space, values: np.ndarray) -> np.ndarray:
    low, high = space.ends
    steps = RESOLUTION * (high - low) * np.where(space.logged, values[0], 1)
    is_inside = (space.low < values[0]) & (values[0] < space.high)
    for column in set(np.flatnonzero(is_inside)) - space.choices.keys():
        value = round(float(values[0, column]), -int(np.floor(np.log10(steps[column]))))
        values[0, column] = np.clip(value, space.low[column], space.high[column])
    return values

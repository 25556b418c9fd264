"""The search for inputs. The best members of a random population are refined, mutated and refined again.

Arrays of points have an axis for the problems of a batch, one for their runs, and one for the inputs.
"""

import numpy as np

from evojax_nn.core.backend import Backend
from evojax_nn.decide.goal import Goal, scaled_outputs
from evojax_nn.decide.refiners import N_RUNS, Refine, Task, refiners_of
from evojax_nn.decide.space import TINY, Space
from evojax_nn.model import Model
from evojax_nn.model.blocks import in_blocks

POPULATION, SMALL_POPULATION = 2048, 256
# The problems of a batch share this many runs, but each gets at least the second number.
BATCH_RUNS, FEWEST_RUNS = 2048, 4
MUTANTS, GENERATIONS, LEAST_GAIN = 32, 3, 1e-3
# The weights of the residuals of a wanted value and of a constraint.
WEIGHTS = np.array([[3.0], [10.0]])
LAGRANGIAN_ROUNDS = 8
# A value that is wanted further off than this, in standard deviations, would drown the outputs in rounding.
FARTHEST = 1e6

Shifts = np.ndarray | float


class Search:
    """A wanted value is a range of no width. So each output has two ranges: that one, and its limits."""

    def __init__(self, model: Model, space: Space, goal: Goal) -> None:
        self._model, self._space, self._refiners = model, space, refiners_of(model, Backend.current())
        self.tolerance = self._refiners.tolerance
        self._signs, self._is_constrained = goal.signs, np.isfinite(goal.limits).any()
        goal = goal.scaled(model.schema.target_scaling)
        wanted, (low, high) = goal.wanted.clip(-FARTHEST, FARTHEST), goal.limits
        margin = np.minimum(self.tolerance, (high - low) / 2)  # So that what counts as equal is still inside.
        self._low, self._high = (
            np.stack(np.broadcast_arrays(np.where(np.isnan(wanted), none, wanted), limit), axis=1)[:, None]
            for none, limit in ((-np.inf, low + margin), (np.inf, high - margin))
        )
        self._is_goal = goal.outputs
        self._is_unused = ~np.isin(np.arange(len(space.low)), model.inputs_used)

    def run(self, rng: np.random.Generator) -> np.ndarray:
        """Local solutions of each problem, of which many may be the same."""
        n_runs = int(np.clip(BATCH_RUNS // len(self._low), FEWEST_RUNS, N_RUNS))
        population = self._space.sample(POPULATION // n_runs * n_runs, rng)
        found = [points := self._refined(self._starts(population, n_runs))]
        for _ in range(GENERATIONS - 1 if self._signs.any() else 0):
            if (mutants := self._better_mutants(points, rng)) is None:
                break
            found.append(points := self._refined(mutants))
        return self._centred(np.concatenate(found, axis=1))

    def run_once(self, rng: np.random.Generator) -> np.ndarray:
        """One run for each problem, from a start that is near its goal and that the model is sure of."""
        population = self._centred(self._space.sample(SMALL_POPULATION, rng))
        return self._centred(
            self._refined(self._starts(population, 1, np.log(self.doubts(population) + TINY)))
        )

    def doubts(self, points: np.ndarray) -> np.ndarray:
        """The standard deviation of the goal's outputs in the network's units, or 0 if the model has none."""
        if (model := self._model).calibration is None:
            return np.zeros(points.shape[:-1])
        table = self._space.table(self._space.values(points.reshape(-1, points.shape[-1])))
        predictions, stds = (
            each(table).reshape(len(table), -1) for each in (model.predict, model.predict_std)
        )
        stds = stds / model.schema.target_scaling.slopes(predictions)
        return np.linalg.norm(stds[:, self._is_goal], axis=1).reshape(points.shape[:-1])

    def shortfalls(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each point's distances from the constraints and from the wanted values, and its signed outputs."""
        outputs = self._outputs(points)
        distances = np.linalg.norm(self._excess(outputs), axis=-1)
        return distances[..., 1], distances[..., 0], outputs @ self._signs

    def _centred(self, points: np.ndarray) -> np.ndarray:
        """An input that the model ignores must not make one solution look like several."""
        return np.where(self._is_unused, 0.5, points)

    def _starts(self, population: np.ndarray, n_runs: int, handicaps: np.ndarray | float = 0) -> np.ndarray:
        """The best of each random group. The best of all would crowd into one basin."""
        size, outputs = len(population) // n_runs, self._outputs(population[None])
        common = handicaps + self._losses(outputs, slice(1), np.array([[0], [1]]) * WEIGHTS)[0]
        is_wanted = np.isfinite(self._low[0, 0, 0])
        outputs = WEIGHTS[0] * outputs[0][:, is_wanted]
        common += np.square(outputs).sum(axis=1)

        def best(wanted: np.ndarray) -> np.ndarray:
            """The squared distances are expanded, and the term that all members share is left out."""
            return (common - 2 * wanted @ outputs.T).reshape(-1, n_runs, size).argmin(axis=2)

        winners = in_blocks(best, WEIGHTS[0] * self._low[:, 0, 0, is_wanted], len(population))
        return population[winners + size * np.arange(n_runs)]

    def _better_mutants(self, points: np.ndarray, rng: np.random.Generator) -> np.ndarray | None:
        """Each mutant has one input drawn anew, such as a category, which no refiner can change."""
        n_problems, n_runs, n_inputs = points.shape
        count = max(MUTANTS, 4 * sum(map(len, self._space.choices.values())))
        changes = rng.integers(n_inputs, size=(n_runs, count, 1)) == np.arange(n_inputs)
        changes[:, 0] = False
        mutants = np.where(changes, self._space.sample(count, rng), points[:, :, None])
        losses = self._losses(self._outputs(mutants.reshape(n_problems, -1, n_inputs)))
        losses = losses.reshape(n_problems, n_runs, count)
        losses[..., 0] -= LEAST_GAIN
        if np.all(losses.min(axis=(1, 2)) == losses[..., 0].min(axis=1)):  # No mutant beats the best run.
            return None
        return np.take_along_axis(mutants, losses.argmin(axis=2)[..., None, None], 2)[:, :, 0]

    def _refined(self, points: np.ndarray) -> np.ndarray:
        has_ranges = self._is_constrained or np.isfinite(self._low).any()
        if self._signs.any():
            shifts: Shifts = 0  # Those of an augmented Lagrangian, under which a modest weight is enough.
            for _ in range(LAGRANGIAN_ROUNDS if has_ranges else 1):
                points = self._moved(self._refiners.descend, points, WEIGHTS, shifts)
                shifts = self._excess(self._outputs(points), shifts)
        if has_ranges:
            points = self._moved(self._refiners.solve, points, WEIGHTS)
        if self._is_constrained:  # A wanted value that cannot be reached has pulled the points out of limits.
            points = self._moved(self._refiners.solve, points, np.array([[0.0], [1.0]]))
        return points

    def _moved(
        self, refine: Refine, points: np.ndarray, weights: np.ndarray, shifts: Shifts = 0
    ) -> np.ndarray:
        flat, (low, high) = points.reshape(-1, points.shape[2]), self._space.ends
        origins, widths, values = np.tile(low, (len(flat), 1)), high - low, self._space.values(flat)
        for column, codes in self._refiners.codes.items():
            origins[:, column], widths[column] = np.take(codes, values[:, column].astype(int)), 0
        shape = (*points.shape[:2], *self._low.shape[2:])
        task = Task(
            origins,
            *(np.tile(each, (len(flat), 1)) for each in (widths, self._space.logged, self._signs)),
            *(
                np.broadcast_to(each, shape).reshape(-1, *shape[2:])
                for each in (self._low - shifts, self._high - shifts, weights)
            ),
        )
        return refine(flat, task).reshape(points.shape)

    def _outputs(self, points: np.ndarray) -> np.ndarray:
        rows = self._space.rows(self._space.values(points.reshape(-1, points.shape[2])))
        outputs = scaled_outputs(self._model.schema.target_scaling, self._model.predict_rows(rows))
        return outputs.reshape(*points.shape[:2], -1)

    def _excess(self, outputs: np.ndarray, shifts: Shifts = 0, problems: slice = slice(None)) -> np.ndarray:
        shifted = outputs[:, :, None] + shifts
        return shifted - shifted.clip(self._low[problems], self._high[problems])

    def _losses(
        self, outputs: np.ndarray, problems: slice = slice(None), weights: np.ndarray = WEIGHTS
    ) -> np.ndarray:
        return outputs @ self._signs + np.square(weights * self._excess(outputs, 0, problems)).sum(
            axis=(2, 3)
        )

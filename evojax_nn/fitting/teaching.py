"""Single networks that learn from the teacher: large ones for accuracy, and pruned ones for the front."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from evojax_nn.core.method import Method
from evojax_nn.core.objective import Candidate
from evojax_nn.engine.buckets import padded_rows
from evojax_nn.engine.spec import Capacity, RunSpec
from evojax_nn.fitting.cross_validation import CrossValidation, ScoredModel
from evojax_nn.fitting.ensemble import STUCK
from evojax_nn.fitting.recipes import largest_within, tapered
from evojax_nn.fitting.search import SURGERY_ROWS, Search, joined
from evojax_nn.fitting.teacher import Teacher
from evojax_nn.methods import LM
from evojax_nn.network.architecture import Architecture
from evojax_nn.network.network import Network
from evojax_nn.network.surgery import embedded, fits_inside, narrowed, widened
from evojax_nn.problem.problem import Problem

# A student may have this share of the effort's most weights, however few rows the table has.
STUDENT_SIZE, WIDEST_STUDENT = 0.75, 32
# It stops when its squared distance is this share of the teacher's error, or when it hardly gains any more.
CLOSE_ENOUGH, STUDENT = 0.02, LM(patience=25, min_gain=0.03)
# Large students are worth their time if the teacher has less than this share of the best network's loss.
CLEAR_LEAD = 0.9
# A student leaves out an input whose effect is below this share of the teacher's squared error.
LEAST_EFFECT = 0.1
# Each pruned network has about this share of the nodes of the one before it.
SHRINKAGE = 0.75
PRUNED_GENERATIONS = 4


def teach(
    search: Search, validation: CrossValidation, teacher: Teacher, singles: Sequence[ScoredModel]
) -> list[ScoredModel]:
    """Networks that fill the front, and large students too if the teacher is clearly ahead of `singles`."""
    if search.limits.bound_the_error and not teacher.probes.levels:
        return []  # The search has met the limit with fewer nodes than a copy could.
    ranked = sorted(singles, key=validation.rank)
    teaching, fittest = _Teaching(search, teacher), [each.networks[0] for each in ranked]
    is_ahead = validation.rank(teacher.itself) + search.problem.resolution**2 < CLEAR_LEAD * validation.rank(
        ranked[0]
    )
    students = teaching.students(fittest) if is_ahead or search.limits.max_weights else []
    # Students have two layers, and come with smaller copies of their own.
    depths = (1,) if students else (1, 2)
    return students + (teaching.pruned(fittest, depths) if search.effort.fills_front else [])


class _Teaching:
    def __init__(self, search: Search, teacher: Teacher) -> None:
        self._search, self._teacher = search, teacher

    def students(self, fittest: Sequence[Network]) -> list[ScoredModel]:
        """Networks of two layers that learn from many points, their mean, and pruned copies of the best.

        One starts from the first of `fittest` that is of its shape, and the others start at random.
        """
        search, teacher, recipe = self._search, self._teacher, self._search.recipes[0]
        effort, limits = search.effort, search.limits
        widest = recipe.padded.with_hidden(tapered(min(WIDEST_STUDENT, limits.max_hidden or WIDEST_STUDENT)))
        shared = replace(widest, sizes=(search.n_inputs, *widest.sizes[1:]))
        hidden = max(largest_within(shared, int(STUDENT_SIZE * effort.most_weights)), recipe.padded.hidden)
        padded = widest.with_hidden(largest_within(widest.with_hidden(hidden), limits.max_weights))
        length = padded_rows(max(effort.teaching_rows, 2 * len(search.problem.data)))
        lessons = search.problem.on(teacher.lessons(length))
        lessons = replace(lessons, input_varies=lessons.input_varies & teacher.uses_input(LEAST_EFFECT))
        tables = lessons.by_output() if recipe.per_output else [lessons]
        goals = np.split(CLOSE_ENOUGH * teacher.errors.astype(search.problem.options.dtype), len(tables))
        tables = [
            replace(each, objective=replace(each.objective, tolerance=goal))
            for each, goal in zip(tables, goals, strict=True)
        ]
        capacity, method = (
            Capacity(len(tables), 8 * len(tables)),
            replace(STUDENT, steps=effort.teaching_steps),
        )

        rng = np.random.default_rng(search.seed)
        starts: list[Network | None] = [
            widened(each, padded.hidden, rng) for each in fittest if fits_inside(each, padded)
        ]
        starts = [*starts[:1], *[None] * effort.n_students][: effort.n_students]
        students = self._trained(tables, padded, starts, method, length, capacity)
        if not students:
            return []
        ranked = sorted(students, key=teacher.distance)
        near = [
            each.networks[0]
            for each in ranked
            if teacher.distance(each) <= STUCK * teacher.distance(ranked[0])
        ]
        found = [*students, teacher.scored(near)]
        if recipe.per_output:
            return found
        smaller = list(self._ladder(ranked[0].networks[0], lessons, length))[:4]
        return found + self._trained(
            tables, padded, smaller, replace(method, steps=method.steps // 5), length, capacity
        )

    def pruned(self, fittest: Sequence[Network], depths: tuple[int, ...]) -> list[ScoredModel]:
        """Ever smaller copies of the fittest network of each shape, trained in the search's programs."""
        search, found = self._search, []
        lessons = search.problem.on(self._teacher.lessons(search.fold_length))
        for recipe in search.recipes:
            if (
                recipe.number == 0
                and len(recipe.hidden) in depths
                and not recipe.per_output
                and not recipe.start
            ):
                source = next((each for each in fittest if fits_inside(each, recipe.padded)), None)
                method = replace(recipe.final, steps=PRUNED_GENERATIONS, mutation_rate=0, caution=0)
                starts = list(self._ladder(source, lessons, search.fold_length)) if source else []
                found += self._trained(
                    [lessons], recipe.padded, starts, method, search.fold_length, search.capacity
                )
        return found

    def _ladder(self, network: Network, lessons: Problem, n_points: int) -> Iterator[Network]:
        """Those that have points enough to be trained on."""
        inputs = lessons.objective.rows.inputs[:, :: n_points // SURGERY_ROWS + 1].astype(float)
        while max(hidden := network.architecture.hidden, default=0) > 1:
            network = narrowed(network, [max(min(round(SHRINKAGE * n), n - 1), 1) for n in hidden], inputs)
            if 2 * network.active.sum() <= n_points:
                yield network

    def _trained(
        self,
        tables: list[Problem],
        padded: Architecture,
        starts: Sequence[Network | None],
        method: Method,
        length: int,
        capacity: Capacity,
    ) -> list[ScoredModel]:
        search = self._search

        def spec(number: int, start: Network | None, part: int) -> RunSpec:
            switches, first = None, None
            if start:
                weights, switches = embedded(start, padded)
            objective = tables[part].objective_for(padded, switches)
            if start:
                first = Candidate(weights * objective.allowed, objective.allowed)
            return RunSpec(objective, (method,), search.seeds(part, 2, number), first, length)

        wanted = enumerate(starts if search.is_finished else ())
        groups = [[spec(number, start, part) for part in range(len(tables))] for number, start in wanted]
        done = [own for own in search.run(groups, capacity) if all(each.has_begun[0] for each in own)]
        return [self._teacher.scored([joined(padded, own)[0]]) for own in done]

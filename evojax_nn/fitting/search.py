"""The search of `fit`, in three rounds: the recipes on each fold, their offspring there, and all rows.

Within a fold, networks compete by their evidence alone, so its held-out rows have no say in any of them.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from evojax_nn.core.objective import Candidate
from evojax_nn.engine.buckets import coarse_shape, padded_rows
from evojax_nn.engine.controls import Controls
from evojax_nn.engine.execute import execute
from evojax_nn.engine.results import Results
from evojax_nn.engine.spec import Capacity, RunSpec
from evojax_nn.fitting.gradients import n_slopes, slope_rows
from evojax_nn.fitting.linear import linear_model
from evojax_nn.fitting.recipes import Effort, Limits, Recipe, offspring_of
from evojax_nn.fitting.screening import relevance_ranks
from evojax_nn.network.architecture import Architecture
from evojax_nn.network.blocks import Rows
from evojax_nn.network.network import Network
from evojax_nn.network.structure import first_nodes, side_by_side
from evojax_nn.network.surgery import embedded, fits_inside, merged, narrowed
from evojax_nn.problem.build import device_tolerance
from evojax_nn.problem.problem import Problem

# The search lowers the RMSE. To meet `max_error`, each fold's networks aim at another fraction of it.
ERROR_RATIOS = (2.0, 3.0, 4.5, 8.0)
SURGERY_ROWS = 1000
Task = tuple[Recipe, int, int, Candidate | None]  # With its fold, its repeat and its start.


@dataclass(eq=False)
class FoldResult:
    """A recipe's network before it saw one fold's held-out rows, and perhaps after, with their scores."""

    recipe: Recipe
    fold: int
    repeat: int
    specs: list[RunSpec]  # One for each output that has its own network.
    results: list[Results]
    out_of_fold: Network
    out_of_fold_score: float
    final: Network | None = None
    final_score: float = np.inf


class Search:
    """`folds` gives each row's fold. `is_finished` turns false if the deadline cuts a round short."""

    def __init__(
        self,
        problem: Problem,
        recipes: list[Recipe],
        folds: np.ndarray,
        effort: Effort,
        limits: Limits,
        seed: int,
        controls: Controls,
    ) -> None:
        self.problem, self.recipes, self.effort, self.limits = problem, recipes, effort, limits
        self.seed, self.controls, self.is_finished = seed, controls, True
        self.folds, self._order = folds, np.random.default_rng(seed).permutation(len(folds))
        self._n_slopes = n_slopes(problem.data, effort.search_rows)
        # A limit on the error must hold on every row.
        self.n_final_rows = len(folds) if limits.bound_the_error else min(len(folds), effort.final_rows)
        self._length, self.n_inputs = coarse_shape(
            self.n_final_rows + self._n_slopes, problem.data.inputs.n_columns, effort.short_rows
        )
        self.fold_length = min(self._length, padded_rows(effort.search_rows + self._n_slopes))
        self._tables, self._ranks = cache(self._tables_of), cache(self._ranks_of)
        self._whole_linear = cache(lambda recipe: self._linear(recipe, None))
        # The planned folds, since a table with few rows fills fewer and should need no programs of its own.
        n_folds, n_parts = (
            effort.n_folds(len(folds) + self._n_slopes, limits),
            len(problem.error_scale) if recipes[0].per_output else 1,
        )
        each_fold = Counter[Architecture]()
        for recipe in recipes:
            each_fold[recipe.padded] += recipe.repeats
        self.capacity = Capacity(n_folds * n_parts, n_folds * n_parts * max(each_fold.values()))

    def on_folds(self) -> list[FoldResult]:
        """The first two rounds. They go fold by fold, so that a deadline finds some folds complete."""
        tasks = [
            (recipe, fold, repeat)
            for repeat in range(max(recipe.repeats for recipe in self.recipes))
            for fold in range(self.folds.max() + 1)
            for recipe in self.recipes
            if repeat < recipe.repeats
        ]
        found = self._round([(*task, None) for task in tasks if not self._is_solved_on_host(task[0])])
        offspring = offspring_of(self.recipes, self.limits) if self.is_finished and self.effort.breeds else []
        children = [child for recipe in offspring for child in self._children(recipe, found)]
        found += [
            FoldResult(*task, [], [], *self._linear(*task[:2]))
            for task in tasks
            if self._is_solved_on_host(task[0])
        ]
        return found + self._round(children)

    def on_all_rows(self, chosen: Sequence[FoldResult]) -> None:
        """The last round, which gives those results their final networks."""
        for each in chosen:
            if self._is_solved_on_host(each.recipe):
                each.final, each.final_score = self._whole_linear(each.recipe)
        chosen = [each for each in chosen if each.specs and self.is_finished]
        specs = [[self._final_spec(each, part) for part in range(len(each.specs))] for each in chosen]
        n_tables = len(self._tables(None, self.recipes[0].per_output, 0))
        capacity = (
            self.capacity if self._length == self.fold_length else self.capacity._replace(tables=n_tables)
        )
        for each, results in zip(chosen, self.run(specs, capacity), strict=True):
            if all(own.has_begun[0] for own in results):
                each.final, each.final_score = joined(each.recipe.padded, results)

    def run(self, groups: Sequence[Sequence[RunSpec]], capacity: Capacity | None) -> list[list[Results]]:
        """Execute groups of specs together."""
        specs = [replace(spec, padded_inputs=self.n_inputs) for group in groups for spec in group]
        results = execute(specs, self.controls, capacity=capacity) if specs else []
        self.is_finished &= all(each.has_finished.all() for each in results)
        in_order = iter(results)
        return [[next(in_order) for _ in group] for group in groups]

    def seeds(self, part: int, *words: int) -> np.ndarray:
        return np.random.SeedSequence([self.seed, *words]).generate_state(part + 1)[-1:]

    def _round(self, tasks: list[Task]) -> list[FoldResult]:
        begun, mature = [], []
        specs = [self._fold_specs(*task) for task in tasks]
        for task, own, results in zip(tasks, specs, self.run(specs, self.capacity), strict=True):
            if any(each.has_begun[0] for each in results):
                begun.append(FoldResult(*task[:3], own, results, *joined(task[0].padded, results)))
                if all(each.has_finished[0] or 2 * each.steps[0] >= task[0].search.steps for each in results):
                    mature.append(begun[-1])
        return mature or begun  # After a deadline, runs that are less than half done are a last resort.

    def _children(self, recipe: Recipe, found: list[FoldResult]) -> list[Task]:
        """In each fold, the two fittest networks of a shape pool their nodes, and the best nodes stay."""
        rivals = [each for each in found if fits_inside(each.out_of_fold, recipe.padded)]
        rivals.sort(key=lambda each: each.out_of_fold_score)
        children: list[Task] = []
        for fold in range(self.folds.max() + 1):
            parents = [each.out_of_fold for each in rivals if each.fold == fold][:2]
            if len(parents) < 2:
                return []
            inputs = self._tables(fold, False, 0)[0].objective.rows.inputs[:, :SURGERY_ROWS].astype(float)
            child = narrowed(merged(parents), recipe.hidden, inputs)
            children.append((recipe, fold, 0, embedded(child, recipe.padded)))
        return children

    def _fold_specs(self, recipe: Recipe, fold: int, repeat: int, start: Candidate | None) -> list[RunSpec]:
        specs = []
        for part, table in enumerate(self._tables(fold, recipe.per_output, fold % self._n_aims)):
            # The user's network has seen some held-out rows, so on a fold only its structure is used.
            switches = recipe.start.active if recipe.start else first_nodes(recipe.padded, recipe.hidden)
            if recipe.n_inputs:
                recipe.padded.split(switches)[0][:, :-1] &= (
                    self._ranks(fold, recipe.per_output)[part] < recipe.n_inputs
                )
            seeds = self.seeds(part, 0, fold, repeat, recipe.number, *recipe.hidden)
            objective = table.objective_for(recipe.padded, switches)
            specs.append(RunSpec(objective, (recipe.search,), seeds, start, self.fold_length))
        return specs

    def _final_spec(self, first: FoldResult, part: int) -> RunSpec:
        recipe, start = first.recipe, first.results[part].candidate(0)
        allowed = first.specs[part].objective.allowed
        if recipe.start:
            start, allowed = Candidate(recipe.start.weights, recipe.start.active), recipe.start.active
        table = self._tables(None, recipe.per_output, first.fold % self._n_aims)[part].objective
        seeds = self.seeds(part, 1, first.fold, first.repeat, recipe.number, *recipe.hidden)
        return RunSpec(
            replace(table, architecture=recipe.padded, allowed=allowed),
            (recipe.final,),
            seeds,
            start,
            self._length,
        )

    @property
    def _n_aims(self) -> int:
        return 1 if self.limits.max_error is None else len(ERROR_RATIOS)

    def _tables_of(
        self, fold: int | None, per_output: bool, aim: int, with_slopes: bool = True
    ) -> list[Problem]:
        """The problem on a fold's training rows, or on all rows, for all outputs together or for each."""
        order, problem = self._order, self.problem
        rows = (
            order[: self.n_final_rows]
            if fold is None
            else order[self.folds[order] != fold][: self.effort.search_rows]
        )
        problem = problem.on(Rows(*(column[..., rows] for column in problem.objective.rows)))
        if self._n_slopes and with_slopes:
            problem = problem.with_slopes(slope_rows(problem.data.take(rows), problem.schema, self._n_slopes))
        if self.limits.max_error is not None:
            wanted = np.square(self.limits.max_error / ERROR_RATIOS[aim])
            wanted = wanted if self.limits.tolerance is None else np.minimum(wanted, self.limits.tolerance)
            tolerance = device_tolerance(wanted / problem.error_scale, problem.options.dtype)
            problem = replace(problem, objective=replace(problem.objective, tolerance=tolerance))
        return problem.by_output() if per_output else [problem]

    def _ranks_of(self, fold: int, per_output: bool) -> list[np.ndarray]:
        return [relevance_ranks(each.objective.rows) for each in self._tables_of(fold, per_output, 0, False)]

    def _is_solved_on_host(self, recipe: Recipe) -> bool:
        return (
            not recipe.hidden
            and self.problem.schema.classes is None
            and not recipe.start
            and not self._n_slopes
        )

    def _linear(self, recipe: Recipe, fold: int | None) -> tuple[Network, float]:
        (n_inputs, _), rows = recipe.padded.sizes, self._tables(fold, False, 0)[0].objective.rows
        most = recipe.n_inputs or n_inputs
        if self.limits.max_weights:
            most = min(most, self.limits.max_weights // len(rows.targets) - 1)
        shape, prunes = self.problem.objective.architecture, recipe.search.mutation_rate > 0
        return linear_model(shape, rows, recipe.search.size_pressure, most if prunes else None)


def joined(padded: Architecture, results: Sequence[Results]) -> tuple[Network, float]:
    """One network from the runs of the outputs, and the sum of their scores."""
    stacks = (np.concatenate([getattr(each, name) for each in results]) for name in ("weights", "active"))
    whole, weights, active = side_by_side(padded, *stacks)
    network = Network.compacted(whole, weights, active)
    if 0 in network.architecture.hidden:  # It has lost all its nodes, so it is a linear one with no inputs.
        blank = (len(network.weights), whole.sizes[0])
        layer = (
            np.c_[np.zeros(blank, each.dtype), each].ravel() for each in (network.weights, network.active)
        )
        network = Network(whole.with_hidden(()), *layer)
    return network, sum(each.score[0] for each in results)

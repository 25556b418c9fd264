"""The runs of one `fit`. Each recipe is searched on each fold's training rows, and goes on with all rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from evojax_nn.engine.buckets import padded_rows
from evojax_nn.engine.controls import Controls
from evojax_nn.engine.execute import execute
from evojax_nn.engine.results import Results
from evojax_nn.engine.spec import RunSpec
from evojax_nn.fitting.recipes import Recipe
from evojax_nn.fitting.screening import relevance_ranks
from evojax_nn.network.architecture import Architecture
from evojax_nn.network.network import Network
from evojax_nn.network.structure import first_nodes, side_by_side
from evojax_nn.problem.problem import Problem


@dataclass(frozen=True, eq=False)
class FoldResult:
    """A recipe's network before it saw one fold's held-out rows, and after. Each has its search's score."""

    recipe: Recipe
    fold: int
    out_of_fold: Network
    out_of_fold_score: float
    final: Network
    final_score: float


def search(
    problem: Problem,
    recipes: Sequence[Recipe],
    folds: np.ndarray,
    most_rows: int,
    seed: int,
    controls: Controls,
) -> tuple[list[FoldResult], bool]:
    """What was found, and whether all runs finished. `folds` gives each row's fold."""
    order, n_folds = np.random.default_rng(seed).permutation(len(folds)), folds.max() + 1

    @cache
    def tables(fold: int | None, per_output: bool) -> list[Problem]:
        own = problem.on_rows(order if fold is None else order[folds[order] != fold][:most_rows])
        return own.by_output() if per_output else [own]

    @cache
    def ranks(fold: int, per_output: bool) -> list[np.ndarray]:
        return [relevance_ranks(table.objective.rows) for table in tables(fold, per_output)]

    def specs_of(recipe: Recipe, fold: int, repeat: int) -> list[RunSpec]:
        """For each output that has its own network, the run on the fold and the run on all rows."""
        specs, words = [], [fold, repeat, recipe.number, *recipe.hidden]
        pairs = zip(tables(fold, recipe.per_output), tables(None, recipe.per_output), strict=True)
        for output, (own, whole) in enumerate(pairs):
            switches = first_nodes(recipe.padded, recipe.hidden)
            if recipe.n_inputs:
                recipe.padded.split(switches)[0][:, :-1] &= (
                    ranks(fold, recipe.per_output)[output] < recipe.n_inputs
                )
            seeds = [
                np.random.SeedSequence([seed, phase, *words]).generate_state(output + 1)[-1:]
                for phase in (0, 1)
            ]
            objective = own.objective_for(recipe.padded, switches)
            first = RunSpec(
                objective, (recipe.search,), seeds[0], None, padded_rows(min(len(folds), most_rows))
            )
            objective = replace(whole.objective, architecture=recipe.padded, allowed=objective.allowed)
            specs += [first, RunSpec(objective, (recipe.final,), seeds[1], first, padded_rows(len(folds)))]
        return specs

    # Fold by fold, so that a deadline finds every recipe finished on some folds.
    tasks = [
        (recipe, fold, specs_of(recipe, fold, repeat))
        for repeat in range(max(recipe.repeats for recipe in recipes))
        for fold in range(n_folds)
        for recipe in recipes
        if repeat < recipe.repeats
    ]
    results = iter(every := execute([spec for _, _, specs in tasks for spec in specs], controls))
    begun, mature = [], []
    for recipe, fold, specs in tasks:
        own = [next(results) for _ in specs]
        first, last = own[::2], own[1::2]
        if any(each.has_begun[0] for each in first):
            last = last if all(each.has_begun[0] for each in last) else first
            begun.append(
                FoldResult(recipe, fold, *_joined(recipe.padded, first), *_joined(recipe.padded, last))
            )
            if all(each.has_finished[0] or 2 * each.steps[0] >= recipe.search.steps for each in first):
                mature.append(begun[-1])
    # After a deadline, searches that are less than half done count only if there are no others.
    return mature or begun, all(each.has_finished[0] for each in every)


def _joined(padded: Architecture, results: list[Results]) -> tuple[Network, float]:
    """One network from the runs of the outputs, and the sum of their scores."""
    weights, active = (
        np.concatenate([getattr(each, name) for each in results]) for name in ("weights", "active")
    )
    return _network(*side_by_side(padded, weights, active)), sum(each.score[0] for each in results)


def _network(architecture: Architecture, weights: np.ndarray, active: np.ndarray) -> Network:
    """A network that has lost all its nodes is a linear one with no inputs."""
    network = Network.compacted(architecture, weights, active)
    if 0 not in network.architecture.hidden:
        return network
    blank = (len(network.weights), architecture.sizes[0])
    weights, active = (
        np.c_[np.zeros(blank, each.dtype), each].ravel() for each in (network.weights, network.active)
    )
    return Network(architecture.with_hidden(()), weights, active)

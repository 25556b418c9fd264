"""What an effort buys. It depends on the table's rounded shape alone, so similar tables share programs."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

from evojax_nn.engine.buckets import padded_rows
from evojax_nn.methods import Memetic
from evojax_nn.network.architecture import Architecture

SMALL_TABLE = 512
FEWEST_NODES, MOST_NODES = 8, 128
WIDE_TABLE, SCREENED_INPUTS = 48, 16
NARROW_WIDTHS = (1, 2, 4, 8, 16)

# Pruning finds small networks, and suits noisy tables. Without it, and with a weak first decay, networks
# find finer detail and differ more from each other, which an ensemble gains from.
PRUNED = Memetic(first_noise=0.05)
WHOLE = Memetic(first_noise=0.002, mutation_rate=0, pooling=2, caution=0)
CAUTIOUS = Memetic(first_noise=0.002, mutation_rate=0, pooling=2)
NARROW = Memetic(first_noise=0.2)


@dataclass(frozen=True)
class Effort:
    """How much work `fit` does.

    Attributes:
        folds: Into how many parts the rows are split. Small tables, which miss each row more, get twice that.
        repeats: The unpruned networks of each shape, in each fold.
        population: Of each search with one hidden layer.
        generations: Of a full-width search on a fold. It gets half as many more on all rows.
        width: The first hidden layer's nodes, for 1,024 rows.
        most_weights: What limits the width on tables with many columns.
        search_rows: The most rows that a fold trains on.
        further_shapes: Hidden layers to try unpruned, besides two and one, as shares of the width.
    """

    folds: int
    repeats: int
    population: int
    generations: int
    width: int
    most_weights: int
    search_rows: int
    further_shapes: tuple[tuple[float, ...], ...] = ()

    def n_folds(self, n_rows: int) -> int:
        return self.folds * (2 if n_rows <= SMALL_TABLE else 1)


EFFORTS = {
    "quick": Effort(4, 1, 1, 9, 12, 300, 4096),
    "normal": Effort(5, 2, 1, 16, 16, 420, 16384),
    "thorough": Effort(6, 3, 2, 16, 24, 700, 65536, further_shapes=((0.6, 0.45, 0.3), (0.6, 0.3), (0.6,))),
}


class Recipe(NamedTuple):
    """One way to make a network.

    Attributes:
        padded: The architecture that it is trained inside. Recipes that share it share a program.
        number: Its place among those recipes.
        hidden: The most nodes that it may use.
        repeats: How many networks it makes on each fold.
        search: The search on a fold's training rows.
        final: The search that follows on all rows.
        n_inputs: If it does not use all inputs, how many of those that screening favours.
        per_output: Whether each output gets a network of its own.
    """

    padded: Architecture
    number: int
    hidden: tuple[int, ...]
    repeats: int
    search: Memetic
    final: Memetic
    n_inputs: int | None = None
    per_output: bool = False


def recipes_for(
    effort: Effort,
    linear: Architecture,
    n_rows: int,
    max_hidden: int | None,
    has_tolerance: bool,
    per_output: bool = False,
) -> list[Recipe]:
    """With `per_output`, most recipes give each output its own nodes, and so its own noise and inputs."""
    together = _recipes(effort, linear, n_rows, max_hidden, has_tolerance)
    if not per_output:
        return together
    alone = _recipes(effort, replace(linear, sizes=(linear.sizes[0], 1)), n_rows, max_hidden, has_tolerance)
    # Outputs that resemble each other gain from one shared layer.
    shallow = next(recipe.padded for recipe in together if len(recipe.hidden) == 1)
    return [recipe._replace(per_output=True) for recipe in alone] + [
        each for each in together if each.padded == shallow
    ]


def _recipes(
    effort: Effort, linear: Architecture, n_rows: int, max_hidden: int | None, has_tolerance: bool
) -> list[Recipe]:
    """With two hidden layers, one, any further shapes, and none."""
    width = _width(effort, linear, max(n_rows, 1024) if has_tolerance else n_rows)
    if max_hidden is not None:  # Only a tolerance can call for more nodes than the table's size does.
        width = min(max_hidden, max(width, MOST_NODES) if has_tolerance else width)
    wishes = _for_a_tolerance(effort, width) if has_tolerance else _for_new_rows(effort, width)
    if linear.sizes[0] > WIDE_TABLE:
        for hidden in (_tapered(width), (width,), ()):
            wishes[hidden].append(_Wish(hidden, PRUNED, n_inputs=SCREENED_INPUTS))
    return [
        _recipe(wish, number, effort, linear.with_hidden(hidden), n_rows, has_tolerance)
        for hidden, own in wishes.items()
        for number, wish in enumerate(own)
        if 0 not in hidden
    ]


class _Wish(NamedTuple):
    """A recipe before its steps are counted. `length` is its share of the effort's generations."""

    hidden: tuple[int, ...]
    style: Memetic
    repeats: int = 1
    length: float = 1
    n_inputs: int | None = None


def _for_new_rows(effort: Effort, width: int) -> dict[tuple[int, ...], list[_Wish]]:
    wishes: dict[tuple[int, ...], list[_Wish]] = {
        hidden: [_Wish(hidden, WHOLE, effort.repeats), _Wish(hidden, PRUNED)]
        for hidden in (_tapered(width), (width,))
    }
    wishes[(width,)] += _narrow(width)
    for shares in effort.further_shapes:
        hidden = tuple(round(share * width) for share in shares)
        wishes.setdefault(hidden, [_Wish(hidden, style, effort.repeats) for style in (WHOLE, CAUTIOUS)])
    return wishes | {(): [_linear(WHOLE), _linear(PRUNED)]}


def _for_a_tolerance(effort: Effort, width: int) -> dict[tuple[int, ...], list[_Wish]]:
    # Pruning a network that only just meets a tolerance often fails, so smaller ones start afresh.
    deep = [_Wish(_tapered(n), PRUNED, effort.repeats) for n in (width, 3 * width // 4, width // 2) if n]
    shallow = [_Wish((width,), PRUNED, effort.repeats), *_narrow(width)]
    return {_tapered(width): deep, (width,): shallow, (): [_linear(PRUNED)]}


def _narrow(width: int) -> list[_Wish]:
    return [_Wish((n,), NARROW, length=0.1 + 0.3 * n / width) for n in NARROW_WIDTHS if n <= width / 2]


def _linear(style: Memetic) -> _Wish:
    return _Wish((), replace(style, first_noise=1), length=1.5)


def _recipe(
    wish: _Wish, number: int, effort: Effort, padded: Architecture, n_rows: int, has_tolerance: bool
) -> Recipe:
    cost = padded.n_weights * math.sqrt(padded.sizes[-1])
    method = replace(
        wish.style,
        population=effort.population if len(padded.hidden) == 1 else 1,
        solver="cg" if cost > max(2 * effort.most_weights, 1000) else "cholesky",
    )
    # Steps on a long table are dear, and few suffice.
    generations, cost_factor = (
        wish.length * effort.generations,
        math.sqrt(max(n_rows / effort.search_rows, 1)),
    )
    search, final = max(round(generations), 2), max(round(generations / (2 * cost_factor)), 2)
    if has_tolerance:  # It is met on all rows or not at all, and needs closer fits.
        method, search, final = replace(method, refine_steps=40), max(final // 2, 2), 3 * search // 2
    searches = replace(method, steps=search), replace(method, steps=final, first_noise=1)
    return Recipe(padded, number, wish.hidden, wish.repeats, *searches, wish.n_inputs)


def _tapered(width: int) -> tuple[int, ...]:
    return width, -(-width // 2)


def _width(effort: Effort, linear: Architecture, n_rows: int) -> int:
    width = max(2 * round(effort.width * (padded_rows(n_rows) / 1024) ** 0.2 / 2), FEWEST_NODES)
    while width > FEWEST_NODES and linear.with_hidden(_tapered(width)).n_weights > effort.most_weights:
        width -= 2
    return width

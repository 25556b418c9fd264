"""What an effort buys. It depends on the table's rounded shape alone, so similar tables share programs."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from evojax_nn.engine.buckets import coarse_shape
from evojax_nn.methods import Memetic
from evojax_nn.network.architecture import Architecture
from evojax_nn.network.network import Network

SMALL_TABLE = 512
FEWEST_NODES, MOST_NODES = 8, 128
WIDE_TABLE, SCREENED_INPUTS = 48, 16
MOST_SEPARATE_OUTPUTS = 12  # The joined network's matrices grow with their square.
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
        pilot_rows: How many rows the logarithms are chosen on.
        kernel_rows: How many rows the Gaussian process is tuned on. It predicts from four times as many.
        teaching_rows: The fewest points that a teacher labels for its students.
        teaching_steps: The LM steps of a student.
        short_rows: Up to this many rows, the job is so short that it shares its programs widely.
        n_students: How many large students are taught.
        further_shapes: Hidden layers to try unpruned, besides two and one, as shares of the width.
        breeds: Whether the fittest networks of each fold have offspring.
        fills_front: Whether the search's networks are pruned step by step, to add sizes to the front.
    """

    folds: int
    repeats: int
    population: int
    generations: int
    width: int
    most_weights: int
    search_rows: int
    pilot_rows: int
    kernel_rows: int
    teaching_rows: int
    teaching_steps: int
    short_rows: int = 0
    n_students: int = 2
    further_shapes: tuple[tuple[float, ...], ...] = ()
    breeds: bool = True
    fills_front: bool = True

    @property
    def final_rows(self) -> int:
        """The most rows that a final network trains on. At 300 rows a weight, more would gain under 1%."""
        return 24 * self.search_rows

    def n_folds(self, n_rows: int, limits: "Limits") -> int:
        return self.folds * (2 if n_rows <= SMALL_TABLE and not limits.bound_the_error else 1)


EFFORTS = {
    "quick": Effort(4, 1, 1, 9, 12, 300, 4096, 96, 160, 768, 60, 512, breeds=False, fills_front=False),
    "normal": Effort(5, 2, 1, 16, 16, 420, 16384, 128, 256, 1536, 300, 128),
    "thorough": Effort(
        6,
        3,
        2,
        16,
        24,
        700,
        65536,
        256,
        512,
        4096,
        600,
        n_students=4,
        further_shapes=((0.6, 0.45, 0.3), (0.6, 0.3), (0.6,)),
    ),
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
        start: The user's network, whose mask the recipe keeps and whose weights it has on all rows.
    """

    padded: Architecture
    number: int
    hidden: tuple[int, ...]
    repeats: int
    search: Memetic
    final: Memetic
    n_inputs: int | None = None
    per_output: bool = False
    start: Network | None = None


class Limits(NamedTuple):
    """What the user asks of the model.

    Attributes:
        tolerance: The highest mean squared error of each output on the table, or the highest log loss.
        max_error: The largest absolute error of each output on the table.
    """

    max_hidden: int | None = None
    max_weights: int | None = None
    tolerance: np.ndarray | None = None
    max_error: np.ndarray | None = None

    @property
    def bound_the_error(self) -> bool:
        return self.tolerance is not None or self.max_error is not None


def recipes_for(
    effort: Effort, linear: Architecture, n_rows: int, limits: Limits, has_classes: bool = False
) -> list[Recipe]:
    """With a few outputs, most recipes give each its own nodes, and so its own noise and its own inputs."""
    together, (n_inputs, n_outputs) = _recipes(effort, linear, n_rows, limits), linear.sizes
    # Any limit says that size matters most, and shared nodes are fewer.
    if not 1 < n_outputs <= MOST_SEPARATE_OUTPUTS or has_classes or any(each is not None for each in limits):
        return together
    alone = _recipes(effort, replace(linear, sizes=(n_inputs, 1)), n_rows, limits)
    # Outputs that resemble each other gain from one shared layer.
    shallow = next(recipe.padded for recipe in together if len(recipe.hidden) == 1)
    return [each._replace(per_output=True) for each in alone] + [
        each for each in together if each.padded == shallow
    ]


def offspring_of(recipes: list[Recipe], limits: Limits) -> list[Recipe]:
    """For each shape in which several networks compete, the recipe of the child of the fittest two."""
    firsts = [
        each
        for each in recipes
        if each.number == 0 and each.hidden and not each.per_output and not each.start
    ]
    return [
        each._replace(
            number=len(recipes),
            repeats=1,
            search=replace(each.search, steps=-(-each.search.steps // 2), first_noise=1),
        )
        for each in firsts[:2]
        if not limits.bound_the_error
    ]


def recipe_from(start: Network, effort: Effort, n_rows: int, limits: Limits) -> Recipe:
    shape = start.architecture
    return _recipe(_Wish(shape.hidden, CAUTIOUS), 0, effort, shape, n_rows, limits.bound_the_error)._replace(
        start=start
    )


def largest_within(padded: Architecture, max_weights: int | None) -> tuple[int, ...]:
    """The widest layers inside `padded`, in its proportions, that have no more than that many weights."""
    for width in range(max(padded.hidden), 1, -1):
        hidden = tuple(-(-nodes * width // max(padded.hidden)) for nodes in padded.hidden)
        if max_weights is None or padded.with_hidden(hidden).n_weights <= max_weights:
            return hidden
    return (1,) * len(padded.hidden)


def _recipes(effort: Effort, linear: Architecture, n_rows: int, limits: Limits) -> list[Recipe]:
    """With two hidden layers, one, any further shapes, and none."""
    has_tolerance = limits.bound_the_error
    width = _width(effort, linear, max(n_rows, 1024) if has_tolerance else n_rows)
    if limits.max_hidden is not None:  # Only a tolerance can call for more nodes than the table's size does.
        width = min(limits.max_hidden, max(width, MOST_NODES) if has_tolerance else width)
    wishes = _for_a_tolerance(effort, width) if has_tolerance else _for_new_rows(effort, width)
    if linear.sizes[0] > WIDE_TABLE:
        for hidden in (tapered(width), (width,), ()):
            wishes[hidden].append(_Wish(hidden, PRUNED, n_inputs=SCREENED_INPUTS))
    for hidden in (tapered(width), (width,)) if limits.max_weights and width else ():
        wishes[hidden].append(
            _Wish(largest_within(linear.with_hidden(hidden), limits.max_weights), CAUTIOUS, 2)
        )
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
        for hidden in (tapered(width), (width,))
    }
    wishes[(width,)] += _narrow(width)
    for shares in effort.further_shapes:
        hidden = tuple(round(share * width) for share in shares)
        wishes.setdefault(hidden, [_Wish(hidden, style, effort.repeats) for style in (WHOLE, CAUTIOUS)])
    return wishes | {(): [_linear(WHOLE), _linear(PRUNED)]}


def _for_a_tolerance(effort: Effort, width: int) -> dict[tuple[int, ...], list[_Wish]]:
    # Pruning a network that only just meets a tolerance often fails, so smaller ones start afresh.
    deep = [_Wish(tapered(n), PRUNED, effort.repeats) for n in (width, 3 * width // 4, width // 2) if n]
    shallow = [_Wish((width,), PRUNED, effort.repeats), *_narrow(width)]
    return {tapered(width): deep, (width,): shallow, (): [_linear(PRUNED)]}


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


def tapered(width: int) -> tuple[int, ...]:
    return width, -(-width // 2)


def _width(effort: Effort, linear: Architecture, n_rows: int) -> int:
    n_rows = coarse_shape(n_rows, linear.sizes[0], effort.short_rows)[0]
    width = max(2 * round(effort.width * (n_rows / 1024) ** 0.2 / 2), FEWEST_NODES)
    while width > FEWEST_NODES and linear.with_hidden(tapered(width)).n_weights > effort.most_weights:
        width -= 2
    return width

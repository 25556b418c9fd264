"""A network as nodes and connections."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from evojax_nn.data.coding import indicated
from evojax_nn.data.schema import Schema
from evojax_nn.model import Model
from evojax_nn.plots.canvas import drawing, largest, model_of, plain

MAX_NODES = 20
_POSITIVE, _NEGATIVE, _PRUNED = "C0", "C3", "0.65"


class _Layer(NamedTuple):
    depth: int
    live: np.ndarray  # For each node, whether it reaches an output.
    shown: np.ndarray  # The indices of those that are drawn.

    @property
    def places(self) -> np.ndarray:
        heights = np.linspace(1, 0, 2 * len(self.shown) + 1)[1::2]
        return np.column_stack([np.full(len(heights), self.depth), heights])

    @property
    def colors(self) -> list[str]:
        return ["black" if self.live[node] else _PRUNED for node in self.shown]

    @property
    def caption(self) -> str:
        count = str(len(self.live)) if self.live.all() else f"{self.live.sum()} of {len(self.live)}"
        return count if len(self.shown) == len(self.live) else f"{count}\n({len(self.shown)} drawn)"


def network(
    model: Model, *, before: int | Sequence[int] = (), member: int = 0, ax: Axes | None = None
) -> Axes:
    """The network. Blue weights are positive, red ones negative, and width shows size. Grey was pruned.

    Of a layer with more than 20 nodes, those with the largest weights are drawn.

    Args:
        model: Any model.
        before: The `hidden` that training began with. A model forgets the nodes that it lost.
        member: Which network of an ensemble.
        ax: Where to draw.
    """
    model = model_of(model)
    if not 0 <= member < len(model.networks):
        raise ValueError(f"member must be from 0 to {len(model.networks) - 1}, not {member!r}.")
    chosen, start = model.networks[member], np.atleast_1d(before).tolist()
    shape = chosen.architecture
    if start and (len(start) != len(shape.hidden) or np.less(start, shape.hidden).any()):
        raise ValueError(f"A network with the hidden layers {shape.hidden} cannot come from {before}.")
    sizes = shape.with_hidden(tuple(start) or shape.hidden).sizes
    weights, active = (_padded(shape.split(flat), sizes) for flat in (chosen.weights, chosen.active))
    strengths = [*(np.abs(each).sum(axis=0) for each in weights), np.abs(weights[-1]).sum(axis=1)]
    live: list[Any] = [*(each.any(axis=0) for each in active), np.ones(sizes[-1], bool)]
    layers = [_Layer(depth, live[depth], largest(each, MAX_NODES)) for depth, each in enumerate(strengths)]
    area = min(15, 130 / max(len(layer.shown) for layer in layers)) ** 2
    with drawing(ax) as ax:
        for left, right in pairwise(layers):
            _connect(ax, left, right, weights[left.depth], active[left.depth])
        for layer in layers:
            x, y = layer.places.T
            ax.scatter(x, y, s=area, c="white", edgecolors=layer.colors, zorder=3, clip_on=False)
        _name(ax, layers[0], _inputs(model.schema), -1)
        _name(ax, layers[-1], _outputs(model.schema), 1)
        ax.set_xticks(range(len(layers)), [layer.caption for layer in layers], fontsize="small")
        ax.set(xlim=(-0.1, len(sizes) - 0.9), ylim=(0, 1), yticks=[], frame_on=False)
        ax.tick_params(length=0)
    return ax


def _padded(layers: list[np.ndarray], sizes: tuple[int, ...]) -> list[np.ndarray]:
    """Without the biases, and with zeros for the nodes that are gone."""
    return [
        np.pad(layer[:, :-1], [(0, n_out - len(layer)), (0, n_in + 1 - layer.shape[1])])
        for layer, n_in, n_out in zip(layers, sizes, sizes[1:], strict=False)
    ]


def _connect(ax: Axes, left: _Layer, right: _Layer, weights: np.ndarray, active: np.ndarray) -> None:
    weights, active = (each[np.ix_(right.shown, left.shown)] for each in (weights, active))
    ends = np.stack(np.broadcast_arrays(left.places[None], right.places[:, None]), axis=2)
    ax.add_collection(LineCollection(list(ends[~active]), colors=_PRUNED, linewidths=0.5, linestyles=":"))
    sizes = np.abs(weights[active])
    widths = 0.3 + 2.7 * sizes / (sizes.max(initial=0) or 1)
    colors = np.where(weights[active] > 0, _POSITIVE, _NEGATIVE).tolist()
    ax.add_collection(LineCollection(list(ends[active]), colors=colors, linewidths=widths, alpha=0.7))


def _name(ax: Axes, layer: _Layer, names: list[str], side: int) -> None:
    style: dict[str, Any] = {"ha": "right" if side < 0 else "left", "va": "center", "fontsize": "small"}
    for node, place, color in zip(layer.shown, layer.places, layer.colors, strict=True):
        ax.annotate(names[node], place, (12 * side, 0), textcoords="offset points", color=color, **style)


def _inputs(schema: Schema) -> list[str]:
    labels: list[str] = []
    for name, levels in zip(schema.input_names, schema.input_coding.levels, strict=True):
        labels += [name] if levels is None else [f"{name} = {levels[at]}" for at in indicated(levels)]
    return list(map(plain, labels))


def _outputs(schema: Schema) -> list[str]:
    classes = schema.classes
    return list(
        map(plain, schema.target_names if classes is None else (classes[at] for at in indicated(classes)))
    )

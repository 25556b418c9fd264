"""Steepest descent, with and without momentum (Rumelhart, Hinton and Williams, 1986)."""

import jax.numpy as jnp
from jax import Array

from evojax_nn.core.method import Proposal
from evojax_nn.core.objective import Candidate, Loss
from evojax_nn.core.settings import Count, Patience, Positive, Probability
from evojax_nn.methods.gradient import GradientMethod, Point


class SD(GradientMethod[Point]):
    """Steepest descent, the delta rule: w ← w - learning_rate * gradient.

    Attributes:
        learning_rate: The factor that multiplies the gradient. Lower it if the loss oscillates or the run
            diverges, and raise it if the loss falls steadily but slowly.

    Examples:
        >>> import numpy as np, evojax_nn as enn
        >>> x = np.linspace(0, 3, 20)
        >>> run = enn.train(x, np.sin(x), hidden=3, stages=enn.SD(learning_rate=0.1))
    """

    steps: Count = 2000
    patience: Patience = 200
    learning_rate: Positive = 0.05

    def init(self, objective: Loss, start: Candidate, key: Array) -> Point:
        return Point.at(objective, start)

    def step(self, objective: Loss, state: Point, key: Array) -> tuple[Point, Proposal]:
        point = state.moved(objective, -self.learning_rate * state.gradient)
        return point, point.proposal()


class SDM(GradientMethod[tuple[Point, Array]]):
    """Steepest descent with momentum: v ← momentum * v - learning_rate * gradient, then w ← w + v.

    Attributes:
        learning_rate: The factor that multiplies the gradient. Lower it if the run diverges, and raise it if
            the loss falls steadily but slowly.
        momentum: The share of the last step that carries over into the next. Raise it to cross long, flat
            valleys faster, and lower it if the loss oscillates.

    Examples:
        >>> import numpy as np, evojax_nn as enn
        >>> x = np.linspace(0, 3, 20)
        >>> run = enn.train(x, np.sin(x), hidden=3, stages=enn.SDM(momentum=0.8))
    """

    steps: Count = 2000
    patience: Patience = 200
    learning_rate: Positive = 0.05
    momentum: Probability = 0.9

    def init(self, objective: Loss, start: Candidate, key: Array) -> tuple[Point, Array]:
        return Point.at(objective, start), jnp.zeros_like(start.weights)

    def step(
        self, objective: Loss, state: tuple[Point, Array], key: Array
    ) -> tuple[tuple[Point, Array], Proposal]:
        point, velocity = state
        velocity = self.momentum * velocity - self.learning_rate * point.gradient
        point = point.moved(objective, velocity)
        return (point, velocity), point.proposal()

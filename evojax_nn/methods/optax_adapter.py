"""Any optax optimiser as a method."""

from collections.abc import Callable
from dataclasses import field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from evojax_nn.core import fingerprint
from evojax_nn.core.method import Proposal
from evojax_nn.core.objective import Candidate, Loss
from evojax_nn.core.settings import Count, Patience, Positive
from evojax_nn.methods.gradient import GradientMethod, Point

_DEFAULT_RATE = 0.01


class Optax(GradientMethod[tuple[Point, Any]]):
    """Any Optax optimiser, applied to the whole table in each step. The default is Adam.

    Attributes:
        optimizer: An optimiser, such as `optax.lbfgs()`, or a function that makes one from a learning rate,
            such as `optax.adamw`. Pass a function to sweep `learning_rate` without compiling again.
        learning_rate: The rate that is passed to that function. Lower it if the loss oscillates or the run
            diverges, and raise it if the loss falls steadily but slowly.

    Examples:
        >>> import numpy as np, optax, evojax_nn as enn
        >>> x = np.linspace(0, 3, 20)
        >>> run = enn.train(x, np.sin(x), hidden=3, stages=enn.Optax(optax.adamw, learning_rate=0.003))
    """

    optimizer: Any = field(default=None, kw_only=False)
    steps: Count = 2000
    patience: Patience = 200
    learning_rate: Positive = _DEFAULT_RATE

    def __post_init__(self) -> None:
        super().__post_init__()
        is_finished = hasattr(self.optimizer, "init") and hasattr(self.optimizer, "update")
        if not (is_finished or self.optimizer is None or callable(self.optimizer)):
            raise ValueError(
                f"Optax needs an optax optimiser or a function that makes one, not {self.optimizer!r}."
            )
        if is_finished and self.learning_rate != _DEFAULT_RATE:
            raise ValueError(
                "A finished optimiser has its own learning rate. To set Optax.learning_rate, pass the "
                "function that makes it: Optax(optax.adam, learning_rate=0.1)."
            )

    def init(self, objective: Loss, start: Candidate, key: Array) -> tuple[Point, Any]:
        return Point.at(objective, start), self._built().init(start.weights)

    def step(
        self, objective: Loss, state: tuple[Point, Any], key: Array
    ) -> tuple[tuple[Point, Any], Proposal]:
        point, inner = state
        change, inner = self._update(
            point, inner, lambda trial: objective.loss(trial * point.candidate.active)
        )
        point = point.moved(objective, change)
        return (point, inner), point.proposal()

    @property
    def has_user_code(self) -> bool:
        return True

    def described(self) -> dict[str, Any]:
        def first_update(x: Array) -> Any:
            return self._update(Point(Candidate(x, x > 0), x.sum(), x), self._built().init(x), jnp.sum)

        # An optimiser is a pair of closures, and only what they compute tells one from another.
        return super().described() | {
            "optimizer": fingerprint.of_program(jax.make_jaxpr(first_update)(np.ones(2)))
        }

    def _update(self, point: Point, inner: Any, loss: Callable[[Array], Array]) -> tuple[Array, Any]:
        extras = {"value": point.loss, "grad": point.gradient, "value_fn": loss}  # For line searches.
        return self._built().update(point.gradient, inner, point.candidate.weights, **extras)

    def _built(self) -> Any:
        import optax  # It takes longer to import than a small run takes.

        optimizer = self.optimizer or optax.adam
        return optax.with_extra_args_support(
            optimizer(self.learning_rate) if callable(optimizer) else optimizer
        )

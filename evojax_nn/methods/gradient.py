"""What the methods that follow a gradient share."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from evojax_nn.core.method import Method, Proposal, State
from evojax_nn.core.objective import Candidate, Loss


class Point(NamedTuple):
    """A candidate with its loss, and a gradient that is zero outside its mask."""

    candidate: Candidate
    loss: Array
    gradient: Array

    @classmethod
    def at(cls, objective: Loss, candidate: Candidate) -> "Point":
        loss, gradient = objective.loss_and_gradient(candidate.weights)
        return cls(candidate, loss, jnp.where(candidate.active, gradient, 0))

    def moved(self, objective: Loss, change: Array) -> "Point":
        weights, active = self.candidate
        return self.at(
            objective, Candidate(jnp.where(active, objective.project(weights + change), 0), active)
        )

    def proposal(self, finished: Array | bool = False) -> Proposal:
        return Proposal(self.candidate, self.loss, finished | ~jnp.isfinite(self.loss))


class GradientMethod(Method[State]):
    def check(self, objective: Loss) -> None:
        require_gradient(self, objective)


def require_gradient(method: Method, objective: Loss) -> None:
    if not objective.is_differentiable:
        raise ValueError(
            f"{method.name} follows a gradient, and this loss has none, or one that is zero everywhere. "
            "Use ES, BGA, RGA or SA."
        )

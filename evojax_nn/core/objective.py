"""What a method may ask of a problem, as small protocols. Methods never see a network or a pytree."""

from typing import NamedTuple, Protocol, runtime_checkable

import jax.numpy as jnp
from jax import Array

from evojax_nn.core.arrays import AnyArray
from evojax_nn.core.backend import Backend


class Candidate(NamedTuple):
    """What passes between stages. `weights` is flat, and exactly zero wherever `active` is false."""

    weights: AnyArray
    active: AnyArray


class Genes(NamedTuple):
    """How weights belong together, as NumPy arrays. A weight is active if both of its gates are open.

    Attributes:
        sources: For each weight, the gate of the value that it carries. The last gate never closes.
        targets: For each weight, the gate of the node that it feeds.
        decay_groups: For each weight, the index of the decay that it shares.
        linkage_groups: For each weight, the index of the group that crossover takes from one parent.
        is_input: For each gate, whether it switches an input.
    """

    sources: AnyArray
    targets: AnyArray
    decay_groups: AnyArray
    linkage_groups: AnyArray
    is_input: AnyArray


class Loss(Protocol):
    """A function of flat weight vectors. This is all that most methods need."""

    @property
    def backend(self) -> Backend:
        """How work should be arranged for the device."""

    @property
    def allowed(self) -> Array:
        """The weights that exist in this run. Every `active` mask lies within it."""

    @property
    def is_differentiable(self) -> bool:
        """Whether `loss_and_gradient` may be called."""

    @property
    def has_curvature(self) -> bool:
        """Whether the members of `LeastSquares` may be called."""

    @property
    def is_standardised(self) -> bool:
        """Whether the loss and the weights have known scales, as a network's do."""

    def sample(self, key: Array) -> Array:
        """Random start weights, zero outside `allowed`."""

    def project(self, weights: Array) -> Array:
        """The nearest weights within the bounds, if there are any. They have the same loss."""

    def loss(self, weights: Array) -> Array:
        """The loss of one weight vector."""

    def losses(self, population: Array) -> Array:
        """The loss of each row of `population`."""

    def loss_and_gradient(self, weights: Array) -> tuple[Array, Array]:
        """The loss and its gradient, unmasked."""


class LeastSquares(Loss, Protocol):
    """A loss that is, or is locally like, the sum of squares of residuals r with the Jacobian J."""

    def normal_equations(self, weights: Array) -> tuple[Array, Array]:
        """J'J and J'r, unmasked: half the Gauss-Newton matrix of the loss, and half its gradient."""

    def diagonal_equations(self, weights: Array) -> tuple[Array, Array]:
        """The diagonal of J'J, and J'r."""

    def curvature_times(self, weights: Array, vector: Array) -> Array:
        """J'J times `vector`, without forming either matrix."""


@runtime_checkable
class ExplicitJacobian(Protocol):
    """A standardised `LeastSquares` that can give J itself. LM uses it where residuals are few."""

    @property
    def n_residuals(self) -> int:
        """The length of r, padding included."""

    def jacobian(self, weights: Array) -> tuple[Array, Array]:
        """The columns of J, as rows and unmasked, and r."""


class Prunable(Loss, Protocol):
    """A loss whose weights can be switched off, with what it takes to weigh size against error."""

    @property
    def genes(self) -> Genes:
        """The gates and groups of the weights."""

    @property
    def baseline(self) -> Array:
        """The loss of a trivial answer, such as predicting the mean. It gives the loss a scale."""

    @property
    def n_rows(self) -> Array:
        """How many observations the loss is measured on."""

    def connect(self, switches: Array) -> Array:
        """The mask of the weights that have an effect, given an on/off switch for each."""

    def within_tolerance(self, population: Array, losses: Array) -> Array:
        """For each row of `population`, whether its errors are good enough."""


class Objective(Loss, Protocol):
    """A loss, with what the loop needs in order to record a run and to stop it."""

    @property
    def tolerance(self) -> Array | None:
        """The errors that are good enough, if any are."""

    @property
    def rounding_loss(self) -> Array:
        """The loss below which only rounding error is left."""

    def errors(self, weights: Array, loss: Array) -> Array:
        """The parts of the already known `loss`, such as each output's error. Their mean is the loss."""

    def validation_errors(self, weights: Array) -> Array | None:
        """The same parts on the validation rows, if there are any."""


def meets_tolerance(objective: Objective, errors: Array) -> Array:
    """Whether every error is within its tolerance. It is false if no tolerance was given."""
    return jnp.array(False) if objective.tolerance is None else jnp.all(errors <= objective.tolerance)

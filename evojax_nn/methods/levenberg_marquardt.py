"""Levenberg-Marquardt as a method: plain, or with weight decays that the evidence sets."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from evojax_nn.core.method import Method, Proposal
from evojax_nn.core.objective import Candidate, Loss
from evojax_nn.core.settings import Count, NonNegative, Patience
from evojax_nn.methods import damped_step, evidence, evidence_step, row_space
from evojax_nn.methods.damped_step import LMState
from evojax_nn.methods.evidence import CAUTION, FIRST_NOISE
from evojax_nn.methods.evidence_step import PERIOD, EvidenceLMState
from evojax_nn.methods.gradient import require_gradient

MAX_WEIGHTS = 10_000
_CHOICES = {"decay": (None, "evidence"), "solver": ("cholesky", "cg")}


class LM(Method[LMState | EvidenceLMState]):
    """Levenberg-Marquardt: solve (J'J + damping I) d = J'r, and move to w - d if that lowers the loss.

    A rejected step counts as a step. It raises the damping and keeps J'J, so it costs little. For classes,
    J'J is the Gauss-Newton matrix of the cross-entropy. With no decay, at least 100 weights and at most half
    as many target values, the same step is computed from the smaller matrix JJ'.

    In `least_squares`, the damping is a multiple of the largest entry of J'J. Once that allows no further
    gain, each parameter is damped by its own diagonal entry. A parameter that the gradient pushes against a
    bound is held there.

    Attributes:
        damping: The initial damping, which then adapts by Nielsen's rule and so seldom needs changing. Raise
            it for shorter, safer first steps.
        decay: Pass "evidence" for a noisy table. It adds a weight decay for each input and each layer, which
            MacKay's rule sets every 5 steps without validation rows, much as in MATLAB's `trainbr`. The
            network with the best evidence is kept.
        caution: Strengthens those decays when the network has many effective parameters for its rows. They
            are divided by (1 - effective parameters / (target values + 50)) to this power. Lower it if a
            table without noise is underfitted. At 0 the rule is MacKay's, which overfits small noisy tables.
        solver: "cholesky" is exact, and takes up to 10,000 weights. Choose "cg" for large networks. It takes
            up to 25 conjugate gradient iterations in each step and never forms J'J, so the evidence uses a
            mean-field estimate of the inverse.

    Examples:
        >>> import numpy as np, evojax_nn as enn
        >>> x = np.linspace(0, 3, 20)
        >>> run = enn.train(x, np.sin(x), hidden=3, stages=enn.LM(decay="evidence"))
    """

    steps: Count = 300
    patience: Patience = 50
    damping: NonNegative = 0.1
    decay: str | None = None
    caution: NonNegative = CAUTION
    solver: str = "cholesky"

    uses_lapack = True
    wide_vectors = True

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in choices:
                raise ValueError(f"LM.{name} must be one of {choices}, not {getattr(self, name)!r}.")

    def check(self, objective: Loss) -> None:
        require_gradient(self, objective)
        if not objective.has_curvature:
            raise ValueError(
                "LM minimises squared errors, and cannot use a custom loss that does not show its residuals. "
                "Give those to `least_squares`, or as `residuals=` in place of `loss=`. "
                "Or use CG, Optax, ES, RGA or SA."
            )
        if self.solver == "cholesky" and objective.allowed.size > MAX_WEIGHTS:
            raise ValueError(
                f"LM factors a matrix of weights by weights, and is limited to {MAX_WEIGHTS:,} weights. "
                f"This problem has {objective.allowed.size:,}. Use CG, Optax, solver='cg' or fewer weights."
            )

    def step_work(self, n_weights: int) -> int:
        return n_weights if self.solver == "cholesky" else 100

    @property
    def proposes_scores(self) -> bool:
        return self.decay is not None

    def init(self, objective: Any, start: Candidate, key: Array) -> LMState | EvidenceLMState:
        """Plain LM needs a `LeastSquares` objective, and the evidence needs a `Likelihood`."""
        state = damped_step.initial(start, objective.loss(start.weights), self.damping, self.solver)
        if self.decay is None:
            smaller = row_space.blank(objective, start.weights) if self.solver == "cholesky" else None
            return state if smaller is None else state._replace(curvature=smaller)
        estimate = evidence.first(objective, start, state.loss, FIRST_NOISE, caution=self.caution)
        return EvidenceLMState(state, estimate, jnp.int32(PERIOD))

    def without_rows(self, state: LMState | EvidenceLMState) -> LMState | EvidenceLMState:
        if isinstance(state, LMState) and isinstance(state.curvature, row_space.RowSpace):
            # J has a column for each row. The next step works it out again.
            return state._replace(
                curvature=jax.tree.map(jnp.zeros_like, state.curvature), moved=jnp.array(True)
            )
        return state

    def step(
        self, objective: Any, state: LMState | EvidenceLMState, key: Array
    ) -> tuple[LMState | EvidenceLMState, Proposal]:
        if isinstance(state, EvidenceLMState):
            return evidence_step.step(objective, state)
        state, is_finished = damped_step.attempt(objective, damped_step.linearised(objective, state))
        loss = state.loss
        if not objective.is_standardised:  # A user's function may lack a derivative, which is no minimum.
            is_finite = jnp.isfinite(state.slope).all()
            loss, is_finished = jnp.where(is_finite, loss, jnp.nan), is_finished | ~is_finite
        return state, Proposal(state.candidate, loss, is_finished)

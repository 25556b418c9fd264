"""A step of Levenberg-Marquardt under weight decays, which the evidence sets every few steps."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from evojax_nn.core.loop import UNSCORED
from evojax_nn.core.method import Proposal
from evojax_nn.methods import damped_step, evidence
from evojax_nn.methods.damped_step import LMState
from evojax_nn.methods.evidence import Evidence, Likelihood

# How many steps pass between two estimates of the decays.
PERIOD = 5
# The run has converged once two estimates in a row differ by less than this many nats.
SETTLED = 1e-3


class EvidenceLMState(NamedTuple):
    lm: LMState
    evidence: Evidence
    countdown: Array  # The steps until the evidence is next estimated.


def step(objective: Likelihood, state: EvidenceLMState) -> tuple[EvidenceLMState, Proposal]:
    """The evidence needs J'J, so the proposal is the point before the move."""
    before, is_due = damped_step.linearised(objective, state.lm), state.countdown == 0
    before, estimate = lax.cond(
        is_due, lambda: _reestimated(objective, before, state.evidence), lambda: (before, state.evidence)
    )
    # Any estimate beats a point that has none. Until the first, the loss decides.
    cost = jnp.where(is_due, estimate.cost, UNSCORED * (before.loss / (objective.baseline + before.loss)))
    is_settled = is_due & (jnp.abs(cost - state.evidence.cost) < SETTLED)
    after, _ = damped_step.attempt(objective, before, estimate.decays)
    return (
        EvidenceLMState(after, estimate, jnp.where(is_due, PERIOD, state.countdown) - 1),
        Proposal(before.candidate, before.loss, is_settled, cost, is_provisional=~is_due),
    )


def _reestimated(objective: Likelihood, state: LMState, old: Evidence) -> tuple[LMState, Evidence]:
    new = evidence.updated(objective, state.candidate, state.loss, state.curvature, old)
    # New decays move the minimum, so a damping that grew at the old one is stale.
    damping = jnp.minimum(state.damping, 10 * state.loss)
    return state._replace(damping=damping, growth=jnp.full_like(state.growth, 2)), new

"""A genetic algorithm over gate bits, with Levenberg-Marquardt steps inside each generation."""

from functools import partial
from typing import Annotated, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from evojax_nn.core import noise
from evojax_nn.core.loop import finite_or_worst, select
from evojax_nn.core.method import Batchable, Proposal
from evojax_nn.core.objective import Candidate, Loss, meets_tolerance
from evojax_nn.core.settings import Count, NonNegative, Number, Population, Probability
from evojax_nn.methods import chromosome, damped_step, evidence, evidence_step, gates
from evojax_nn.methods.evidence import CAUTION, FIRST_NOISE, Evidence, Likelihood
from evojax_nn.methods.evidence_step import PERIOD, EvidenceLMState
from evojax_nn.methods.gates import Moves
from evojax_nn.methods.levenberg_marquardt import LM
from evojax_nn.methods.population import PopulationMethod, for_each, take, tournament

SEARCHING = Moves(close=0.4, add_node=0.3, add_input=0.1)
SHRINKING = Moves(close=0.8, add_node=0.0, add_input=0.0)
GROWING = Moves(close=0.0, add_node=0.6, add_input=0.1)
# The last generations only refine, so that the best ends at its minimum.
SETTLING_SHARE = 0.2
# A score that moves by less than this many nats a value has settled.
SETTLED_GAIN = 0.002
# Given a tolerance, a penalty of this share of it keeps nodes from saturating, so that pruning can be mended.
PENALTY_SHARE = 0.5
_REFINE_STEPS = Number(1, 10_000, "a whole number from 1 to 10,000", whole=True, static=True)


class Individual(NamedTuple):
    candidate: Candidate
    evidence: Evidence
    damping: Array
    loss: Array
    fits: Array
    is_unchanged: Array  # No gate of it was switched.
    gain: Array  # How far its score moved in the last generation.
    score: Array


class MemeticState(NamedTuple):
    individuals: Individual
    generation: Array


class Memetic(PopulationMethod[MemeticState]):
    """A genetic algorithm that chooses which inputs and hidden nodes to keep, while LM trains the weights.

    A child inherits its parents' weights and decays. It may lose an input or a node, most likely one whose
    weights can hardly be told from zero, or it may regain one, or restart its least useful node. It then
    takes LM steps, and replaces the individual that it competes with unless it is worse. The score is minus
    the log evidence, plus `size_pressure` for each input and node in use. Given a tolerance, the decay is
    slight and fixed, and the smallest network that meets the tolerance wins.

    Attributes:
        population: The number of networks. Raise it for a wider search, at a proportional cost in time.
        refine_steps: The number of LM steps that each child takes. Raise it if LM converges slowly on your
            table, so that a child can recover from a change before it is scored.
        crossover_rate: The probability that a child mixes two parents, node by node. At 0, every child has
            one parent. Raise it to exchange more nodes between the networks.
        mutation_rate: Scales the probability that an input or a node is removed or added. Set it to 0 to keep
            the structure, so that each network is only trained.
        size_pressure: The penalty for each node or input, in nats. Raise it for smaller networks.
        first_noise: The share of the targets' variance that the initial decays assume to be noise. Lower it
            to find fine detail, and raise it for noisy tables.
        pooling: Pulls the inputs' decays towards a common value, as strongly as this many well-determined
            weights would. Raise it if many inputs matter about equally and the rows are few.
        caution: Strengthens the weight decays when the network has many effective parameters for its rows.
            Lower it if a table without noise is underfitted.
        solver: How LM solves for its step. Change "cholesky" to "cg" for networks too large to form J'J.

    Examples:
        >>> import numpy as np, evojax_nn as enn
        >>> x = np.linspace(0, 3, 20)
        >>> run = enn.train(x, np.sin(x), hidden=6, stages=enn.Memetic(steps=10))
    """

    steps: Count = 40
    population: Population = 8
    refine_steps: Annotated[int, _REFINE_STEPS] = 10
    crossover_rate: Probability = 0.1
    mutation_rate: Probability = 1.0
    size_pressure: NonNegative = 3.0
    first_noise: NonNegative = FIRST_NOISE
    pooling: NonNegative = 0.0
    caution: NonNegative = CAUTION
    solver: str = "cholesky"

    searches_structure = True
    uses_lapack = True
    wide_vectors = True

    @property
    def proposes_scores(self) -> bool:
        return True

    def __post_init__(self) -> None:
        super().__post_init__()
        LM(solver=self.solver)  # Checks it.

    def check(self, objective: Loss) -> None:
        super().check(objective)
        self._refiner.check(objective)

    def step_work(self, n_weights: int) -> int:
        return self.population * self.refine_steps * self._refiner.step_work(n_weights)

    def working_elements(self, objective: Batchable) -> int:
        return self.population * self._refiner.working_elements(objective)

    def score(
        self, objective: Likelihood, candidate: Candidate, loss: Array, meets_tolerance: Array
    ) -> Array:
        """Without the evidence: on validation rows, or given a tolerance."""
        relative, size = loss / objective.baseline, candidate.active.sum(dtype=loss.dtype)
        return jnp.where(meets_tolerance, -1 / (1 + size + relative / (2 + 2 * relative)), relative)

    def init(self, objective: Likelihood, start: Candidate, key: Array) -> MemeticState:
        no = jnp.array(False)

        def unscored(candidate: Candidate) -> Individual:
            loss = objective.loss(candidate.weights)
            first = evidence.first(objective, candidate, loss, self.first_noise, self.pooling, self.caution)
            return Individual(candidate, first, 0.1 * loss, loss, no, no, first.cost, first.cost)

        if self.population == 1:  # There is nothing to draw, and so less to compile.
            return MemeticState(jax.tree.map(lambda leaf: leaf[None], unscored(start)), jnp.int32(0))
        is_start = jnp.arange(self.population)[:, None] == 0
        active = jnp.where(is_start, start.active[None], objective.allowed[None])
        weights = self.first_population(objective, start, key)
        return MemeticState(for_each(unscored, Candidate(weights, active), objective.backend), jnp.int32(0))

    def step(self, objective: Likelihood, state: MemeticState, key: Array) -> tuple[MemeticState, Proposal]:
        old, rate = state.individuals, jnp.where(state.generation > 0, self.mutation_rate, 0)
        breeding = jnp.where(state.generation < (1 - SETTLING_SHARE) * self.steps, rate, 0)

        def child(pair: tuple[Individual, Array]) -> Individual:
            parent, own_key = pair[0], noise.as_key(pair[1])
            start = self._mutated(objective, parent, own_key, rate, breeding)
            return self._refined(objective, parent, start)

        parents = self._parents(objective, old, key, breeding > 0)
        children = for_each(child, (parents, noise.bits(key, 1000, (self.population, 2))), objective.backend)
        # The evidence can dip on the way to a minimum, and a child that only went on would be bred again.
        continued = children.is_unchanged & (parents.candidate.weights == old.candidate.weights).all(axis=1)
        survives = (children.score <= old.score) | (continued & jnp.isfinite(children.score) & ~old.fits)
        new = jax.vmap(select)(survives, children, old._replace(gain=jnp.zeros_like(old.gain)))
        best = jax.tree.map(lambda leaf: leaf[jnp.argmin(new.score)], new)
        return MemeticState(new, state.generation + 1), Proposal(best.candidate, best.loss, score=best.score)

    @property
    def _refiner(self) -> LM:
        return LM(decay="evidence", solver=self.solver)

    def _parents(self, objective: Likelihood, old: Individual, key: Array, breeds: Array) -> Individual:
        """For each slot, the better of itself and a rival, perhaps crossed with another winner."""
        if (size := self.population) == 1:
            return old
        entrants = noise.integers(key, 0, (2, 2, size), size).at[0, 0].set(jnp.arange(size, dtype=jnp.int32))
        winners = jnp.where(breeds, tournament(old.score, entrants), jnp.arange(size)[None])
        mothers, fathers = (jax.tree.map(partial(take, indices=rows), old) for rows in winners)
        cross = partial(
            chromosome.cross, key, groups=objective.genes.linkage_groups, rate=self.crossover_rate
        )
        return mothers._replace(candidate=jax.tree.map(cross, mothers.candidate, fathers.candidate))

    def _mutated(
        self, objective: Likelihood, parent: Individual, key: Array, rate: Array, breeding: Array
    ) -> Candidate:
        if objective.tolerance is None:
            # While LM still gains much, it would hide the harm of any move.
            breeding *= parent.gain < self.size_pressure + SETTLED_GAIN * objective.n_values
            moves, price = SEARCHING, rate * self.size_pressure
        else:
            moves, price = select(parent.fits, SHRINKING, GROWING), jnp.zeros_like(rate)
        moves = Moves(*(breeding * chance for chance in moves))
        return gates.mutated(objective, parent.candidate, parent.evidence.saliency, price, moves, key)

    def _refined(self, objective: Likelihood, parent: Individual, start: Candidate) -> Individual:
        def step(_: Array, carry: tuple[EvidenceLMState, Proposal]) -> tuple[EvidenceLMState, Proposal]:
            state, proposal = evidence_step.step(objective, carry[0])
            return state, Proposal(proposal.candidate, proposal.loss)

        # The last step ends on an estimate of the evidence, and with a tolerance it is the only one.
        estimate, countdown = parent.evidence, self.refine_steps % PERIOD or PERIOD
        if objective.tolerance is not None:
            penalty = jnp.where(parent.fits, PENALTY_SHARE, PENALTY_SHARE / 100) * objective.tolerance.min()
            decay = penalty / (jnp.square(start.weights).sum() + start.weights.size)
            estimate = estimate._replace(
                decays=jnp.full_like(estimate.decays, decay), caution=jnp.zeros_like(decay)
            )
            countdown = self.refine_steps
        loss = objective.loss(start.weights)
        is_unchanged = (start.weights == parent.candidate.weights).all()
        damping = jnp.where(is_unchanged, jnp.minimum(parent.damping, loss), loss)
        state = EvidenceLMState(
            damped_step.initial(start, loss, damping, self.solver), estimate, jnp.int32(countdown)
        )
        state, (candidate, loss, *_) = lax.fori_loop(
            0, self.refine_steps + 1, step, (state, Proposal(start, loss))
        )

        fits = meets_tolerance(objective, objective.errors(candidate.weights, loss))
        n_gates = gates.open_gates(objective, candidate.active).sum(dtype=loss.dtype)
        by_evidence = state.evidence.cost + self.size_pressure * n_gates
        score = by_evidence if objective.tolerance is None else self.score(objective, candidate, loss, fits)
        gain = jnp.abs(parent.score - score)
        return Individual(
            candidate,
            state.evidence,
            state.lm.damping,
            loss,
            fits,
            is_unchanged,
            gain,
            finite_or_worst(score),
        )

"""The compiled program that advances a batch of runs, on one device or shared among several."""

from dataclasses import dataclass
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as Spec

from evojax_nn.core import loop, noise
from evojax_nn.core.arrays import AnyArray
from evojax_nn.core.loop import LoopState, Record
from evojax_nn.core.method import Method
from evojax_nn.core.objective import Candidate
from evojax_nn.engine.compiler import compiler_options
from evojax_nn.engine.transfer import Forms, forms_of, prefetch, send, zeros
from evojax_nn.network.objective import NetworkObjective


class Jobs(NamedTuple):
    """What each slot of a batch works on. Every leaf has the slots on its first axis."""

    method: Method
    seed: AnyArray
    position: AnyArray
    table: AnyArray | None  # An index along the first axis of the objective's leaves, if they have one.
    switches: AnyArray | None  # The run's own architecture, inside a padded one.
    start: Candidate | None
    is_random: AnyArray | None  # Which slots draw their start, if only some do.
    is_new: AnyArray
    n_steps: AnyArray


@dataclass(frozen=True)
class Layout:
    """How a batch is run.

    Attributes:
        devices: Those that share the slots. If there are none, the default device has them all.
        lockstep: Whether a device steps its slots together, under `vmap`, which fills an accelerator.
            A CPU is faster taking them in turn: a run stays in its cache, and costs nothing once it ends.
        alone: Whether the program has the host's cores to itself.
        history_length: How many steps a chunk can record.
        any_start: Whether one program serves both random starts and given ones.
    """

    devices: tuple[Any, ...] = ()
    lockstep: bool = False
    alone: bool = True
    history_length: int = 0
    any_start: bool = False

    def placed(self, tree: Any, spec: Spec) -> Any:
        return jax.device_put(tree, NamedSharding(Mesh(self.devices, "runs"), spec) if self.devices else None)


def program(layout: Layout, method: Method, objective: NetworkObjective) -> Any:
    """A function from (objective, jobs, stages) to the stages after a chunk, and its history."""
    compiled = _program(layout, tuple(compiler_options(method, objective, layout.alone).items()))
    if layout.devices or jax.default_backend() == "cpu":
        return compiled

    def with_few_copies(
        objective: NetworkObjective, jobs: Jobs, stages: LoopState
    ) -> tuple[LoopState, Record]:
        stages, records = compiled(send(objective), send(jobs), stages)
        prefetch((stages.step, stages.status, stages.best[:2], records))
        return stages, records

    return with_few_copies


def blank_stages(objective: NetworkObjective, jobs: Jobs) -> LoopState:
    """Zeros in the shape of the slots' stages, for a batch in which no run has begun."""
    leaves, tree = jax.tree.flatten((objective, jobs))
    shapes, tree = _stage_shapes(tree, forms_of(leaves))
    return tree.unflatten(zeros(tuple(((len(jobs.seed), *each.shape), each.dtype) for each in shapes)))


@lru_cache(maxsize=1024)
def _stage_shapes(tree: Any, leaves: Forms) -> tuple[list[Any], Any]:
    def first_stage(objective: NetworkObjective, jobs: Jobs) -> LoopState:
        job = jax.tree.map(lambda leaf: leaf[0], jobs)
        return jax.tree.map(noise.as_data, _begin(_own(objective, job), job))

    return jax.tree.flatten(
        jax.eval_shape(first_stage, *tree.unflatten([jax.ShapeDtypeStruct(*each) for each in leaves]))
    )


@cache
def _program(layout: Layout, options: tuple[tuple[str, Any], ...]) -> Any:
    def advance_batch(objective: NetworkObjective, jobs: Jobs, stages: LoopState) -> tuple[LoopState, Record]:
        advance = partial(_advance_slot, objective, layout.history_length)
        return jax.vmap(advance)((jobs, stages)) if layout.lockstep else lax.map(advance, (jobs, stages))

    if not layout.devices:
        return jax.jit(advance_batch, compiler_options=dict(options))
    specs, mesh = (Spec(), Spec("runs"), Spec("runs")), Mesh(layout.devices, "runs")
    # Each device has its own loop, and never waits for another. The check would refuse such a loop.
    shared = jax.shard_map(advance_batch, mesh=mesh, in_specs=specs, out_specs=Spec("runs"), check_vma=False)
    return jax.jit(shared, compiler_options=dict(options))


def _advance_slot(
    objective: NetworkObjective, history_length: int, slot: tuple[Jobs, LoopState]
) -> tuple[LoopState, Record]:
    job, stage = slot
    objective = _own(objective, job)
    # A method's state may hold random keys, and outside the program they are plain integers.
    stage = jax.tree.map(noise.from_data, stage, _begin.eval_shape(objective, job))
    stage = lax.cond(job.is_new, lambda: _begin(objective, job), lambda: stage)
    stage, records = loop.advance(job.method, objective, stage, job.n_steps, history_length)
    return jax.tree.map(noise.as_data, stage), records


@jax.jit  # So that finding the shapes and building the program trace it only once.
def _begin(objective: NetworkObjective, job: Jobs) -> LoopState:
    return loop.begin(job.method, objective, job.start, job.seed, job.position, job.is_random)


def _own(objective: NetworkObjective, job: Jobs) -> NetworkObjective:
    if job.table is not None:
        objective = jax.tree.map(lambda leaf: jnp.asarray(leaf)[job.table], objective)
    return objective if job.switches is None else objective.within(job.switches)

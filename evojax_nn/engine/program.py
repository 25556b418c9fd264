"""The compiled program that advances a batch of runs, and the bounded store of such programs."""

import threading
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jax.experimental.serialize_executable import deserialize_and_load, serialize
from jax.sharding import Mesh, PartitionSpec

from evojax_nn.core import loop, noise
from evojax_nn.core.arrays import AnyArray
from evojax_nn.core.loop import LoopState, Record
from evojax_nn.core.method import Method
from evojax_nn.core.objective import Candidate
from evojax_nn.engine import cache, transfer
from evojax_nn.engine.compiler import compiled, compiler_options
from evojax_nn.engine.layout import Layout
from evojax_nn.network.objective import NetworkObjective

# A program holds up to a thousand memory maps until it is dropped, and Linux allows a process 65,530.
MAX_PROGRAMS = 40
MAX_KEPT_BYTES = 2**20


class Jobs(NamedTuple):
    """What each slot of a batch works on. Every leaf has the slots on its first axis."""

    method: Method
    seed: AnyArray
    position: AnyArray
    table: AnyArray | None  # An index along the first axis of the tables' leaves, if they are a stack.
    allowed: AnyArray
    start: Candidate | None
    is_random: AnyArray | None  # Which slots draw their start, if only some do.
    is_new: AnyArray
    n_steps: AnyArray


class Program:
    """A function from (tables, jobs, states) to the states after a chunk of steps, and its history."""

    def __init__(self, layout: Layout, shapes: tuple[NetworkObjective, Jobs]) -> None:
        self.layout, self._shapes = layout, shapes
        self._executable: Any = None
        self._kept_states: LoopState | None = None
        self._lock = threading.Lock()
        # Jitted, so that it is traced only once. JAX keeps a trace as long as its function lives.
        self._begin = jax.jit(partial(_begin))

    @property
    def is_compiled(self) -> bool:
        return self._executable is not None

    def __call__(self, tables: NetworkObjective, jobs: Jobs, states: Any) -> tuple[LoopState, Record]:
        self.compile()
        states = self._first_states() if states is None else states
        if self.layout.is_sharded:
            jobs, states = self.layout.placed((jobs, states), "runs")
        elif self.layout.backend.is_accelerator:
            tables, jobs = transfer.send(tables), transfer.send(jobs)
        return self._executable(tables, jobs, states)

    def compile(self) -> None:
        """Compile it, or load it from the cache, unless that is done. Any thread may call this."""
        with self._lock:
            if self._executable is None:
                stored = self._entry and cache.read(self._entry)
                self._executable = self._loaded(*stored) if stored else self._compiled()

    def blank_states(self) -> LoopState:
        """Zeros in the shape of the slots' states, for a batch in which no run has begun."""
        forms, structure = self._state_forms
        return structure.unflatten(transfer.zeros(forms, self.layout.backend))

    def _first_states(self) -> LoopState:
        """Small ones stay on the device, since copying each leaf again is much of a short call's time."""
        states = self._kept_states or self.blank_states()
        if not self._kept_states and sum(leaf.nbytes for leaf in jax.tree.leaves(states)) <= MAX_KEPT_BYTES:
            self._kept_states = states if self.layout.is_sharded else jax.device_put(states)
        return states

    @cached_property
    def _options(self) -> dict[str, Any]:
        return compiler_options(self.layout, self._shapes[1].method, self._shapes[0])

    @cached_property
    def _entry(self) -> Path | None:
        """Its file in the cache. A user's own code is never kept, since a change to it could go unseen."""
        (tables, jobs), layout = self._shapes, self.layout
        if tables.has_user_code or jobs.method.has_user_code or layout.is_sharded:
            return None
        description = repr([layout, self._options, *_forms_and_structure(self._shapes)])
        return cache.entry_for(description, layout.devices[0])

    def _loaded(self, serialised: bytes, results: tuple[LoopState, Record]) -> Any:
        """`results` are the shapes of what it returns, which would otherwise take a trace to find."""
        devices = self.layout.devices
        # jax 0.10 loads LAPACK when it first lowers a call to it. A program that runs sooner crashes.
        if self._shapes[1].method.uses_lapack:
            jax.jit(lax.linalg.cholesky).lower(jax.ShapeDtypeStruct((2, 2), jnp.float32))
        self._state_forms = _forms_and_structure(results[0])
        given, returned = map(jax.tree.structure, (((*self._shapes, results[0]), {}), results))
        return deserialize_and_load(serialised, given, returned, devices[0].client, devices)

    @property
    def _argument_shapes(self) -> tuple[NetworkObjective, Jobs, LoopState]:
        forms, structure = self._state_forms
        return *self._shapes, structure.unflatten([jax.ShapeDtypeStruct(*form) for form in forms])

    def _compiled(self) -> Any:
        tables, jobs, states = self._argument_shapes
        arguments = self.layout.placed_shapes(tables), *self.layout.placed_shapes((jobs, states), "runs")
        executable = compiled(jax.jit(self._function()).lower(*arguments), self._options)
        if self._entry:
            shapes = jax.tree.map(
                lambda leaf: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype), executable.out_info
            )
            cache.write(self._entry, (serialize(executable)[0], shapes))
        return executable

    @cached_property
    def _state_forms(self) -> tuple[transfer.Forms, Any]:
        def first_state(tables: NetworkObjective, jobs: Jobs) -> LoopState:
            job = jax.tree.map(lambda leaf: leaf[0], jobs)
            return jax.tree.map(noise.as_data, self._begin(_own(tables, job), job))

        leaves, structure = jax.tree.flatten(jax.eval_shape(first_state, *self._shapes))
        n_slots = self._shapes[1].seed.shape[0]
        return tuple(((n_slots, *leaf.shape), leaf.dtype) for leaf in leaves), structure

    def _function(self) -> Any:
        layout, begin = self.layout, self._begin

        def advance_slot(tables: NetworkObjective, slot: tuple[Jobs, LoopState]) -> tuple[LoopState, Record]:
            job, state = slot
            objective = _own(tables, job)
            # A method's state may hold random keys, and outside the program they are plain integers.
            state = jax.tree.map(noise.from_data, state, begin.eval_shape(objective, job))
            state = lax.cond(job.is_new, lambda: begin(objective, job), lambda: state)
            state, records = loop.advance(job.method, objective, state, job.n_steps, layout.history_length)
            return jax.tree.map(noise.as_data, state), records

        def advance_batch(tables: NetworkObjective, jobs: Jobs, states: LoopState) -> Any:
            advance = partial(advance_slot, tables)
            return jax.vmap(advance)((jobs, states)) if layout.lockstep else lax.map(advance, (jobs, states))

        if not layout.is_sharded:
            return advance_batch
        whole, split, mesh = PartitionSpec(), PartitionSpec("runs"), Mesh(layout.devices, "runs")
        # Each device has its own loop, and never waits for another. The check would refuse such a loop.
        return jax.shard_map(
            advance_batch, mesh=mesh, in_specs=(whole, split, split), out_specs=split, check_vma=False
        )


def program_for(layout: Layout, tables: NetworkObjective, jobs: Jobs) -> Program:
    """The program for arguments of these shapes. It compiles when it is first called."""
    return _program(layout, *_forms_and_structure((tables, jobs)))


@lru_cache(maxsize=MAX_PROGRAMS)
def _program(layout: Layout, forms: transfer.Forms, structure: Any) -> Program:
    return Program(layout, structure.unflatten([jax.ShapeDtypeStruct(*form) for form in forms]))


def _forms_and_structure(tree: Any) -> tuple[transfer.Forms, Any]:
    leaves, structure = jax.tree.flatten(tree)
    return transfer.forms_of(leaves), structure


def _begin(objective: NetworkObjective, job: Jobs) -> LoopState:
    return loop.begin(job.method, objective, job.start, job.seed, job.position, job.is_random)


def _own(tables: NetworkObjective, job: Jobs) -> NetworkObjective:
    if job.table is not None:
        tables = jax.tree.map(lambda leaf: jnp.asarray(leaf)[job.table], tables)
    return replace(tables, allowed=job.allowed)

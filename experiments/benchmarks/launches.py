"""What the engine's programs launch on an H100. XLA compiles for that card on a machine that has none."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import jax
from jax.experimental import topologies

import evojax_nn as enn
from benchmarks.tasks import SHAPES, XOR, Scope, generated
from benchmarks.timing import Row, in_new_process, installed
from evojax_nn.core.backend import BACKENDS, GPU
from evojax_nn.engine import cache
from evojax_nn.engine.program import Program

# The instructions of XLA that cost a launch, and the column that counts each.
_COLUMNS = {
    **dict.fromkeys(["fusion", "sort"], "kernels"),
    "copy": "copies",
    "custom-call": "library calls",
    **dict.fromkeys(["while", "conditional"], "loops and branches"),
}
_SOLVERS = re.compile("solver|triangular|trsm", re.IGNORECASE)


def h100_launches(scope: Scope) -> Iterator[Row]:
    """What one step launches on an H100, and the program's temporary memory. These are counts, not timings.

    A branch counts as its dearest side, and an inner loop as one pass. Solver calls, which are among the
    library calls, cannot be part of a CUDA graph.
    """
    if installed("jax_plugins") and _plugins():
        yield from in_new_process(_counted, scope)


def step_launches(program_text: str) -> Counter[str]:
    """The launches in one pass of the loop over steps, from the text of a compiled program."""
    bodies = dict(re.findall(r"^(?:ENTRY )?%(\S+) \(.*?\{\n(.*?)^\}", program_text, re.DOTALL | re.MULTILINE))

    def called_by(line: str) -> list[Counter[str]]:
        names = re.findall(r"%([\w.\-]+)", line)
        return [sum(map(launches, bodies[name].splitlines()), Counter()) for name in names if name in bodies]

    def launches(line: str) -> Counter[str]:
        found = re.search(rf" ({'|'.join(_COLUMNS)}|call)\(", line)
        if not found:
            return Counter()
        own = Counter([_COLUMNS[found[1]], "launches"] if found[1] in _COLUMNS else [])
        if target := re.search(r'custom_call_target="(.*?)"', line):
            own["solver calls"] += bool(_SOLVERS.search(target[1]))
        if found[1] == "conditional":
            return own + max(called_by(line), key=lambda side: side["launches"])
        return sum(called_by(line), own) if found[1] in ("while", "call") else own

    (loop,) = re.findall(r'^.* while\(.*op_name="[^"]*\bsteps\)*/while".*$', program_text, re.MULTILINE)
    return sum(called_by(loop), Counter())


def _calls(scope: Scope) -> Iterator[tuple[str, Callable[[], object]]]:
    for shape in (shape for shape in ("small", "medium") if shape in scope.shapes):
        n_inputs, hidden, n_rows, population = SHAPES[shape]
        searches = [method(population=population, steps=1) for method in (enn.RGA, enn.BGA, enn.SA)]
        others = [method(steps=1) for method in (enn.ES, enn.SD, enn.SDM, enn.Optax, enn.CG, enn.LM)]
        for method in [*searches, *others, enn.Memetic(steps=1)][: scope.count(10)]:
            table = generated(n_rows, n_inputs)
            yield f"train, {shape}", partial(enn.train, *table, hidden=hidden, stages=method, progress=False)
    stages = [enn.RGA(population=64, steps=1), enn.CG(steps=1), enn.LM(steps=1)]
    seeds = range(scope.count(1024))
    yield "sweep, XOR", partial(enn.sweep, *XOR, hidden=4, seeds=seeds, stages=stages, progress=False)
    if not scope.quick:
        yield "fit, 100 rows", partial(enn.fit, *generated(100, 3), effort="quick", progress=False)


def _counted(scope: Scope) -> list[Row]:
    """Each call runs on the CPU, arranged as for a GPU. Whatever it compiles is compiled for the card too."""
    jax.config.update("jax_platforms", "cpu")
    os.environ[cache.VARIABLE], BACKENDS["cpu"] = "off", GPU
    card = jax.sharding.NamedSharding(jax.sharding.Mesh([_h100()], "card"), jax.sharding.PartitionSpec())
    rows, for_cpu = [], Program._compiled

    def for_both(call: str, program: Program) -> Any:
        tables, jobs, states = program._argument_shapes
        shapes = jax.tree.map(
            lambda leaf: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype, sharding=card), (tables, jobs, states)
        )
        executable = jax.jit(program._function()).lower(*shapes).compile(dict(GPU.compiler_options))
        counts = step_launches(executable.as_text())
        row = {"call": call, "method": jobs.method.name, "runs": len(jobs.seed)}
        row |= {name: counts[name] for name in ("launches", *_COLUMNS.values(), "solver calls")}
        rows.append(row | {"temporary MB": executable.memory_analysis().temp_size_in_bytes / 1e6})
        return for_cpu(program)

    for name, call in _calls(scope):
        with patch.object(Program, "_compiled", autospec=True, side_effect=partial(for_both, name)):
            call()
    return rows


def _plugins() -> list[Path]:
    import jax_plugins

    return [file for path in jax_plugins.__path__ for file in Path(path).glob("xla_cuda*/xla_cuda_plugin.so")]


def _h100() -> Any:
    """The CUDA plugin holds XLA's description of each card as a C string."""
    plugin = _plugins()[0].read_bytes()
    before, name, after = plugin.partition(b'device_description_str: "NVIDIA H100 80GB HBM3"')
    text = (before.rpartition(b"\0")[2] + name + after.partition(b"\0")[0]).decode()
    return topologies.get_topology_desc("h100", "cuda", target_config=text, topology="1x1x1").devices[0]

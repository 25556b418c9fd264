"""Tables, and a plain float64 network that shares no code with the package."""

import os
from functools import cache
from itertools import pairwise
from pathlib import Path

import jax
import numpy as np

import evojax_nn
from evojax_nn.core.backend import Backend
from evojax_nn.data.dataset import Dataset
from evojax_nn.data.table import as_table, as_targets
from evojax_nn.engine.compiler import compiler_options
from evojax_nn.engine.layout import Layout
from evojax_nn.network.architecture import Architecture
from evojax_nn.problem.build import build_problem
from evojax_nn.problem.options import Options

TESTS = Path(__file__).parent
FILES = TESTS / "files"
XOR = np.array([[0, 0], [0, 1], [1, 0], [1, 1.0]]), np.array([0, 1, 1, 0.0])
FUNCTIONS = {"tanh": np.tanh, "logistic": lambda x: (1 + np.tanh(x / 2)) / 2, "linear": lambda x: x}


def child_environment(**variables):
    """For a new process that imports these helpers, and the same package as the tests do."""
    folders = TESTS, Path(evojax_nn.__file__).parents[1]
    return os.environ | {"PYTHONPATH": os.pathsep.join(map(str, folders))} | variables


def curve(seed=0, rows=60, noise=0.0):
    """Most tests use this shape with 4 nodes, so that they share compiled programs."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (rows, 3))
    return X, np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + noise * rng.normal(size=rows)


def r2(predictions, y):
    return 1 - np.mean(((predictions - y) / np.std(y, axis=0)) ** 2, axis=0)


def reference(architecture, weights, X):
    values, position = X, 0
    for index, (inputs, nodes) in enumerate(pairwise(architecture.sizes), start=2):
        layer = weights[position : position + nodes * (inputs + 1)].reshape(nodes, inputs + 1)
        position += layer.size
        name = architecture.output if index == len(architecture.sizes) else architecture.activation
        values = FUNCTIONS[name](values @ layer[:, :-1].T + layer[:, -1])
    return values


@cache
def _jit(function, options, static):
    return jax.jit(function, static_argnames=static, compiler_options=dict(options))


def compiled(function, method, objective, *static):
    """`function` under the compiler options that the package would use."""
    # An accelerator cannot compile under a CPU's options, whichever way the work is arranged.
    backend = device if (device := Backend.current()).is_accelerator else objective.backend
    return _jit(
        function, tuple(compiler_options(Layout.of(backend, 1, False), method, objective).items()), static
    )


def problem_of(X, y, hidden=(4,), activation="tanh", output="linear", sample_weight=None, **given):
    data = Dataset.checked(as_table(X, "X"), as_targets(y, None), sample_weight)
    defaults = {"dtype": "float32", "scale": True, "loss": None, "tolerance": None, "init": "nguyen-widrow"}
    architecture = Architecture((data.inputs.n_columns, *hidden, data.targets.n_columns), activation, output)
    return build_problem(data, None, architecture, Options.checked(**defaults | given))

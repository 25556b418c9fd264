"""A node that fixes the last pattern and spares the others.

The node is added to the last network that met the tolerance on all patterns but the new one, x. For each
output, let a be the sum before its activation g, d the target, and S the squared error that the tolerance
still allows.

1. The node gives s(logit 0.9 + w · (p - x)) on a pattern p, where s is the logistic. A tanh node can do the
   same.
2. Its output weight is v = (g⁻¹(d) - a) / 0.9, which makes the new pattern exact. A logistic output cannot
   reach 0 or 1, so d is first moved inward, by at most 0.25 and at a cost of at most S / 4.
3. The old patterns share S / 2. That caps the node's output on each at some b, which gives the linear
   constraint w · (x - p) >= logit 0.9 - logit b.
4. The linear program finds the w with the least absolute sum, and the quadratic program finds the shortest w.

Any such w meets the tolerance with no training. One exists whenever x lies outside the convex hull of the old
patterns, which their order ensures. If rounding defeats the program, the constraints are relaxed and the
output weights are refitted, so that no output is worse than before.
"""

from collections.abc import Callable

import numpy as np
from scipy.optimize import least_squares, linprog, nnls
from scipy.special import expit, logit

from evojax_nn.growth.nodes import nodes_and_sums, with_node
from evojax_nn.growth.patterns import Patterns
from evojax_nn.network.network import Network

# The node's logistic output on the last pattern.
PEAK = 0.9


def linear_program(normals: np.ndarray, bounds: np.ndarray) -> np.ndarray | None:
    """The w of least absolute sum with normals @ w >= bounds, if there is one."""
    found = linprog(np.ones(2 * normals.shape[1]), np.hstack([-normals, normals]), -bounds)
    return np.subtract(*found.x.reshape(2, -1)) if found.success else None


def quadratic_program(normals: np.ndarray, bounds: np.ndarray) -> np.ndarray | None:
    """The shortest such w, by least distance programming (Lawson and Hanson, chapter 23)."""
    matrix, goal = np.vstack([normals.T, bounds]), np.eye(normals.shape[1] + 1)[-1]
    residual = matrix @ nnls(matrix, goal, maxiter=30 * max(matrix.shape))[0] - goal
    return -residual[:-1] / residual[-1] if residual[-1] < -1e-14 else None


Program = Callable[[np.ndarray, np.ndarray], np.ndarray | None]
PROGRAMS: dict[str, Program] = {"lp": linear_program, "qp": quadratic_program}


def add_node(net: Network, patterns: Patterns, program: Program) -> Network:
    """`net` meets the tolerance on all patterns but the last.

    If the program is feasible, the result meets it on all. Otherwise it is no worse than `net`.
    """
    outgoing, caps = _outgoing_and_caps(net, patterns)
    binding = caps < 1
    normals = (patterns.inputs[:, -1:] - patterns.inputs[:, :-1]).T[binding]
    bounds = logit(PEAK) - logit(caps[binding])
    slopes = program(normals, bounds) if binding.any() else np.zeros(len(patterns.inputs))
    if (
        slopes is not None
        and patterns.misfit(grown := _with_logistic_node(net, patterns, slopes, outgoing)) <= 1
    ):
        return grown

    def violations(w: np.ndarray) -> np.ndarray:
        return np.concatenate([np.maximum(bounds - normals @ w, 0), 0.01 * w])

    return _refitted(net, patterns, least_squares(violations, np.zeros(len(patterns.inputs))).x)


def _outgoing_and_caps(net: Network, patterns: Patterns) -> tuple[np.ndarray, np.ndarray]:
    """The node's output weights, and the most that it may give on each old pattern."""
    sums, weights = nodes_and_sums(net, patterns.inputs)[1], patterns.weights
    squares = np.square(net.values(patterns.inputs)[-1] - patterns.targets)[:, :-1]
    budget = patterns.tolerance * weights.sum() - squares @ weights[:-1]
    goal = patterns.targets[:, -1]
    if (
        net.architecture.output == "logistic"
    ):  # It cannot reach 0 or 1, so it spends up to a quarter of the budget.
        margin = np.minimum(0.25, np.sqrt(budget / (4 * weights[-1])))
        goal = goal.clip(margin, 1 - margin)
    outgoing = (_before_output(net, goal) - sums[:, -1]) / PEAK

    # The old patterns share half of it.
    reach = np.sqrt(squares + budget[:, None] / (2 * (weights[:-1].sum() or 1)))
    room = _before_output(net, patterns.targets[:, :-1] + np.sign(outgoing)[:, None] * reach) - sums[:, :-1]
    caps = np.divide(room, outgoing[:, None], out=np.full_like(room, np.inf), where=outgoing[:, None] != 0)
    return outgoing, caps.min(axis=0).clip(min=1e-300)


def _before_output(net: Network, outputs: np.ndarray) -> np.ndarray:
    return logit(outputs.clip(0, 1)) if net.architecture.output == "logistic" else outputs


def _with_logistic_node(
    net: Network, patterns: Patterns, slopes: np.ndarray, outgoing: np.ndarray, shift: np.ndarray | float = 0
) -> Network:
    incoming = np.append(slopes, logit(PEAK) - slopes @ patterns.inputs[:, -1])
    if net.architecture.activation == "logistic":
        return with_node(net, incoming, outgoing, shift)
    return with_node(
        net, incoming / 2, outgoing / 2, shift + outgoing / 2
    )  # logistic(u) = (1 + tanh(u / 2)) / 2


def _refitted(net: Network, patterns: Patterns, slopes: np.ndarray) -> Network:
    """Fit the node's output weights and the biases, then backtrack on the true error, down to a step of 0."""
    node = expit(logit(PEAK) + slopes @ (patterns.inputs - patterns.inputs[:, -1:]))
    root, residuals = np.sqrt(patterns.weights), patterns.targets - net.values(patterns.inputs)[-1]
    outgoing, shift = np.linalg.lstsq(np.column_stack([node * root, root]), (residuals * root).T, rcond=1e-6)[
        0
    ]
    steps = (
        0,
        *2.0 ** np.arange(2, -8, -1),
    )  # From 4, because a logistic output's slope is at most a quarter.
    trials = [_with_logistic_node(net, patterns, slopes, step * outgoing, step * shift) for step in steps]
    errors = np.array([patterns.running_errors(trial)[:, -1] for trial in trials])
    return trials[np.where((errors <= errors[0]).all(axis=1), errors.sum(axis=1), np.inf).argmin()]

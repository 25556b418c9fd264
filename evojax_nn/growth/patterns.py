"""The scaled table in the order in which it is learned."""

from dataclasses import dataclass, replace

import numpy as np

from evojax_nn.network.network import Network
from evojax_nn.problem.problem import Problem


@dataclass(frozen=True)
class Patterns:
    """Patterns lie on the last axis. `tolerance` and `floor` are scaled mean squared errors, one an output.

    Rows with equal inputs are one pattern, with their mean target. Their scatter about it is the `floor`,
    which no network removes, and which is already taken out of `tolerance`.
    """

    inputs: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    tolerance: np.ndarray
    floor: np.ndarray

    @classmethod
    def of(cls, problem: Problem) -> "Patterns":
        data, schema = problem.data, problem.schema
        distinct, which = np.unique(data.inputs.values, axis=0, return_inverse=True)
        which, targets = which.reshape(-1), schema.target_scaling.apply(data.targets.values)
        weights = np.bincount(which, data.weights)
        means = np.array([np.bincount(which, data.weights * column) for column in targets]) / weights
        floor = np.square(targets - means[:, which]) @ data.weights
        rounding = np.asarray(problem.rounding_error()) / problem.error_scale
        spare = np.asarray(problem.tolerance) / problem.error_scale - floor
        if (spare < -rounding).any():
            lowest = ", ".join(f"{each:.6g}" for each in floor * problem.error_scale)
            raise ValueError(
                "No network can meet this tolerance: rows with equal inputs have different targets, "
                f"which keeps the mean squared error at {lowest} or more."
            )
        inputs = schema.input_scaling.apply(distinct)
        # By rising distance from the centre, each pattern lies outside the hull of those before it.
        order = np.argsort(np.square(inputs - (inputs @ weights)[:, None]).sum(axis=0), kind="stable")
        return cls(inputs[:, order], means[:, order], weights[order], np.maximum(spare, rounding), floor)

    def __len__(self) -> int:
        return len(self.weights)

    def first(self, count: int) -> "Patterns":
        return replace(
            self, inputs=self.inputs[:, :count], targets=self.targets[:, :count], weights=self.weights[:count]
        )

    def running_errors(self, net: Network) -> np.ndarray:
        """Each output's mean squared error over the first pattern, the first two, and so on."""
        return (
            np.cumsum(np.square(net.values(self.inputs)[-1] - self.targets) * self.weights, axis=1)
            / self.weights.cumsum()
        )

    def running_misfit(self, net: Network) -> np.ndarray:
        """The same for the worst output, as a multiple of its tolerance."""
        return (self.running_errors(net) / self.tolerance[:, None]).max(axis=0)

    def misfit(self, net: Network) -> float:
        """At most 1 if `net` meets the tolerance."""
        return float(self.running_misfit(net)[-1])

"""Inputs that are always zero and feed no node, so that tables of different widths share a program."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from evojax_nn.core.objective import Candidate
from evojax_nn.engine.results import Results
from evojax_nn.engine.spec import RunSpec


def with_padded_inputs(specs: Sequence[RunSpec]) -> tuple[list[RunSpec], list[np.ndarray | None]]:
    """The wider specs and, for each that has changed, which of its weights are its own."""
    tables: dict[int, Any] = {}  # Specs that share a table must go on sharing it.

    def widened(spec: RunSpec) -> tuple[RunSpec, np.ndarray | None]:
        rows, (n_inputs, *later) = spec.objective.rows, spec.objective.architecture.sizes
        if spec.padded_inputs is None or spec.padded_inputs <= n_inputs:
            return spec, None
        architecture = replace(spec.objective.architecture, sizes=(spec.padded_inputs, *later))
        is_own = np.ones(architecture.n_weights, bool)
        architecture.split(is_own)[0][:, n_inputs:-1] = False

        def spread(values: np.ndarray) -> np.ndarray:
            wider = np.zeros((*values.shape[:-1], len(is_own)), values.dtype)
            wider[..., is_own] = values
            return wider

        if id(rows.inputs) not in tables:
            tables[id(rows.inputs)] = np.pad(rows.inputs, [(0, spec.padded_inputs - n_inputs), (0, 0)])
        objective = replace(
            spec.objective,
            architecture=architecture,
            rows=rows._replace(inputs=tables[id(rows.inputs)]),
            allowed=spread(spec.objective.allowed),
        )
        return replace(
            spec, objective=objective, start=spec.start and Candidate(*map(spread, spec.start))
        ), is_own

    pairs = list(map(widened, specs))
    return [spec for spec, _ in pairs], [is_own for _, is_own in pairs]


def without_padding(results: Results, is_own: np.ndarray | None) -> Results:
    if is_own is None:
        return results
    return replace(results, weights=results.weights[:, is_own], active=results.active[:, is_own])

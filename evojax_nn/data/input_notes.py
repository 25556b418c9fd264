"""Notes on inputs that are probably not what the user meant: copies of a target, and codes of categories."""

from collections.abc import Iterator

import numpy as np

from evojax_nn.data.dataset import Dataset
from evojax_nn.data.table import Table

MIN_ROWS = 10  # In fewer rows, an input may match a target by chance.
MAX_UNEXPLAINED = 1e-5  # The share of a copy's variance that rounding to three digits may leave.
MIN_CODES, MAX_CODES = 5, 50  # A smooth curve can zigzag through four levels.
MIN_ROWS_PER_CODE = 3  # Fewer give no estimate of the noise.
MIN_ROUGHNESS = 2  # The mean squared second difference over the variance. Means in random order have 6.
MIN_STEP = 4  # In standard errors. Noise seldom takes such a step, and hardly ever three that zigzag.


def input_notes(data: Dataset) -> Iterator[str]:
    """Yield a note for each input that copies a target, or whose numbers seem to stand for categories."""
    if len(data) < MIN_ROWS:
        return
    inputs, targets = data.inputs, _standardised(data.targets.values)
    for column, target in _copies(data, targets):
        names = data.targets.coding.names
        label = repr(names[target]) if names else f"y{target}" if len(data.targets.coding.levels) > 1 else "y"
        yield (
            f"The input {inputs.coding.name(column)!r} is a copy of the target {label}, perhaps in other "
            "units. Leave it out, unless it will be known when you predict."
        )
    for column in _whole_number_columns(inputs):
        codes, ids, counts = np.unique(inputs.values[:, column], return_inverse=True, return_counts=True)
        is_dense = len(codes) >= max(MIN_CODES, np.ptp(codes) / 2)
        if is_dense and len(data) >= MIN_ROWS_PER_CODE * len(codes) and _jump_about(targets, ids, counts):
            yield (
                f"The input {inputs.coding.name(inputs.coding.sources[column])!r} holds whole numbers from "
                f"{codes[0]:.0f} to {codes[-1]:.0f}, and the target jumps up and down from one to the next. "
                "They were fitted as amounts. If they stand for categories, mark the column as categorical."
            )


def _standardised(values: np.ndarray) -> np.ndarray:
    """Centred columns of length 1. A constant column becomes zero."""
    centred = values - values[0]
    centred /= np.where(centred.any(0), np.abs(centred).max(0), 1)  # So that no square overflows.
    centred -= centred.mean(0)
    centred /= np.where(centred.any(0), np.linalg.norm(centred, axis=0), 1)
    return centred


def _copies(data: Dataset, targets: np.ndarray) -> Iterator[tuple[int, int]]:
    """The user's input and target columns that match. Categories match if every indicator does."""
    matches = 1 - (_standardised(data.inputs.values).T @ targets) ** 2 < MAX_UNEXPLAINED
    sources, target_sources = data.inputs.coding.sources, data.targets.coding.sources
    for column in np.unique(sources[matches.any(1)]):
        is_matched = matches[sources == column].any(0)
        for target in np.setdiff1d(target_sources, target_sources[~is_matched]):
            yield column, target


def _whole_number_columns(inputs: Table) -> np.ndarray:
    values = inputs.values
    spans = np.ptp(values, axis=0)
    narrow = np.flatnonzero((spans >= MIN_CODES - 1) & (spans < MAX_CODES))
    return narrow[(values[:, narrow] == np.rint(values[:, narrow])).all(0)]


def _jump_about(targets: np.ndarray, ids: np.ndarray, counts: np.ndarray) -> bool:
    """Whether some target's means by code are rough, and turn at least twice by more than noise."""
    for target in targets.T:
        means = np.bincount(ids, target) / counts
        noise = np.square(target - means[ids]).sum() / (len(ids) - len(counts))
        steps = np.diff(means)
        is_clear = steps**2 > MIN_STEP**2 * noise * (1 / counts[1:] + 1 / counts[:-1]) + 1e-12 * means.var()
        n_turns = np.count_nonzero(np.diff(np.sign(steps[is_clear])))
        if n_turns >= 2 and np.mean(np.diff(steps) ** 2) > MIN_ROUGHNESS * means.var():
            return True
    return False

"""What to expect of a model of numeric targets on new rows: its errors, and its intervals."""

from dataclasses import dataclass

import numpy as np

from evojax_nn.fitting.calibration import Calibrator
from evojax_nn.fitting.cross_validation import CrossValidation, ScoredModel
from evojax_nn.model import Model
from evojax_nn.network.network import mean_outputs

# The held-out RMSE is the one to state, unless another estimate is at least this many times as large.
NOTABLE = 1.25


@dataclass(frozen=True)
class Expectation:
    """Each array has a value for each output. `Fit` describes the errors.

    Attributes:
        at_levels: If `errors` are those between the levels of a grid, the RMSE at the levels themselves.
    """

    model: Model
    errors: np.ndarray
    largest_errors: np.ndarray | None = None
    relative_errors: np.ndarray | None = None
    at_levels: np.ndarray | None = None


def expectation(
    scored: ScoredModel, validation: CrossValidation, calibrator: Calibrator, is_shrunk: bool
) -> Expectation:
    """`is_shrunk` says that the model was made as small as a limit on its error allows."""
    schema, weights, targets = validation.problem.schema, validation.weights, validation.targets
    residuals = np.sqrt(scored.factor * validation.doubt(scored.predictions)) * (scored.predictions - targets)
    misfits = validation.predict(scored.networks, validation.inputs) - targets
    share = (weights @ np.square(misfits)) / (weights @ np.square(residuals) + 1e-300)
    # No model is better on new rows than on its own. One that was shrunk is unlike its counterparts on the
    # folds, and if its own misfit is most of its error, that shows where the error lies.
    n_rows = validation.clusters.count
    optimism = (n_rows + scored.n_weights) / max(n_rows - scored.n_weights, 1)  # By Akaike's final error.
    inflation = np.minimum(1 / share.clip(1e-9, 1), optimism)
    residuals = np.where(share > (0.5 if is_shrunk else 1), misfits * np.sqrt(inflation), residuals)
    # A few wild held-out rows can hide from those mean squares that the model is worse on a typical row.
    is_worse = np.median(np.abs(misfits), axis=0) > np.median(np.abs(residuals), axis=0)
    residuals = np.where(is_worse & (np.abs(misfits) > np.abs(residuals)), misfits, residuals)
    gap_ratios = _if_notable(np.sqrt(1 + scored.gap / (weights @ np.square(residuals) + 1e-30)))
    calibration = calibrator(scored.networks, residuals, gap_ratios.max())

    scaling = schema.target_scaling
    actual, held_out, own = (scaling.undo((targets + each).T) for each in (0, residuals, misfits))
    at_levels = np.sqrt(weights @ np.square(held_out - actual))
    # The largest errors lie in the corners, which a table of few rows may have missed. The intervals know.
    points = calibrator.points.T
    sizes = np.where(scaling.logged, scaling.undo(mean_outputs(scored.networks, points)), 1)
    stds = sizes * calibration.std * calibration.factors(scored.networks, points)
    everywhere = np.sqrt(np.square(stds).mean(axis=0))
    ratios = np.maximum(gap_ratios, _if_notable(everywhere / (at_levels + 1e-300)))

    shares = np.divide(held_out, actual, out=np.full_like(actual, np.nan), where=scaling.logged)
    return Expectation(
        model=Model(scored.networks, schema, calibration),
        errors=at_levels * ratios,
        largest_errors=np.abs(np.array([held_out, own]) - actual).max(axis=(0, 1)),
        relative_errors=np.sqrt(weights @ np.square(shares - 1)) * gap_ratios if scaling.floors else None,
        at_levels=at_levels if gap_ratios.max() > 1 else None,
    )


def _if_notable(ratios: np.ndarray) -> np.ndarray:
    return np.where(ratios >= NOTABLE, ratios, 1)

"""The validation's verdict as a `Fit`: calibrated models, expected errors, and the inputs that matter."""

import numpy as np

from evojax_nn.core.status import Status
from evojax_nn.fitting.cross_validation import CrossValidation, ScoredModel
from evojax_nn.fitting.ensemble import assemble
from evojax_nn.fitting.result import Fit, Front, FrontRow, HeldOut
from evojax_nn.fitting.selection import choose
from evojax_nn.model import Model
from evojax_nn.model.intervals import Calibration, features_of

# More rows than these would change neither the intervals nor the importance by much.
CALIBRATION_ROWS, IMPORTANCE_ROWS = 20_000, 2000


def summarise(validation: CrossValidation, is_finished: bool) -> Fit:
    schema, (chosen, front) = validation.problem.schema, choose(validation)
    rows = {entry: _row(validation, entry) for entry in front}
    best, together = rows[chosen], assemble(validation, chosen)
    ensemble = best if together is chosen else _row(validation, together)
    if validation.problem.tolerance is None:
        status = Status.COMPLETE
    else:
        status = Status.TOLERANCE if validation.meets_tolerance(chosen.networks[0]) else Status.MAX_HIDDEN
    is_flat = schema.classes is None and schema.target_coding.is_vector
    return Fit(
        model=best.model,
        ensemble=ensemble.model,
        front=Front(rows.values()),
        errors=best.errors,
        ensemble_errors=ensemble.errors,
        importance=_importance(best.model, validation),
        held_out=HeldOut(validation.held.rows, chosen.predictions[:, 0] if is_flat else chosen.predictions),
        status=status if is_finished else Status.TIME_LIMIT,
        held_out_targets=validation.held.targets.values,
    )


def _row(validation: CrossValidation, entry: ScoredModel) -> FrontRow:
    schema, held = validation.problem.schema, validation.held
    if schema.classes is not None:
        return FrontRow(Model(entry.networks, schema), validation.errors(entry))
    rows = _sample(len(held), CALIBRATION_ROWS)
    features = features_of(entry.networks[0].values(schema.input_scaling.apply(held.inputs.values[rows])))
    gram = features @ features.T * (len(validation.problem.data) / len(rows))
    residuals = np.sqrt(entry.discount) * (entry.predictions[rows] - held.targets.values[rows])
    calibration = Calibration.of(gram, features, residuals, held.weights[rows])
    return FrontRow(Model(entry.networks, schema, calibration), np.sqrt(validation.errors(entry)))


def _importance(model: Model, validation: CrossValidation) -> dict[str, float]:
    data, coding = validation.problem.data, model.schema.input_coding
    sample = _sample(len(data), IMPORTANCE_ROWS)
    rows, changes = data.inputs.values[sample], np.zeros(len(coding.levels))
    unshuffled, other = model.predict_rows(rows), np.roll(rows, 1, axis=0)
    for column in model.inputs_used:
        change = model.predict_rows(np.where(coding.sources == column, other, rows)) - unshuffled
        changes[column] = data.weights[sample] @ (np.square(change) / validation.problem.error_scale).sum(
            axis=1
        )
    shares = changes / (changes.sum() or 1)
    return {coding.name(column): float(shares[column]) for column in np.argsort(-shares, kind="stable")}


def _sample(n_rows: int, most: int) -> np.ndarray:
    return np.random.default_rng(0).permutation(n_rows)[:most]

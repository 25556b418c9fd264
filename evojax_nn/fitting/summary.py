"""The chosen networks as a `Fit`: calibrated models, expected errors, and the inputs that matter."""

from collections.abc import Iterator

import numpy as np

from evojax_nn.core.status import Status
from evojax_nn.data.coding import listed
from evojax_nn.data.dataset import Dataset
from evojax_nn.fitting.calibration import Calibrator
from evojax_nn.fitting.cross_validation import FEW_CLUSTERS, CrossValidation, ScoredModel
from evojax_nn.fitting.expectation import NOTABLE, Expectation, expectation
from evojax_nn.fitting.gradients import gradient_notes
from evojax_nn.fitting.preparation import Prepared
from evojax_nn.fitting.recipes import Limits
from evojax_nn.fitting.result import Fit, Front, FrontRow, HeldOut
from evojax_nn.model import Model

IMPORTANCE_ROWS = 2000


def summarise(
    validation: CrossValidation,
    prepared: Prepared,
    chosen: ScoredModel,
    ensemble: ScoredModel,
    front: list[ScoredModel],
    limits: Limits,
    status: Status,
    notes: list[str],
) -> Fit:
    problem, schema, probes = validation.problem, validation.problem.schema, validation.probes
    calibrator = prepared.kernel and Calibrator(validation, prepared.kernel)

    def expected_of(scored: ScoredModel) -> Expectation:
        if calibrator:
            return expectation(scored, validation, calibrator, limits.bound_the_error)
        return Expectation(
            Model(scored.networks, schema), scored.factor * validation.errors(scored.predictions)
        )

    expected = {scored: expected_of(scored) for scored in dict.fromkeys([*front, ensemble])}
    best, notes = expected[chosen], [*prepared.notes, *prepared.clusters.notes, *notes]
    # The ensemble was ranked in logarithms if the model takes those, and may be worse in the user's units.
    if expected[ensemble].at_levels is None and np.all(expected[ensemble].errors >= NOTABLE * best.errors):
        ensemble = chosen
    smaller = [expected[each].errors for each in front if each.n_weights < chosen.n_weights]
    if (
        validation.is_reliable
        and not limits.bound_the_error
        and any(np.all(each <= best.errors) for each in smaller)
    ):
        notes += _choice_notes(best)
    if best.at_levels is not None:
        names = [schema.input_names[schema.input_coding.sources[column]] for column in probes.levels]
        notes.append(
            f"The table has only a few levels of {listed(names)}. The stated error is an estimate for inputs "
            "between those levels, where nothing was measured. At the levels themselves, the RMSE is "
            f"{', '.join(f'{error:.4g}' for error in best.at_levels)}."
        )
    predictions = chosen.predictions if schema.classes else schema.target_scaling.undo(chosen.predictions.T)
    is_flat = schema.classes is None and schema.target_coding.is_vector
    return Fit(
        model=best.model,
        ensemble=expected[ensemble].model,
        front=Front(FrontRow(expected[scored].model, expected[scored].errors) for scored in front),
        errors=best.errors,
        ensemble_errors=expected[ensemble].errors,
        importance=_importance(best.model, validation),
        held_out=HeldOut(problem.data.rows[validation.rows], predictions[:, 0] if is_flat else predictions),
        status=status,
        held_out_targets=problem.data.targets.values[validation.rows],
        largest_errors=best.largest_errors,
        relative_errors=best.relative_errors,
        suspect_rows=prepared.suspect_rows,
        notes=(
            *notes,
            *_limit_notes(best, problem.data, limits),
            *_model_notes(best.model, validation, limits),
        ),
    )


def _choice_notes(best: Expectation) -> Iterator[str]:
    if best.relative_errors is not None or best.at_levels is not None:
        reason = "relative error" if best.at_levels is None else "their error at the measured levels"
        yield f"A smaller network looks just as good here, but the networks were ranked by {reason}."


def _limit_notes(best: Expectation, data: Dataset, limits: Limits) -> Iterator[str]:
    if limits.max_error is not None and np.any(best.largest_errors > limits.max_error):
        own = np.abs(best.model.predict_rows(data.inputs.values) - data.targets.values).max(axis=0)
        yield f"On the table's rows, the model's largest error is {', '.join(f'{each:.4g}' for each in own)}."
        if np.all(own <= limits.max_error):
            yield (
                "The larger figure is an estimate for rows that the model has not seen, and it can be too "
                "high at the edge of the table. Confirm the limit on new measurements."
            )


def _model_notes(model: Model, validation: CrossValidation, limits: Limits) -> Iterator[str]:
    if model.logged:
        names = listed(list(model.logged))
        yield f"The model works with the logarithms of {names}, but it takes and gives your own units."
    yield from gradient_notes(model, validation.problem.data)
    if not validation.is_reliable and not limits.bound_the_error:
        yield (
            f"The table has fewer than {FEW_CLUSTERS} different settings of the inputs, so held-out errors "
            "are rough. The model was chosen by its fit and size, and another may show a lower error."
        )


def _importance(model: Model, validation: CrossValidation) -> dict[str, float]:
    sample = np.random.default_rng(0).permutation(len(validation.rows))[:IMPORTANCE_ROWS]
    coding, rows = model.schema.input_coding, validation.inputs[sample]
    unshuffled, other = validation.predict(model.networks, rows), np.roll(rows, 1, axis=0)
    changes = np.zeros(len(coding.levels))
    for column in model.inputs_used:
        change = (
            validation.predict(model.networks, np.where(coding.sources == column, other, rows)) - unshuffled
        )
        changes[column] = validation.weights[sample] @ np.square(change).sum(axis=1)
    shares = changes / (changes.sum() or 1)
    return {
        coding.name(column): float(shares[column]) for column in np.argsort(-shares, kind="stable").tolist()
    }

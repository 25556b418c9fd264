"""Networks that rise or fall with chosen inputs throughout the training range.

A network with a wrong slope is trained to stay close to itself while its slopes are bounded wherever a
search finds them wrong. The monotone functions are a convex set, so if the truth is among them, the nearest
one to a network is no further from the truth than that network is.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from evojax_nn.data.coding import listed
from evojax_nn.engine.execute import execute
from evojax_nn.engine.spec import Capacity, RunSpec
from evojax_nn.fitting.cross_validation import CrossValidation, ScoredModel
from evojax_nn.fitting.search import Search
from evojax_nn.fitting.wrong_slopes import SlopeSearch
from evojax_nn.methods import LM
from evojax_nn.network.architecture import Architecture
from evojax_nn.network.blocks import Rows
from evojax_nn.network.network import Network
from evojax_nn.network.slopes import SlopeRows
from evojax_nn.network.surgery import by_output, embedded, of_outputs

N_LESSONS, N_ROUNDS, BOUNDS_A_ROUND = 768, 12, 64
# The least slope that is asked for, as a share of the held-out RMSE, and the weight of each bound. Both
# grow in every round, so that the last wrong slopes give way.
FIRST_MARGIN, FIRST_WEIGHT, GROWTH = 0.02, 0.03, 1.8
REFINER, MOST_FACTORED_WEIGHTS = LM(steps=20, damping=1e-3, patience=6, min_gain=0.02), 1500
# The data contradict the constraint if it adds this share to the loss, and more than chance would.
CLEAR_HARM = 0.1
NAMED_SHARE = 0.02


def made_monotone(
    search: Search, validation: CrossValidation, models: Sequence[ScoredModel], signs: np.ndarray
) -> dict[ScoredModel, ScoredModel]:
    """The monotone counterpart of each model that has one. `signs` is outputs by inputs."""
    distinct = list(dict.fromkeys(network for each in models for network in each.networks))
    mended, found = _Projection(search, validation, signs).of(distinct), {}
    for model in models:
        if networks := tuple(mended[each] for each in model.networks if each in mended):
            before, after = (
                validation.predict(each, validation.inputs) for each in (model.networks, networks)
            )
            found[model] = replace(model, networks=networks, predictions=model.predictions + after - before)
    return found


def constant_model(validation: CrossValidation) -> ScoredModel:
    """It has no wrong slope, so there is always a model to return."""
    shape, means = validation.problem.objective.architecture, validation.weights @ validation.targets
    layer, active = np.zeros(shape.shapes[0]), np.zeros(shape.shapes[0], bool)
    layer[:, -1], active[:, -1] = means, True
    predictions = np.broadcast_to(means, validation.targets.shape).copy()
    for fold in validation.complete_folds if len(validation.complete_folds) > 1 else ():
        others = validation.folds != fold
        predictions[~others] = np.average(validation.targets[others], 0, validation.weights[others])
    return ScoredModel((Network(shape, layer.ravel(), active.ravel()),), predictions, np.finfo(float).max)


def monotone_notes(
    validation: CrossValidation, free: ScoredModel, bounded: ScoredModel, signs: np.ndarray
) -> Iterator[str]:
    """`free` is the model that would have been chosen without the constraint."""
    before, after = validation.rank(free), validation.rank(bounded)
    # Wrong slopes that only fitted the noise seem to help too, by up to the share of weights in the rows.
    harm = max(CLEAR_HARM, min(free.n_weights / validation.clusters.count, 1)) * before
    if after - before <= max(harm, 2 * validation.noise(free.predictions, bounded.predictions)):
        return
    slopes = np.mean([each.slopes(validation.probes.inputs.T) for each in free.networks], axis=0)
    shares = (signs[..., None] * slopes < 0).mean(axis=2).max(axis=0)
    ratio = np.sqrt(after / max(before, 1e-30))
    if shares.max() < NAMED_SHARE:
        yield f"Keeping to the directions in monotone has raised the model's error about {ratio:.3g} times."
    else:
        coding = validation.problem.schema.input_coding
        names = listed([coding.name(source) for source in coding.sources[shares >= shares.max() / 2]])
        yield (
            f"The data contradict the direction that monotone gives for {names}. The model keeps to it, and "
            f"so its error is about {ratio:.3g} times what it would be otherwise."
        )


class _Projection:
    def __init__(self, search: Search, validation: CrossValidation, signs: np.ndarray) -> None:
        self._problem, self._signs, rng = search.problem, signs, np.random.default_rng(search.seed)
        # The user relies on the constraint, so it is enforced even after the deadline.
        self._controls = replace(search.controls, max_seconds=np.inf, path=None)
        self._slopes = SlopeSearch(validation.probes, self._problem.schema, rng)
        own = rng.permutation(validation.probes.inputs)[: N_LESSONS // 2]
        self._lessons = np.vstack([own, validation.probes.like_rows(N_LESSONS - len(own), rng)]).T
        errors = np.min([validation.errors(validation.predictions(runs)) for runs in validation.by_recipe])
        self._margin = FIRST_MARGIN * max(np.sqrt(errors), self._problem.resolution)

    def of(self, networks: list[Network]) -> dict[Network, Network]:
        """Outputs that share no nodes are trained apart, which is far cheaper."""
        parts = {each: by_output(each) for each in networks}
        signs = {
            part: own
            for pieces in parts.values()
            for part, own in zip(pieces, np.split(self._signs, len(pieces)), strict=True)
        }
        mended = self._mended(signs)
        return {
            network: of_outputs([mended[part] for part in pieces])
            for network, pieces in parts.items()
            if all(part in mended for part in pieces)
        }

    def _mended(self, signs: dict[Network, np.ndarray]) -> dict[Network, Network]:
        """Those that still have a wrong slope after the last round are left out."""
        current, mended = {each: each for each in signs}, {}
        bounds: dict[Network, list[SlopeRows]] = {each: [] for each in signs}
        size = 1 << max(len(signs) - 1, 7).bit_length()
        for number in range(N_ROUNDS + 1):
            for first, network in list(current.items()):
                is_wrong, rows = self._slopes.lowest(network, signs[first], BOUNDS_A_ROUND)
                bounds[first].append(rows)
                if not is_wrong:
                    mended[first] = current.pop(first)
            if not current or number == N_ROUNDS:
                break
            specs = [
                self._spec(first, network, _padded(first, list(signs)), bounds[first], GROWTH**number)
                for first, network in current.items()
            ]
            results = execute(specs, self._controls, capacity=Capacity(size, size))
            current = {
                first: Network.compacted(spec.objective.architecture, own.weights[0], own.active[0])
                for first, spec, own in zip(current, specs, results, strict=True)
            }
        return mended

    def _spec(
        self, first: Network, network: Network, padded: Architecture, found: list[SlopeRows], growth: float
    ) -> RunSpec:
        inputs, directions, _, by = (np.concatenate(each, axis=-1) for each in zip(*found, strict=True))
        bounds = SlopeRows(
            inputs, growth * self._margin * directions, np.full(len(by), growth * FIRST_WEIGHT), by
        )
        lessons = self._problem.on(Rows(self._lessons, first.values(self._lessons)[-1], np.ones(N_LESSONS)))
        start = embedded(network, padded)
        objective = replace(
            lessons.with_slopes(bounds, are_bounds=True).objective,
            architecture=padded,
            allowed=start.active,
            tolerance=None,
        )
        method = replace(REFINER, solver="cg" if padded.n_weights > MOST_FACTORED_WEIGHTS else "cholesky")
        return RunSpec(
            objective, (method,), np.zeros(1, np.uint32), start, N_LESSONS + N_ROUNDS * BOUNDS_A_ROUND
        )


def _padded(network: Network, others: list[Network]) -> Architecture:
    """The shape whose program all networks of its depth and its outputs share."""
    own = network.architecture
    alike = [
        each.architecture.hidden
        for each in others
        if len(each.architecture.sizes) == len(own.sizes) and each.architecture.sizes[-1] == own.sizes[-1]
    ]
    # Finer steps than a sweep's, since LM's cost grows with the square of the padding.
    return own.with_hidden(tuple(-(-max(widths) // 4) * 4 for widths in zip(*alike, strict=True)))

"""`find_inputs` beside differential evolution, and `suggest` beside other designs of experiments."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from scipy import optimize
from scipy.stats import norm, qmc

import evojax_nn as enn
from benchmarks import rivals
from benchmarks.formulas import FORMULAS, LOCAL, Formula
from benchmarks.tables import rmse
from benchmarks.tasks import Scope
from benchmarks.timing import Row, race

# In standard deviations of the target, how far above the peer's optimum still counts as a match.
MATCH = 1e-6
MODELLED = ("branin", "hartmann", "ishigami", "wing")
N_VALUES, BATCH = 1000, 5
# Each function's first experiments, its experiments in all, and its lowest value.
CAMPAIGNS = {
    "branin": (10, 30, 0.39788736),
    "hartmann": (10, 40, -3.86278214),
    "wing": (20, 40, 123.25367170),
}
# The rows of the Latin hypercube. `suggest` gets 70% of them, of which a third are a Latin hypercube too.
DESIGN_ROWS = {"franke": 60, "hartmann": 100, "ripple": 60}

# From the experiments so far and their results, to the next ones.
Chooser = Callable[[np.ndarray, np.ndarray], np.ndarray]


def inverse_design(scope: Scope) -> Iterator[Row]:
    """The minimum of a model from `fit`, by `find_inputs` and by SciPy's `differential_evolution` (DE).

    DE has its default settings and calls `predict`. "DE, batched" passes it a whole generation at once. A
    seed matches if ours is at most a millionth of the target's standard deviation above both. The last
    columns give the time for one wanted value, and for 1,000 of them as a multiple of that.
    """
    for name in ["hartmann"] if scope.quick else MODELLED:
        X, y, *_ = FORMULAS[name].split(60 if scope.quick else 256)
        model = enn.fit(X, y, effort="quick").model
        yield {"function": name, "weights": model.n_weights, **against_evolution(model, y, scope)}


def against_evolution(model: enn.Model, y: np.ndarray, scope: Scope) -> Row:
    box, n_seeds = model.schema.input_range.T, scope.count(scope.seeds)
    wanted = np.linspace(*np.quantile(y, [0.05, 0.95]), N_VALUES)
    evolve = partial(optimize.differential_evolution, bounds=box)
    calls = {
        "ours": lambda seed: enn.find_inputs(model, "min", seed=seed).prediction[0],
        "DE": lambda seed: evolve(lambda x: model.predict(x[None])[0], seed=seed).fun,
        "DE, batched": lambda seed: (
            evolve(lambda x: model.predict(x.T), seed=seed, vectorized=True, updating="deferred").fun
        ),
        "one": lambda seed: enn.find_inputs(model, wanted[N_VALUES // 2], seed=seed).reached.mean(),
        "all": lambda seed: enn.find_inputs(model, wanted, seed=seed).reached.mean(),
    }
    results: dict[str, dict[int, float]] = {name: {} for name in calls}

    def run(name: str, seed: int) -> tuple[float, int]:
        results[name][seed] = float(calls[name](seed))
        return results[name][seed], 1

    times = race({name: partial(run, name) for name in calls}, n_seeds)
    ours, *peers = (np.array([*results[name].values()][1:]) for name in ("ours", "DE", "DE, batched"))
    gaps = (ours - np.min(peers, axis=0)) / y.std()
    return {
        "seeds that match": int(np.sum(gaps <= MATCH)),
        "seeds that beat": int(np.sum(gaps < -MATCH)),
        "of": n_seeds,
        "first call, s": times["ours"].first,
        "ms": 1000 * times["ours"].seconds,
        **{f"time / {peer}": times["ours"].seconds / times[peer].seconds for peer in ("DE", "DE, batched")},
        "one value, ms": 1000 * times["one"].seconds,
        "1,000 values / one": times["all"].seconds / times["one"].seconds,
        "reached, %": 100 * min(results["all"].values()),
    }


def regret(scope: Scope) -> Iterator[Row]:
    """How far above the true minimum the best experiment lies, as a median over seeds.

    All start from the same Latin hypercube and add one experiment at a time. The peer is scikit-learn's
    Gaussian process with a Matérn 5/2 kernel and expected improvement. "Hypercube" spends all in one design.
    """
    for name in scope.chosen(CAMPAIGNS):
        formula, (first, total, lowest) = FORMULAS[name], CAMPAIGNS[name]
        total, box, results = first + scope.count(total - first), (formula.low, formula.high), []
        for seed in range(scope.count(scope.seeds)):
            choosers = (
                partial(enn.suggest, n=1, goal="min", bounds=box, seed=seed),
                partial(_by_expected_improvement, box=box, rng=np.random.default_rng(seed)),
            )
            runs = [campaign(formula, choose, first, total, seed) for choose in choosers]
            results.append([y.min() - lowest for _, y, *_ in [*runs, formula.split(total, seed)]])
        ours, peer, design = np.transpose(results)
        medians = {"suggest": np.median(ours), "GP with EI": np.median(peer), "hypercube": np.median(design)}
        yield {
            "function": name,
            "experiments": total,
            **medians,
            "seeds no worse": int(np.sum(ours <= peer + 1e-6)),
        }


def exploration(scope: Scope) -> Iterator[Row]:
    """The test RMSE after `suggest` without a goal, and after a Latin hypercube, as medians over seeds.

    `suggest` adds five rows at a time, and stops at 70% of the hypercube's rows. The same scikit-learn
    Gaussian process is fitted to each design, so that only the designs differ.
    """
    for name in scope.chosen(DESIGN_ROWS):
        formula, n_rows = (FORMULAS | LOCAL)[name], 20 if scope.quick else DESIGN_ROWS[name]
        yield {"function": name, "rows": n_rows, **explored(formula, n_rows, scope.count(scope.seeds))}


def explored(formula: Formula, n_rows: int, n_seeds: int) -> Row:
    fewer, errors, test = round(0.7 * n_rows), [], formula.split(1)[2:]
    for seed in range(n_seeds):
        choose = partial(enn.suggest, n=BATCH, bounds=(formula.low, formula.high), seed=seed)
        own = campaign(formula, choose, fewer // 3, fewer, seed)
        designs = own, formula.split(n_rows, seed)[:2], formula.split(fewer, seed)[:2]
        errors.append([rmse(rivals.gaussian_process(*design).predict, *test) for design in designs])
    ours, full, equal = np.median(errors, axis=0)
    return {
        "suggest, 70%": ours,
        "hypercube, 70%": equal,
        "hypercube": full,
        "suggest / hypercube": ours / full,
    }


def campaign(formula: Formula, choose: Chooser, first: int, total: int, seed: int) -> tuple[np.ndarray, ...]:
    X, y, *_ = formula.split(first, seed)
    while len(X) < total:
        rows = choose(X, y)[: total - len(X)]
        X, y = np.vstack([X, rows]), np.append(y, formula.function(rows.T))
    return X, y


def _by_expected_improvement(
    X: np.ndarray, y: np.ndarray, box: tuple, rng: np.random.Generator
) -> np.ndarray:
    """As in the usual toolboxes: the best of many random points, polished by L-BFGS-B."""
    process, step = rivals.matern_process(qmc.scale(X, *box, reverse=True), y), 1e-6

    def gains(points: np.ndarray) -> np.ndarray:
        means, stds = process.predict(points, return_std=True)
        scores = (y.min() - means) / stds
        return stds * (scores * norm.cdf(scores) + norm.pdf(scores))

    points = rng.random((10_000, X.shape[1]))
    first = gains(points)

    def cost_and_gradient(point: np.ndarray) -> tuple[float, np.ndarray]:
        costs = -np.log(gains(np.vstack([point, point + step * np.eye(len(point))])) + 1e-300)
        return costs[0], (costs[1:] - costs[0]) / step

    polish = partial(optimize.minimize, cost_and_gradient, jac=True, bounds=[(0, 1)] * X.shape[1])
    polished = [polish(start, options={"maxfun": 30}) for start in points[np.argsort(-first)[:2]]]
    return qmc.scale(min(polished, key=lambda each: each.fun).x[None], *box)

"""`minimize` and `least_squares` beside SciPy, optimistix and evosax."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from scipy import optimize

import evojax_nn as enn
from benchmarks import mgh, peers
from benchmarks.tasks import Scope
from benchmarks.timing import Row, Runner, installed, race, timed

N_FITS, N_POINTS = 10_000, 50
N_VARIABLES, N_GENERATIONS = 30, 1000


def decay(p: Any, x: Any) -> Any:
    return p[0] * jnp.exp(-p[1] * x) + p[2]


def peak(p: Any, x: Any) -> Any:
    return p[0] * jnp.exp(-(((x - p[1]) / p[2]) ** 2)) + p[3]


def ringing(p: Any, x: Any) -> Any:
    return p[0] * jnp.exp(-p[1] * x) * jnp.cos(p[2] * x + p[3]) + p[4] + p[5] * x


# Each curve's typical constants, which are also the start of every fit.
CURVES = {decay: [2, 1.5, 0.5], peak: [2, 2, 0.7, 0.5], ringing: [2, 0.5, 3, 0.5, 0.5, 0.1]}


def sphere(x: Any) -> Any:
    return jnp.sum((x - 1) ** 2)


def rosenbrock(x: Any) -> Any:
    return jnp.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


def mgh_from_starts(scope: Scope) -> Iterator[Row]:
    """The Moré-Garbow-Hillstrom problems whose global minimum `least_squares` and SciPy's `lm` reach.

    Both work in float64, with exact Jacobians and default settings.
    """
    problems, factors = mgh.PROBLEMS[: scope.count(len(mgh.PROBLEMS))], (1, 10)
    missed: dict[tuple[int, str], list[str]] = {key: [] for key in product(factors, ("ours", "SciPy"))}
    with jax.enable_x64(True), np.errstate(all="ignore"):
        for problem in problems:
            residuals = partial(problem.residuals, xp=jnp)
            jacobian = jax.jit(jax.jacfwd(residuals))
            for factor in factors:
                # A start of zero is moved to the factor itself, as MINPACK's own tests do.
                start = (
                    factor * problem.start if problem.start.any() or factor == 1 else problem.start + factor
                )
                peer = optimize.least_squares(partial(problem.residuals, xp=np), start, jacobian, method="lm")
                for name, loss in (
                    ("ours", enn.least_squares(residuals, start).loss),
                    ("SciPy", 2 * peer.cost),
                ):
                    missed[factor, name] += [problem.name] * (not problem.is_solved(loss))
    for (factor, name), names in missed.items():
        counts = {"solved": len(problems) - len(names), "of": len(problems)}
        yield {"start times": factor, "solver": name, **counts, "missed": ", ".join(names)}


def mgh_from_bounds(scope: Scope) -> Iterator[Row]:
    """The same problems, given only bounds: `[RGA(), LM()]` against `differential_evolution` with polishing.

    SciPy gets its fastest set-up, in which one compiled call evaluates the whole population. Times are warm,
    and summed over the problems.
    """
    problems = mgh.PROBLEMS[: scope.count(len(mgh.PROBLEMS))]
    results: dict[str, list[tuple[float, float]]] = {"ours": [], "SciPy": []}
    with jax.enable_x64(True), warnings.catch_warnings(action="ignore"):
        for problem in problems:
            for name, run in (
                ("ours", _search_then_lm(problem)),
                ("SciPy", _differential_evolution(problem)),
            ):
                results[name].append(timed(run))
    seconds = {name: sum(each for each, _ in found) for name, found in results.items()}
    for name, found in results.items():
        missed = [
            each.name for each, (_, loss) in zip(problems, found, strict=True) if not each.is_solved(loss)
        ]
        counts = {"solved": len(problems) - len(missed), "of": len(problems)}
        times = {"seconds": seconds[name], "times as fast": seconds["SciPy"] / seconds[name]}
        yield {"solver": name, **counts, **times, "missed": ", ".join(missed)}


def curve_fits(scope: Scope) -> Iterator[Row]:
    """10,000 fits of 50 noisy points under `jit` and `vmap`, in float32, against optimistix's LM.

    The peer gets the faster of QR and Cholesky, and the loosest tolerance at which its error is ours.
    """
    has_peer = installed("optimistix")
    for curve, typical in list(CURVES.items())[: scope.count(len(CURVES))]:
        rng, start, x = np.random.default_rng(0), jnp.array(typical, float), jnp.linspace(0, 4, N_POINTS)
        constants = start * rng.uniform(0.8, 1.2, (scope.count(N_FITS), len(start)))
        tables = jax.vmap(curve, (0, None))(constants, x) + 0.05 * rng.normal(size=(len(constants), N_POINTS))

        def residuals(p: Any, y: Any, curve: Any = curve, x: Any = x) -> Any:
            return curve(p, x) - y

        runners = {"ours": _batch_of_fits(partial(_our_fit, residuals, start), tables)}
        if has_peer:
            goal = runners["ours"](0)[0] * (1 + 1e-4)
            for solver in ("Cholesky", "QR"):
                fits = _batch_of_fits(partial(_peer_fit, solver, residuals, start), tables)
                tolerance = next((t for t in (1e-1, 1e-2, 1e-3, 1e-4) if fits(0, t)[0] <= goal), 1e-5)
                runners[f"{solver}, tolerance {tolerance}"] = partial(fits, tolerance=tolerance)
        yield {"curve": curve.__name__, "constants": len(start)} | _against_the_fastest(
            runners, scope, "seconds"
        )


def cheap_generations(scope: Scope) -> Iterator[Row]:
    """One RGA generation on a function of 30 variables, through `minimize`, against evosax's `SimpleGA`."""
    has_peer, steps = installed("evosax"), scope.count(N_GENERATIONS)
    for function, population in list(product((sphere, rosenbrock), (256, 1024)))[: scope.count(4)]:
        method = enn.RGA(population=population, steps=steps, patience=steps)

        def ours(seed: int, function: Any = function, method: Any = method) -> tuple[float, int]:
            found = enn.minimize(function, np.zeros(N_VARIABLES), bounds=(-5, 5), stages=method, seed=seed)
            return float(found.loss), int(found.steps)

        runners = {"ours": ours}
        if has_peer:
            run = _simple_ga(function, population, steps)
            std, rate = min(product((0.01, 0.03, 0.1), (0.0, 0.5)), key=lambda setting: run(100, *setting)[0])
            runners["SimpleGA"] = partial(run, std=std, rate=rate)
        yield {"function": function.__name__, "population": population} | _against_the_fastest(
            runners, scope, "step"
        )


def _against_the_fastest(runners: dict[str, Runner], scope: Scope, measure: str) -> Row:
    timings = race(runners, scope.count(3))
    ours = timings.pop("ours")
    row: Row = {"ms": 1e3 * getattr(ours, measure), "loss": ours.loss}
    if timings:
        name, peer = min(timings.items(), key=lambda item: getattr(item[1], measure))
        row |= {"peer": name, "peer's ms": 1e3 * getattr(peer, measure), "peer's loss": peer.loss}
        row["times as fast"] = row["peer's ms"] / row["ms"]
    return row


def _search_then_lm(problem: mgh.Problem) -> Callable[[], float]:
    residuals, (low, high) = partial(problem.residuals, xp=jnp), problem.bounds

    def run(seed: int = 1) -> float:
        stages = [enn.RGA(), enn.LM()]
        return float(enn.least_squares(residuals, (low + high) / 2, (), (low, high), stages, seed).loss)

    run(0)
    return run


def _differential_evolution(problem: mgh.Problem) -> Callable[[], float]:
    def loss(x: Any) -> Any:
        total = jnp.sum(problem.residuals(x, jnp) ** 2)
        return jnp.where(jnp.isnan(total), jnp.inf, total)

    losses, bounds = jax.jit(jax.vmap(loss, in_axes=1)), optimize.Bounds(*problem.bounds)

    def of_columns(x: np.ndarray) -> np.ndarray:
        return np.array(losses(x.reshape(len(x), -1)))

    def run(maxiter: int = 1000) -> float:
        settings = {"maxiter": maxiter, "rng": 1, "vectorized": True, "updating": "deferred"}
        return optimize.differential_evolution(of_columns, bounds, **settings).fun

    for count in (1, 15 * len(problem.start)):  # The polishing's one point, and the default population.
        of_columns(np.ones((len(problem.start), count)))
    return run


def _batch_of_fits(fit: Callable[..., Any], tables: Any) -> Callable[..., tuple[float, int]]:
    """A run that gives the mean loss of all fits, and the most steps that any took."""
    batch = jax.jit(jax.vmap(fit, (0, None)))

    def run(seed: int, tolerance: float = 0.0) -> tuple[float, int]:
        _, losses, steps = jax.device_get(batch(tables, tolerance))
        return float(losses.mean(dtype=float)), int(steps.max())

    return run


def _our_fit(residuals: Any, start: Any, y: Any, tolerance: Any) -> Any:
    return enn.least_squares(residuals, start, (y,))[:3]


def _peer_fit(solver: str, residuals: Any, start: Any, y: Any, tolerance: Any) -> Any:
    import optimistix

    found = optimistix.least_squares(residuals, peers.optimistix_lm(solver, tolerance), start, y, throw=False)
    return found.value, jnp.sum(residuals(found.value, y) ** 2), found.stats["num_steps"]


def _simple_ga(function: Any, population: int, steps: int) -> Callable[..., tuple[float, int]]:
    search = jax.jit(peers.evosax_loop(lambda x, _: function(x), population, "SimpleGA", steps))

    def run(seed: int, std: float, rate: float) -> tuple[float, int]:
        starts = np.random.default_rng(seed).uniform(-5, 5, (population, N_VARIABLES)).astype("float32")
        return float(search(jax.random.key(seed), starts, None, std, rate)[1]), steps

    return run

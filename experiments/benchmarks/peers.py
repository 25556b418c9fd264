"""The same work in evosax, optimistix and SciPy, each in its best ordinary set-up.

Each function returns a run: a callable from a seed to the final loss and the steps taken. All take
standardised data, draw Nguyen-Widrow start weights, and use a plain matrix network.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks.timing import Runner


def on_cpu() -> bool:
    """On an accelerator, SciPy is left out since it cannot use one, and many runs go under one `vmap`."""
    return jax.default_backend() == "cpu"


@dataclass(frozen=True, eq=False)
class Task:
    X: np.ndarray
    y: np.ndarray
    hidden: tuple[int, ...]
    population: int

    @property
    def n_outputs(self) -> int:
        return self.y[0].size

    @property
    def shapes(self) -> list[tuple[int, int]]:
        return list(pairwise((self.X.shape[1], *self.hidden, self.n_outputs)))

    @cached_property
    def on_device(self) -> tuple[jax.Array, jax.Array]:
        return jnp.asarray(self.X, "float32"), jnp.asarray(self.y, "float32")

    def starts(self, seed: int, count: int = 1) -> np.ndarray:
        rng, parts = np.random.default_rng(seed), []
        for inputs, nodes in self.shapes[:-1]:
            layer = rng.uniform(-1, 1, (count, inputs + 1, nodes))
            layer[:, :-1] /= np.linalg.norm(layer[:, :-1], axis=1, keepdims=True)
            parts.append(0.7 * nodes ** (1 / inputs) * layer.reshape(count, -1))
        last = rng.uniform(-1, 1, (count, (self.hidden[-1] + 1) * self.n_outputs))
        return np.hstack([*parts, last / self.hidden[-1] ** 0.5])

    def layers(self, weights: Any) -> list[Any]:
        edges = np.cumsum([0, *((inputs + 1) * nodes for inputs, nodes in self.shapes)])
        return [
            weights[a:b].reshape(-1, nodes)
            for (a, b), (_, nodes) in zip(pairwise(edges), self.shapes, strict=True)
        ]

    def values(self, weights: Any, X: Any, xp: Any) -> list[Any]:
        values = [X]
        for index, layer in enumerate(self.layers(weights)):
            total = values[-1] @ layer[:-1] + layer[-1]
            values.append(
                xp.tanh(total) if index < len(self.hidden) else total.reshape(-1, *self.y.shape[1:])
            )
        return values

    def residuals(self, weights: Any, data: tuple[Any, Any], xp: Any = jnp) -> Any:
        return self.values(weights, data[0], xp)[-1] - data[1]

    def loss(self, weights: Any, data: tuple[Any, Any]) -> Any:
        return jnp.mean(self.residuals(weights, data) ** 2)

    def backpropagated(self, weights: np.ndarray) -> tuple[np.ndarray, list[tuple[np.ndarray, np.ndarray]]]:
        """In NumPy: the residuals, and each layer's inputs with the output's derivative by its sums."""
        values, pairs = self.values(weights, self.X, np), []
        delta = np.ones((len(self.X), 1))
        for layer, value in zip(self.layers(weights)[::-1], values[-2::-1], strict=True):
            pairs.insert(0, (np.column_stack([value, np.ones(len(value))]), delta))
            if value is not self.X:
                delta = (delta @ layer[:-1].T) * (1 - value**2)
        return values[-1] - self.y, pairs

    def jacobian(self, weights: np.ndarray) -> np.ndarray:
        pairs = self.backpropagated(weights)[1]
        return np.hstack(
            [(value[:, :, None] * delta[:, None]).reshape(len(value), -1) for value, delta in pairs]
        )


def evosax_search(task: Task, name: str, steps: int) -> Callable[..., tuple[jax.Array, jax.Array]]:
    return evosax_loop(task.loss, task.population, name, steps)


def evosax_loop(loss: Callable[..., Any], size: int, name: str, steps: int) -> Callable[..., Any]:
    """The best weights and loss of the algorithm called `name`, as a function to jit or vmap."""
    from evosax import algorithms

    def search(key: jax.Array, starts: jax.Array, data: Any, std: float, rate: float) -> Any:
        schedule = {} if name == "CR_FM_NES" else {"std_schedule": lambda _: jnp.float32(std)}
        algorithm = getattr(algorithms, name)(size, starts[0], **schedule)
        losses = jax.vmap(loss, in_axes=(0, None))
        if name == "SimpleGA":
            params = algorithm.default_params.replace(crossover_rate=rate)
            state, remaining = algorithm.init(key, starts, losses(starts, data), params), steps - 1
        else:
            setting = {"std_init": std} if name == "CR_FM_NES" else {"boltzmann_constant": rate}
            params = algorithm.default_params.replace(**setting)
            state, remaining = algorithm.init(key, starts[0], params), steps

        def generation(state: Any, key: jax.Array) -> tuple[Any, None]:
            ask_key, tell_key = jax.random.split(key)
            population, state = algorithm.ask(ask_key, state, params)
            return algorithm.tell(tell_key, population, losses(population, data), state, params)[0], None

        state, _ = jax.lax.scan(generation, state, jax.random.split(key, remaining))
        return state.best_solution, state.best_fitness

    return search


def evosax(task: Task, name: str, steps: int, seeds: Iterable[int]) -> Callable[..., tuple[float, int]]:
    search, count = jax.jit(evosax_search(task, name, steps)), task.population if name == "SimpleGA" else 1
    # Beforehand, since drawing a large population on the host would be much of an accelerator's time.
    drawn = {seed: (jax.random.key(seed), jnp.asarray(task.starts(seed, count), "float32")) for seed in seeds}

    def run(seed: int, std: float, rate: float) -> tuple[float, int]:
        return float(search(*drawn[seed], task.on_device, std, rate)[1]), steps

    return run


def optimistix_lm(name: str, tolerance: Any) -> Any:
    import lineax
    import optimistix

    linear = lineax.QR() if name == "QR" else lineax.Normal(lineax.Cholesky())
    return optimistix.LevenbergMarquardt(tolerance, tolerance, linear_solver=linear)


def optimistix_solve(task: Task, name: str, steps: int, goal: float, tolerance: float) -> Callable[..., Any]:
    """The final loss and step count of "CG", or of LM by "Cholesky" or "QR", as a function to jit or vmap."""
    import optimistix

    class CGToGoal(optimistix.NonlinearCG):
        def terminate(self, fn: Any, y: Any, args: Any, options: Any, state: Any, tags: Any) -> Any:
            return ~state.first_step & (state.f_info.f <= goal), optimistix.RESULTS.successful

    def solve(start: jax.Array, data: Any) -> tuple[jax.Array, jax.Array]:
        if name == "CG":
            found = optimistix.minimise(task.loss, CGToGoal(0, 0), start, data, max_steps=steps, throw=False)
        else:
            solver = optimistix_lm(name, tolerance)
            found = optimistix.least_squares(
                task.residuals, solver, start, data, max_steps=steps, throw=False
            )
        return task.loss(found.value, data), found.stats["num_steps"]

    return solve


def optimistix(task: Task, name: str, steps: int, goal: float = 0, tolerance: float = 0) -> Runner:
    solve = jax.jit(optimistix_solve(task, name, steps, goal, tolerance))

    def run(seed: int) -> tuple[float, int]:
        loss, taken = solve(task.starts(seed)[0].astype("float32"), task.on_device)
        return float(loss), int(taken)

    return run


def optimistix_batch(task: Task, steps: int, tolerance: float) -> Callable[[int], np.ndarray]:
    """From a seed to the losses of a population of LM runs under `vmap`."""
    solve = jax.jit(jax.vmap(optimistix_solve(task, "Cholesky", steps, 0, tolerance), (0, None)))
    return lambda seed: np.asarray(
        solve(task.starts(seed, task.population).astype("float32"), task.on_device)[0]
    )


def search_then_solve(task: Task, generations: int, name: str, steps: int) -> Callable[..., jax.Array]:
    """The loss after evosax's `SimpleGA` and then optimistix, as a function to jit or vmap."""
    search, solve = evosax_search(task, "SimpleGA", generations), optimistix_solve(task, name, steps, 0, 0)
    return lambda key, starts, data: solve(search(key, starts, data, 0.1, 0.5)[0], data)[0]


def optax_scan(task: Task, optimizer: Any, steps: int) -> Runner:
    """Full-batch steps of an optax optimiser, in one jitted `lax.scan`."""

    @jax.jit
    def descend(start: jax.Array, data: Any) -> jax.Array:
        def step(carry: Any, _: None) -> tuple[Any, None]:
            change, state = optimizer.update(jax.grad(task.loss)(carry[0], data), carry[1])
            return (carry[0] + change, state), None

        return task.loss(jax.lax.scan(step, (start, optimizer.init(start)), length=steps)[0][0], data)

    return lambda seed: (float(descend(task.starts(seed)[0].astype("float32"), task.on_device)), steps)


def scipy_lm(task: Task, method: str, steps: int) -> Runner:
    from scipy.optimize import least_squares

    def run(seed: int) -> tuple[float, int]:
        found = least_squares(
            lambda weights: task.residuals(weights, (task.X, task.y), np),
            task.starts(seed)[0],
            task.jacobian,
            method=method,
            max_nfev=steps + 1,
        )
        return 2 * found.cost / len(task.y), found.nfev - 1

    return run


def scipy_cg(task: Task, steps: int, goal: float) -> Runner:
    from scipy.optimize import minimize

    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        residuals, pairs = task.backpropagated(weights)
        scaled = 2 * residuals[:, None] / len(residuals)
        return np.mean(residuals**2), np.concatenate(
            [(value.T @ (delta * scaled)).ravel() for value, delta in pairs]
        )

    def stop_at_goal(intermediate_result: Any) -> None:
        if intermediate_result.fun <= goal:
            raise StopIteration

    def run(seed: int) -> tuple[float, int]:
        settings = {"maxiter": steps, "gtol": 0}
        found = minimize(
            loss_and_gradient,
            task.starts(seed)[0],
            jac=True,
            method="CG",
            callback=stop_at_goal,
            options=settings,
        )
        return found.fun, found.nit

    return run

"""Train small feed-forward networks on tables, with whole populations evaluated on the device."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from evojax_nn import plots
    from evojax_nn.core.status import Status
    from evojax_nn.decide.find import Found, find_inputs
    from evojax_nn.decide.suggest import suggest
    from evojax_nn.estimator import EvoClassifier, EvoRegressor
    from evojax_nn.fitting.fit import fit
    from evojax_nn.fitting.result import Fit
    from evojax_nn.growth.grow import grow
    from evojax_nn.methods import BGA, CG, ES, LM, RGA, SA, SD, SDM, Memetic, Optax
    from evojax_nn.model import Model, load
    from evojax_nn.problem.run import Run
    from evojax_nn.solve import Solution, least_squares, minimize
    from evojax_nn.sweeps.result import Sweep, load_sweep
    from evojax_nn.sweeps.sweep import sweep
    from evojax_nn.training import train

__all__ = [
    "BGA",
    "CG",
    "ES",
    "LM",
    "RGA",
    "SA",
    "SD",
    "SDM",
    "EvoClassifier",
    "EvoRegressor",
    "Fit",
    "Found",
    "Memetic",
    "Model",
    "Optax",
    "Run",
    "Solution",
    "Status",
    "Sweep",
    "find_inputs",
    "fit",
    "grow",
    "least_squares",
    "load",
    "load_sweep",
    "minimize",
    "plots",
    "suggest",
    "sweep",
    "train",
]

# Names load on first use, so that importing the package does not import JAX.
_MODULE_OF = {
    **dict.fromkeys(["BGA", "CG", "ES", "LM", "RGA", "SA", "SD", "SDM", "Memetic", "Optax"], "methods"),
    **dict.fromkeys(["EvoClassifier", "EvoRegressor"], "estimator"),
    **dict.fromkeys(["Solution", "least_squares", "minimize"], "solve"),
    **dict.fromkeys(["Found", "find_inputs"], "decide.find"),
    "suggest": "decide.suggest",
    "Model": "model",
    "load": "model",
    "fit": "fitting.fit",
    "Fit": "fitting.result",
    "grow": "growth.grow",
    "Run": "problem.run",
    "Status": "core.status",
    "Sweep": "sweeps.result",
    "load_sweep": "sweeps.result",
    "sweep": "sweeps.sweep",
    "train": "training",
}


def __getattr__(name: str) -> Any:
    if name == "plots":
        return import_module(f"{__name__}.plots")
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__

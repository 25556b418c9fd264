"""Training methods, a file each. They see an objective, and know nothing of networks."""

from evojax_nn.methods.annealing import SA
from evojax_nn.methods.binary_ga import BGA
from evojax_nn.methods.conjugate_gradient import CG
from evojax_nn.methods.descent import SD, SDM
from evojax_nn.methods.evolution_strategy import ES
from evojax_nn.methods.levenberg_marquardt import LM
from evojax_nn.methods.memetic import Memetic
from evojax_nn.methods.optax_adapter import Optax
from evojax_nn.methods.real_ga import RGA

__all__ = ["BGA", "CG", "ES", "LM", "RGA", "SA", "SD", "SDM", "Memetic", "Optax"]

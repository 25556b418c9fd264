"""A trained network with its schema: predict, save and load."""

from evojax_nn.model.model import Model, load

__all__ = ["Model", "load"]

"""The header of the C99 file: the same declarations, for a program that compiles that file on its own."""

from evojax_nn.model.export.c99 import Source
from evojax_nn.model.export.record import Record


def render(record: Record) -> bytes:
    return Source(record).header().encode()

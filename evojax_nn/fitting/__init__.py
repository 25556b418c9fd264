"""`fit`: cross-validated structure search, then the choice of a model and an ensemble."""

"""Fit a small network to a generated table, and check it on new rows."""

import numpy as np

import evojax_nn as enn

rng = np.random.default_rng(0)
X = rng.uniform([0, 10], [3, 50], size=(600, 2))
y = 100 * np.sin(2 * X[:, 0]) + X[:, 0] * X[:, 1] + rng.normal(size=600)  # The noise has an RMS of 1.

run = enn.train(X[:400], y[:400], hidden=8, stages=[enn.BGA(), enn.LM()])
print(run)
print(f"RMSE on new rows: {np.sqrt(np.mean((run.model.predict(X[400:]) - y[400:]) ** 2)):.2f}")

"""`sweep`: a run for every setting, seed and fold, and the choice among them."""

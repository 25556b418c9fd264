"""What the training calls share: their options, the scaled problem, and the report on a run."""

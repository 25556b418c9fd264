"""From a model or a table to a decision: which inputs to use, and which experiments to run next."""

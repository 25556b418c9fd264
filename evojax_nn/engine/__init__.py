"""The one executor. `execute` takes runs as values, and groups, pads, batches, compiles and saves them."""

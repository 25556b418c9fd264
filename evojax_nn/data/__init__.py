"""What users bring: input checks, column names and scaling. Nothing here uses JAX."""

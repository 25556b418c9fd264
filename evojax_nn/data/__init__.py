"""What users bring: input checks, column names and scaling. NumPy only."""

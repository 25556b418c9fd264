"""Table files in, data frames out."""

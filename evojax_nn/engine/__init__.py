"""The host side of a run: compilation, chunks, progress and files."""

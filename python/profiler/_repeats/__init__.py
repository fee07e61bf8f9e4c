"""Several runs, and comparisons."""

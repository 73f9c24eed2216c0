"""Runs the Python functions of `map`, `map_batches` and `filter`, away from the loader's threads."""

"""Runs the Python functions of `map` and `map_batches`, away from the loader's threads."""

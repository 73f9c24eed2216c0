"""Runs the Python functions of maps and filters, away from the loader's threads."""

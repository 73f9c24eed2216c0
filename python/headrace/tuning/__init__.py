"""Searches for the settings with which a training function does best."""

"""Snapshots, gradients and process groups for PyTorch. Only workers import this package."""

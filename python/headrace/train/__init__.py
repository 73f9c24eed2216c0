"""Runs a training function on several workers. Only the workers import PyTorch."""

"""Carries the samples of a PyTorch dataset through the engine, and collates them."""

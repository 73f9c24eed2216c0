"""A bundle that checks Headrace on a machine with GPUs; see docs/gpu-check.md."""

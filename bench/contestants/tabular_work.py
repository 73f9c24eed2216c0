"""The job of workloads/tabular_train.py, at that program's defaults."""

WORKERS = 2
BATCH_ROWS = 50_000
"""For each worker."""
FEATURES = 20
LABEL = "label"
WEIGHT_DECAY = 1e-4

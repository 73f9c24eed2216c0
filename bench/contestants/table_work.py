"""The batches that every contestant makes of the table."""

from pathlib import Path
from typing import Any

FEATURES = [*(f"embeddings_name{index}" for index in range(17)), "one_hot0", "one_hot1"]
LABEL = "labels"
COLUMNS = [*FEATURES, LABEL]
BATCH_ROWS = 50_000


def table_files(folder: str) -> list[str]:
    return sorted(map(str, Path(folder).iterdir()))


def checked_rows(features: Any, labels: Any) -> int:
    """The rows of a batch of arrays or tensors, which must have the agreed shape and type."""
    rows = len(labels)
    assert 0 < rows <= BATCH_ROWS, rows
    assert features.shape == (rows, len(FEATURES)), features.shape
    assert str(features.dtype).endswith("float32"), features.dtype
    assert str(labels.dtype).endswith("float32"), labels.dtype
    return rows

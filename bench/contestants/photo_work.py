"""The batches that every contestant makes of the photos."""

from typing import Any

SIZE = 224
SCALE = (0.05, 1.0)
RATIO = (0.75, 1.33)
MEAN = [0.485, 0.456, 0.406]
STD = [0.229, 0.224, 0.225]
BATCH_ROWS = 32


def checked_rows(images: Any, labels: Any) -> int:
    """The rows of a batch of arrays or tensors, which must have the agreed shape and type."""
    rows = len(labels)
    assert 0 < rows <= BATCH_ROWS, rows
    assert images.shape == (rows, 3, SIZE, SIZE), images.shape
    assert str(images.dtype).endswith("float32"), images.dtype
    return rows

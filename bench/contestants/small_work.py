"""The small batches that every contestant makes of Fashion-MNIST, and their limit."""

from collections.abc import Iterable
from typing import Any

from bench.case import Measurement
from bench.fashion_files import SIDE
from bench.meters import timed

BATCH_ROWS = 64


def checked_then_timed(loader: Iterable[Any], keys: tuple[Any, Any], epochs: int) -> Measurement:
    """`keys` index a batch's images and labels. Checks cost as much as batches, so are untimed."""
    image_key, label_key = keys
    for batch in loader:
        _check(batch[image_key], batch[label_key])

    def epoch() -> int:
        rows = 0
        for batch in loader:
            _, labels = batch[image_key], batch[label_key]
            rows += labels.numel()
        return rows

    return timed(epoch, epochs)


def empty_loop(rows: int, epochs: int) -> Measurement:
    def epoch() -> int:
        for _ in range(0, rows, BATCH_ROWS):
            pass
        return rows

    return timed(epoch, epochs)


def _check(images: Any, labels: Any) -> None:
    rows = len(labels)
    assert 0 < rows <= BATCH_ROWS, rows
    assert (images.shape, labels.shape) == ((rows, SIDE, SIDE), (rows,)), images.shape
    assert (str(images.dtype), str(labels.dtype)) == ("torch.uint8", "torch.int64"), images.dtype

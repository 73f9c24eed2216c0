"""The batches that every contestant makes in the cases of whole recipes, and how they are timed."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from bench.case import Measurement
from bench.contestants.photo_work import BATCH_ROWS, SCALE, SIZE

Recipe = Literal["randaugment", "two-views", "multi-crop", "segmentation", "plain"]
Batches = Iterator[Sequence[Any]]
"""An endless stream. A batch is an array or a tensor for each view, and then labels or masks."""


class Crop(NamedTuple):
    """A random resized crop to a square, of a share of the area that is drawn from `scale`."""

    size: int
    scale: tuple[float, float]


CROPS: dict[Recipe, list[Crop]] = {
    "randaugment": [Crop(SIZE, (0.08, 1.0))],
    "two-views": 2 * [Crop(SIZE, (0.08, 1.0))],
    "multi-crop": 2 * [Crop(SIZE, (0.4, 1.0))] + 8 * [Crop(96, (0.05, 0.4))],
    "segmentation": [Crop(320, (0.25, 1.0))],
    "plain": [Crop(SIZE, SCALE)],
}
"""One for each view."""

OPERATIONS, MAGNITUDE = 2, 9
JITTER = 0.4
ERASING_P = 0.25

VIEW_JITTER, VIEW_HUE, VIEW_JITTER_P = 0.8, 0.2, 0.8
GREY_P = 0.2
BLUR_KERNEL, BLUR_SIGMA, BLUR_P = 9, (0.1, 2.0), 0.5

_WARM_UP_SHARE = 0.2


def scene_files(folder: str, kind: Literal["images", "masks", "grey-masks"]) -> list[str]:
    """The files of one kind in a folder of `Inputs.scenes`, in the same order for each kind."""
    return sorted(map(str, Path(folder, kind).iterdir()))


def reduction(crop_width: int, crop_height: int) -> int:
    """The largest divisor of a JPEG decoder that leaves the crop no smaller than the output."""
    return next((by for by in (8, 4, 2) if min(crop_width, crop_height) >= by * SIZE), 1)


def sustained(batches: Batches, recipe: Recipe, seconds: float, at_once: int = 1) -> Measurement:
    """Times the stream for at least `seconds`, after a warm-up.

    Workers that each make a batch deliver `at_once` of them together, so the clock starts and
    stops only between such rounds.
    """

    def take(at_least_seconds: float) -> Measurement:
        start, rows = time.perf_counter(), 0
        while True:
            rows += sum(_checked_rows(next(batches), recipe) for _ in range(at_once))
            if (elapsed := time.perf_counter() - start) >= at_least_seconds:
                return Measurement(rows, elapsed)

    take(seconds * _WARM_UP_SHARE)
    return take(seconds)


def _checked_rows(batch: Sequence[Any], recipe: Recipe) -> int:
    *views, targets = batch
    for view, (size, _) in zip(views, CROPS[recipe], strict=True):
        assert view.shape == (BATCH_ROWS, 3, size, size), view.shape
        assert str(view.dtype).endswith("float32"), view.dtype
    if recipe == "segmentation":
        assert targets.shape == (BATCH_ROWS, size, size), targets.shape
        assert str(targets.dtype).endswith("int64"), targets.dtype
    assert len(targets) == BATCH_ROWS, len(targets)
    return BATCH_ROWS

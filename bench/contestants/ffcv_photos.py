"""FFCV on the photos. Its writer encodes them again, at full size; its output is channels-last."""

import os
from pathlib import Path

import numpy as np
from torchvision.datasets import ImageFolder

from bench import peers
from bench.case import Measurement
from bench.contestants.photo_work import BATCH_ROWS, MEAN, RATIO, SCALE, SIZE, STD, checked_rows
from bench.inputs import kept, warm_page_cache
from bench.meters import timed

_FILE = "photos.beton"


def loader(folder: str, converted: str, quality: int, epochs: int, threads: int) -> Measurement:
    """Writes the photos to the folder `converted`, unless an earlier run has."""
    peers.activate("ffcv")
    os.environ["NUMBA_NUM_THREADS"] = str(threads)
    from ffcv import transforms
    from ffcv.fields import decoders
    from ffcv.loader import Loader, OrderOption

    warm_page_cache(kept(Path(converted), lambda to: _convert(folder, to, quality)))
    image_steps = [
        decoders.RandomResizedCropRGBImageDecoder((SIZE, SIZE), scale=SCALE, ratio=RATIO),
        transforms.RandomHorizontalFlip(),
        transforms.NormalizeImage(255 * np.array(MEAN), 255 * np.array(STD), np.float32),
        transforms.ToTensor(),
        transforms.ToTorchImage(convert_back_int16=False),
    ]
    batches = Loader(
        str(Path(converted, _FILE)),
        batch_size=BATCH_ROWS,
        num_workers=threads,
        order=OrderOption.RANDOM,
        os_cache=True,
        drop_last=False,
        pipelines={"image": image_steps, "label": [decoders.IntDecoder(), transforms.ToTensor()]},
    )

    def epoch() -> int:
        # A short last batch comes in a whole buffer.
        return sum(checked_rows(images[: len(labels)], labels) for images, labels in batches)

    epoch()  # Compiles the steps.
    return timed(epoch, epochs)


def _convert(folder: str, to: Path, quality: int) -> None:
    from ffcv.fields import IntField, RGBImageField
    from ffcv.writer import DatasetWriter

    to.mkdir()
    fields = {"image": RGBImageField(write_mode="jpg", jpeg_quality=quality), "label": IntField()}
    writer = DatasetWriter(str(to / _FILE), fields, num_workers=len(os.sched_getaffinity(0)))
    writer.from_indexed_dataset(ImageFolder(folder))

"""Headrace on the photos."""

import headrace as hr
from bench.case import Measurement
from bench.contestants.photo_work import BATCH_ROWS, MEAN, RATIO, SCALE, SIZE, STD, checked_rows
from bench.meters import timed
from headrace import image


def uncached(folder: str, epochs: int) -> Measurement:
    loader = warmed_loader(hr.read_images(folder))
    return timed(lambda: read_epoch(loader), epochs)


def cached(folder: str, epochs: int) -> Measurement:
    loader = warmed_loader(hr.read_images(folder).decode_image("image").cache())
    measurement = timed(lambda: read_epoch(loader), epochs)
    assert loader.stats()["strategy"] == "row store", loader.stats()
    return measurement


def warmed_loader(photos: hr.Dataset) -> hr.Loader:
    """A Loader with the training transform that has given one epoch."""
    crops = photos.decode_image(
        "image",
        image.RandomResizedCrop(SIZE, scale=SCALE, ratio=RATIO),
        image.RandomHorizontalFlip(),
        image.Normalize(MEAN, STD),
    )
    loader = hr.Loader(crops, batch_size=BATCH_ROWS, shuffle=True, output="torch")
    read_epoch(loader)
    return loader


def read_epoch(loader: hr.Loader) -> int:
    return sum(checked_rows(batch["image"], batch["label"]) for batch in loader)

"""Headrace on the photos."""

from typing import Literal

import headrace as hr
from bench.case import Measurement
from bench.contestants.photo_work import BATCH_ROWS, MEAN, RATIO, SCALE, SIZE, STD, checked_rows
from bench.meters import timed
from headrace import image

Shuffle = Literal["global", "window"]


def uncached(folder: str, epochs: int) -> Measurement:
    loader = warmed_loader(hr.read_images(folder))
    return timed(lambda: read_epoch(loader), epochs)


def cached(folder: str, epochs: int) -> Measurement:
    loader = warmed_loader(hr.read_images(folder).decode_image("image").cache())
    return _by_strategy(loader, "row store", epochs)


def mds(folder: str, epochs: int) -> Measurement:
    return _by_strategy(warmed_loader(hr.read_mds(folder)), "direct", epochs)


def webdataset(folder: str, epochs: int) -> Measurement:
    loader = warmed_loader(hr.read_webdataset(folder, columns=["jpg", "cls"]), "jpg", "cls")
    return _by_strategy(loader, "direct", epochs, "jpg", "cls")


def parquet(folder: str, shuffle: Shuffle, epochs: int) -> Measurement:
    loader = warmed_loader(hr.read_parquet(folder), shuffle=shuffle)
    return _by_strategy(loader, "row store" if shuffle == "global" else "stream", epochs)


def _by_strategy(loader: hr.Loader, strategy: str, epochs: int, *columns: str) -> Measurement:
    """Fails if the loader keeps more or less than the case says."""
    measurement = timed(lambda: read_epoch(loader, *columns), epochs)
    assert loader.stats()["strategy"] == strategy, loader.stats()
    return measurement


def warmed_loader(
    photos: hr.Dataset, column: str = "image", label: str = "label", shuffle: Shuffle = "global"
) -> hr.Loader:
    """A Loader with the training transform that has given one epoch."""
    crops = photos.decode_image(
        column,
        image.RandomResizedCrop(SIZE, scale=SCALE, ratio=RATIO),
        image.RandomHorizontalFlip(),
        image.Normalize(MEAN, STD),
    )
    loader = hr.Loader(crops, batch_size=BATCH_ROWS, shuffle=shuffle, output="torch")
    read_epoch(loader, column, label)
    return loader


def read_epoch(loader: hr.Loader, column: str = "image", label: str = "label") -> int:
    return sum(checked_rows(batch[column], batch[label]) for batch in loader)

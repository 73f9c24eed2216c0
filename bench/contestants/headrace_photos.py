"""Headrace on the photos."""

import headrace as hr
from bench.case import Measurement
from bench.contestants.photo_work import BATCH_ROWS, MEAN, RATIO, SCALE, SIZE, STD, checked_rows
from bench.meters import timed
from headrace import image


def uncached(folder: str, epochs: int) -> Measurement:
    photos = hr.read_images(folder).decode_image(
        "image",
        image.RandomResizedCrop(SIZE, scale=SCALE, ratio=RATIO),
        image.RandomHorizontalFlip(),
        image.Normalize(MEAN, STD),
    )
    loader = hr.Loader(photos, batch_size=BATCH_ROWS, shuffle=True, output="torch")

    def epoch() -> int:
        return sum(checked_rows(batch["image"], batch["label"]) for batch in loader)

    epoch()
    return timed(epoch, epochs)

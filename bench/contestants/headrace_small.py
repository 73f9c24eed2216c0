"""Headrace on small batches of Fashion-MNIST."""

from pathlib import Path

import headrace as hr
from bench.case import Measurement
from bench.contestants.small_work import BATCH_ROWS, checked_then_timed
from bench.fashion_files import IMAGES, LABELS


def loader(folder: str, epochs: int) -> Measurement:
    images = hr.read_idx(Path(folder, IMAGES), Path(folder, LABELS))
    with hr.Loader(images, batch_size=BATCH_ROWS, shuffle=True, output="torch") as batches:
        return checked_then_timed(batches, ("image", "label"), epochs)

"""Ways to go through a large image folder. An untimed `find` warms the cache for each."""

import subprocess
import time

import headrace as hr
from bench.case import Measurement
from bench.meters import with_peak_memory
from headrace import image

BATCH_ROWS = 64


def first_batch(root: str, count: int) -> Measurement:
    def run() -> Measurement:
        start = time.perf_counter()
        photos = hr.read_images(root).decode_image("image", image.RandomResizedCrop(224))
        with hr.Loader(photos, batch_size=BATCH_ROWS, shuffle=True) as loader:
            batch = next(iter(loader))
            seconds = time.perf_counter() - start
        assert (len(photos), batch.rows) == (count, BATCH_ROWS)
        return Measurement(1, seconds)

    _warm(root, count)
    return with_peak_memory(run)


def find(root: str, count: int) -> Measurement:
    _warm(root, count)
    start = time.perf_counter()
    subprocess.run(["find", root], stdout=subprocess.DEVNULL, check=True)
    return Measurement(1, time.perf_counter() - start)


def _warm(root: str, count: int) -> None:
    assert len(subprocess.check_output(["find", root, "-type", "f", "-printf", "."])) == count

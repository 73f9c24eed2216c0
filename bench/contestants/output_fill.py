"""The limit for a loader of decoded photos: writing the batches' memory, and reading nothing."""

import ctypes
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from bench.case import Measurement
from bench.contestants.photo_work import BATCH_ROWS, SIZE
from bench.meters import timed

# A Loader makes two batches of this size ahead, and allows for two that its consumer holds.
_BUFFERS = 4


def fill(rows: int, memset: bool) -> Measurement:
    """Each thread has its own part of every batch, and waits for no other."""
    threads = len(os.sched_getaffinity(0))
    buffers = np.ones((_BUFFERS, BATCH_ROWS * 3 * SIZE * SIZE), np.float32)
    batches = -(-rows // BATCH_ROWS)

    def write(thread: int) -> None:
        parts = [np.array_split(buffer, threads)[thread] for buffer in buffers]
        for batch in range(batches):
            part = parts[batch % _BUFFERS]
            if memset:
                ctypes.memset(part.ctypes.data, 1, part.nbytes)
            else:
                part.fill(0.5)

    def write_all() -> int:
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(write, range(threads)))
        return batches * BATCH_ROWS

    return Measurement(rows, rows / timed(write_all).rate)

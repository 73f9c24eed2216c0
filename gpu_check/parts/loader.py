"""Measures how the rate of decoded and augmented photos grows with the loader's threads."""

import os
import sys
import time
from pathlib import Path

import torch

import headrace as hr
from gpu_check.outcome import Outcome, Record
from gpu_check.photos import training_crops

_SIDE = 224
_BATCH_ROWS = 128
_EPOCH_ROWS = 1_000_000


def thread_counts(cores: int) -> list[int]:
    """The powers of two, and all cores."""
    return sorted({2**power for power in range(cores.bit_length())} | {cores})


def _images_per_second(crops: hr.Dataset, threads: int, on_gpu: bool) -> float:
    device, seconds = ("cuda", 2.0) if on_gpu else (None, 1.0)
    with hr.Loader(
        crops, batch_size=_BATCH_ROWS, shuffle=True, output="torch", device=device, threads=threads
    ) as loader:
        batches = iter(loader)

        def rate_over(period: float) -> float:
            rows, start = 0, time.perf_counter()
            while time.perf_counter() - start < period:
                rows += len(next(batches)["image"])
            if on_gpu:
                torch.cuda.synchronize()
            return rows / (time.perf_counter() - start)

        # The first batch can take seconds, in which the loader fills a queue that must not count.
        next(batches)
        rate_over(seconds / 4)
        return rate_over(seconds)


def main(record: Record, work: Path) -> None:
    crops = training_crops(work, _SIDE, _EPOCH_ROWS)
    rates = {}
    for threads in thread_counts(len(os.sched_getaffinity(0))):
        rate = rates[threads] = _images_per_second(crops, threads, torch.cuda.device_count() > 0)
        figures = {"threads": threads, "images_per_second": rate, "speedup": rate / rates[1]}
        detail = f"{rate:,.0f} images/s, {rate / rates[1]:.1f}x the rate of one"
        record.add(Outcome(f"{threads} thread{'s' * (threads > 1)}", "measured", detail, figures))


if __name__ == "__main__":
    main(Record(Path(sys.argv[1])), Path(sys.argv[2]))

"""Measures how the rate of decoded and augmented photos grows with the loader's threads, beside a
DataLoader with as many workers."""

import sys
import time
from collections.abc import Iterator
from pathlib import Path

import torch
from torch.utils.data import DataLoader, Dataset
from torchvision.io import ImageReadMode, decode_image
from torchvision.transforms import v2

import headrace as hr
from gpu_check.machine import thread_counts
from gpu_check.outcome import Outcome, Record
from gpu_check.photos import photo_files, training_crops
from workloads import photos

_SIDE = 224
_BATCH_ROWS = 128
_EPOCH_ROWS = 1_000_000


class _Crops(Dataset[torch.Tensor]):
    def __init__(self, files: list[Path]) -> None:
        self._files = files
        crop = v2.RandomResizedCrop(_SIDE, scale=photos.SCALE, ratio=photos.RATIO)
        self._transform = v2.Compose([crop, v2.RandomHorizontalFlip()])

    def __len__(self) -> int:
        return _EPOCH_ROWS

    def __getitem__(self, index: int) -> torch.Tensor:
        pixels = decode_image(str(self._files[index % len(self._files)]), ImageReadMode.RGB)
        crop: torch.Tensor = self._transform(pixels)
        return crop


def _images_per_second(batches: Iterator[torch.Tensor], threads: int, on_gpu: bool) -> float:
    def rate_over(period: float) -> float:
        rows, start = 0, time.perf_counter()
        while time.perf_counter() - start < period:
            # A DataLoader's workers each deliver a batch at about the same time.
            rows += sum(len(next(batches)) for _ in range(threads))
        if on_gpu:
            torch.cuda.synchronize()
        return rows / (time.perf_counter() - start)

    # The first batch can take seconds, in which the loader fills a queue that must not count.
    next(batches)
    seconds = 2.0 if on_gpu else 0.5
    rate_over(seconds / 4)
    return rate_over(seconds)


def _of_headrace(crops: hr.Dataset, threads: int, on_gpu: bool) -> float:
    device = "cuda" if on_gpu else None
    with hr.Loader(
        crops, batch_size=_BATCH_ROWS, shuffle=True, output="torch", device=device, threads=threads
    ) as loader:
        return _images_per_second((batch["image"] for batch in loader), threads, on_gpu)


def _of_data_loader(files: list[Path], workers: int, on_gpu: bool) -> float:
    """Like Headrace, it sends bytes, and normalises them on the device."""
    device = "cuda" if on_gpu else "cpu"
    mean, std = 255 * torch.tensor([photos.MEAN, photos.STD], device=device).view(2, 3, 1, 1)
    loader = DataLoader(_Crops(files), _BATCH_ROWS, True, num_workers=workers, pin_memory=on_gpu)
    batches = (it.to(device, non_blocking=True).float().sub_(mean).div_(std) for it in loader)
    return _images_per_second(batches, workers, on_gpu)


def main(record: Record, work: Path) -> None:
    crops, files = training_crops(work, _SIDE, _EPOCH_ROWS), photo_files(work)
    on_gpu = torch.cuda.device_count() > 0
    torch.set_num_threads(1)
    rates = {}
    for threads in thread_counts():
        rate = rates[threads] = _of_headrace(crops, threads, on_gpu)
        peer = _of_data_loader(files, threads, on_gpu)
        figures = {"threads": threads, "images_per_second": rate, "data_loader": peer}
        detail = (
            f"{rate:,.0f} images/s, {rate / rates[1]:.1f}x the rate of one, and {rate / peer:.1f}x "
            f"a DataLoader's {peer:,.0f}"
        )
        record.add(Outcome(f"{threads} thread{'s' * (threads > 1)}", "measured", detail, figures))


if __name__ == "__main__":
    main(Record(Path(sys.argv[1])), Path(sys.argv[2]))

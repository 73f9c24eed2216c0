"""The CPU time and memory of further processes, for Headrace's map and a DataLoader."""

import os
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import torch
from torch.utils.data import DataLoader, Dataset
from torchvision.transforms import v2

import headrace as hr
from bench.case import Measurement
from bench.meters import family, mapped_bytes

_ROWS = 1000
_FLIP = v2.RandomHorizontalFlip()


def mapped(further: int) -> Measurement:
    def loader(processes: int) -> Iterable[Any]:
        rows = hr.from_numpy(x=range(_ROWS)).map(_transform, processes=processes)
        return hr.Loader(rows, batch_size=1, threads=processes, prefetch=2 * processes)

    return _cost_of_each(loader, further)


def data_loader(further: int) -> Measurement:
    return _cost_of_each(lambda processes: DataLoader(_Rows(), num_workers=processes), further)


def _transform(_row: object) -> dict[str, Any]:
    time.sleep(0.02)  # So that one process cannot keep up.
    return {"image": _FLIP(torch.zeros(3, 8, 8)), "process": os.getpid()}


class _Rows(Dataset[dict[str, Any]]):
    def __len__(self) -> int:
        return _ROWS

    def __getitem__(self, index: int) -> dict[str, Any]:
        return _transform(index)


def _cost_of_each(loader: Callable[[int], Iterable[Any]], further: int) -> Measurement:
    """The first loader stays open, so that what all processes have in common is paid already."""
    held = []
    for processes in (1, further):
        seconds, size = _usage()
        held.append(iter(loader(processes)))
        seen: set[int] = set()
        while len(seen) < processes:
            seen.add(int(next(held[-1])["process"][0]))
    later_seconds, later_size = _usage()
    return Measurement(1, (later_seconds - seconds) / further, (later_size - size) // further)


def _usage() -> tuple[float, int]:
    processes = family(os.getpid())
    # These counts are finer than the ticks of /proc/<pid>/stat.
    counts = (file for pid in processes for file in Path(f"/proc/{pid}/task").glob("*/schedstat"))
    seconds = sum(int(file.read_text().split()[0]) for file in counts) / 1e9
    return seconds, sum(mapped_bytes(pid, "Pss") for pid in processes)

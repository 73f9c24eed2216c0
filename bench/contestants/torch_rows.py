"""Runs a function of a row's files in the workers of a DataLoader, or on threads."""

import itertools
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils.data import DataLoader, Dataset, RandomSampler
from torchvision.datasets import ImageFolder

from bench.contestants.photo_work import BATCH_ROWS
from bench.contestants.recipe_work import Batches, Recipe, scene_files

Load = Callable[[str, Any], Sequence[Any]]
"""Makes a row from an image's path, and its label or its mask's path."""


@dataclass
class _Rows(Dataset[Sequence[Any]]):
    samples: Sequence[tuple[str, Any]]
    load: Load

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, index: int) -> Sequence[Any]:
        return self.load(*self.samples[index])


def in_workers(folder: str, recipe: Recipe, load: Load, workers: int) -> Batches:
    """The epochs run together, so that no worker waits at the end of one.

    Masks leave the workers as bytes, which spares them seven eighths of the shared memory.
    """
    rows = _rows(folder, recipe, load)
    order = RandomSampler(rows, num_samples=sys.maxsize)
    for *views, targets in DataLoader(rows, BATCH_ROWS, sampler=order, num_workers=workers):
        yield [*views, targets.long()]


def on_threads(folder: str, recipe: Recipe, load: Load, threads: int) -> Batches:
    """Each thread fills batches of its own in place, so no pixel passes between processes."""
    rows = _rows(folder, recipe, load)
    order = iter(RandomSampler(rows, num_samples=sys.maxsize))
    *views, target = map(torch.as_tensor, rows[0])

    def fill(batch: list[torch.Tensor], indices: list[int]) -> list[torch.Tensor]:
        for place, index in enumerate(indices):
            for column, value in zip(batch, rows[index], strict=True):
                column[place] = value
        return batch

    def empty_batch() -> list[torch.Tensor]:
        return [it.new_empty(BATCH_ROWS, *it.shape) for it in [*views, target.long()]]

    with ThreadPoolExecutor(threads) as pool:

        def start(batch: list[torch.Tensor]) -> Any:
            return pool.submit(fill, batch, list(itertools.islice(order, BATCH_ROWS)))

        running = [start(empty_batch()) for _ in range(2 * threads)]
        while True:
            batch = running.pop(0).result()
            yield batch
            running.append(start(batch))


def _rows(folder: str, recipe: Recipe, load: Load) -> _Rows:
    torch.set_num_threads(1)
    if recipe == "segmentation":
        images, masks = scene_files(folder, "images"), scene_files(folder, "masks")
        return _Rows(list(zip(images, masks, strict=True)), load)
    return _Rows(ImageFolder(folder).samples, load)

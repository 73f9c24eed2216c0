"""Runs a function of a row's files in the workers of a DataLoader."""

import sys
from collections.abc import Callable, Sequence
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
    torch.set_num_threads(1)
    if recipe == "segmentation":
        images, masks = scene_files(folder, "images"), scene_files(folder, "masks")
        rows = _Rows(list(zip(images, masks, strict=True)), load)
    else:
        rows = _Rows(ImageFolder(folder).samples, load)
    order = RandomSampler(rows, num_samples=sys.maxsize)
    for *views, targets in DataLoader(rows, BATCH_ROWS, sampler=order, num_workers=workers):
        yield [*views, targets.long()]

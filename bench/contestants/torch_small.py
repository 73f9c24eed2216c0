"""PyTorch's DataLoader on a TensorDataset of Fashion-MNIST."""

from pathlib import Path

import numpy as np
import torch
from torch.utils.data import BatchSampler, DataLoader, RandomSampler, TensorDataset

from bench.case import Measurement
from bench.contestants.small_work import BATCH_ROWS, checked_then_timed
from bench.fashion_files import IMAGES, LABELS, SIDE


def row_by_row(folder: str, workers: int, epochs: int) -> Measurement:
    loader = DataLoader(
        _read(folder), BATCH_ROWS, shuffle=True, num_workers=workers, persistent_workers=workers > 0
    )
    return checked_then_timed(loader, (0, 1), epochs)


def batch_by_batch(folder: str, epochs: int) -> Measurement:
    """The dataset is indexed with a whole batch's rows at once, and nothing is collated."""
    images = _read(folder)
    sampler = BatchSampler(RandomSampler(images), BATCH_ROWS, drop_last=False)
    return checked_then_timed(DataLoader(images, batch_size=None, sampler=sampler), (0, 1), epochs)


def _read(folder: str) -> TensorDataset:
    torch.set_num_threads(1)  # A batch is too small to share among threads.
    images = torch.from_numpy(np.fromfile(Path(folder, IMAGES), np.uint8, offset=16))
    labels = torch.from_numpy(np.fromfile(Path(folder, LABELS), np.uint8, offset=8))
    return TensorDataset(images.view(-1, SIDE, SIDE), labels.long())

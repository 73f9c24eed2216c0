"""PyTorch's DataLoader over a dataset that shuffles itself, and shares itself among workers."""

from typing import Any

import torch
from torch.utils.data import DataLoader, IterableDataset

from bench.case import Measurement
from bench.contestants.photo_work import BATCH_ROWS, checked_rows
from bench.meters import timed


def after_one_epoch(photos: IterableDataset[Any], workers: int, epochs: int) -> Measurement:
    torch.set_num_threads(1)
    loader = DataLoader(photos, BATCH_ROWS, num_workers=workers, persistent_workers=True)

    def epoch() -> int:
        return sum(checked_rows(images, labels) for images, labels in loader)

    epoch()
    return timed(epoch, epochs)

"""PyTorch's DataLoader on the photos."""

import torch
from torch.utils.data import DataLoader
from torchvision.datasets import ImageFolder

from bench.case import Measurement
from bench.contestants.photo_work import BATCH_ROWS, checked_rows
from bench.contestants.torchvision_transform import DECODERS, TRANSFORM
from bench.meters import timed


def data_loader(folder: str, decoder: str, workers: int) -> Measurement:
    torch.set_num_threads(1)
    photos = ImageFolder(folder, transform=TRANSFORM, loader=DECODERS[decoder])
    order: list[int] = []
    loader = DataLoader(
        photos, BATCH_ROWS, sampler=order, num_workers=workers, persistent_workers=True
    )

    def epoch(rows: int) -> int:
        order[:] = torch.randperm(len(photos))[:rows].tolist()
        return sum(checked_rows(images, labels) for images, labels in loader)

    epoch(3 * BATCH_ROWS * workers)
    return timed(lambda: epoch(len(photos)))

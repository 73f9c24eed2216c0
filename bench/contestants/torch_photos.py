"""PyTorch's DataLoader on the photos."""

import os
from concurrent.futures import ThreadPoolExecutor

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
    return _steady_state(photos, workers, epochs=1)


def decoded_in_memory(folder: str, workers: int, epochs: int) -> Measurement:
    """The tensors keep the decoder's interleaved layout, which resizes fastest.

    Workers are forked, and share them. Without workers, PyTorch's own threads use the cores.
    """
    cores = len(os.sched_getaffinity(0))
    torch.set_num_threads(1 if workers else cores)
    photos = ImageFolder(folder, transform=TRANSFORM)
    paths = [path for path, _ in photos.samples]
    with ThreadPoolExecutor(cores) as pool:
        decoded = dict(zip(paths, pool.map(DECODERS["torchvision"], paths), strict=True))
    photos.loader = decoded.__getitem__
    return _steady_state(photos, workers, epochs)


def _steady_state(photos: ImageFolder, workers: int, epochs: int) -> Measurement:
    order: list[int] = []
    loader = DataLoader(
        photos, BATCH_ROWS, sampler=order, num_workers=workers, persistent_workers=workers > 0
    )

    def epoch(rows: int) -> int:
        order[:] = torch.randperm(len(photos))[:rows].tolist()
        return sum(checked_rows(images, labels) for images, labels in loader)

    epoch(3 * BATCH_ROWS * max(workers, 1))
    return timed(lambda: epoch(len(photos)), epochs)

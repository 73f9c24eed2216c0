"""The PyTorch datasets that every contestant loads, written as their users write them."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch.utils.data import Dataset, TensorDataset
from torchvision import transforms
from torchvision.datasets import ImageFolder

from bench.case import Measurement
from bench.contestants import photo_work, small_work
from bench.contestants.torchvision_transform import DECODERS, TRANSFORM
from bench.fashion_files import IMAGES, LABELS, SIDE
from bench.meters import timed

HDF5_FILE = "fashion.h5"
TO_TENSOR = transforms.ToTensor()


def fashion_arrays(folder: str | Path) -> tuple[Any, Any]:
    images = np.fromfile(Path(folder, IMAGES), np.uint8, offset=16).reshape(-1, SIDE, SIDE)
    return images, np.fromfile(Path(folder, LABELS), np.uint8, offset=8).astype(np.int64)


class Fashion(Dataset[Any]):
    """It does for each sample what torchvision's FashionMNIST does."""

    def __init__(self, folder: str) -> None:
        self.data, self.targets = map(torch.from_numpy, fashion_arrays(folder))

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, index: int) -> Any:
        return TO_TENSOR(Image.fromarray(self.data[index].numpy())), int(self.targets[index])


class Hdf5Rows(Dataset[Any]):
    """Each process opens the file when it first needs it."""

    def __init__(self, folder: str) -> None:
        self.path = Path(folder, HDF5_FILE)
        self.rows = len(self._open()[0])
        self.arrays: Any = None

    def __len__(self) -> int:
        return self.rows

    def __getitem__(self, index: int) -> Any:
        self.arrays = self.arrays or self._open()
        return self.arrays[0][index], self.arrays[1][index]

    def _open(self) -> tuple[Any, Any]:
        import h5py

        file = h5py.File(self.path)
        return file["image"], file["label"]


DATASETS: dict[str, Callable[[str], Any]] = {
    "tensors": lambda folder: TensorDataset(*map(torch.from_numpy, fashion_arrays(folder))),
    "pillow": Fashion,
    "hdf5": Hdf5Rows,
    "photos": lambda folder: ImageFolder(folder, TRANSFORM, loader=DECODERS["torchvision"]),
}


def batch_rows(kind: str) -> int:
    return photo_work.BATCH_ROWS if kind == "photos" else small_work.BATCH_ROWS


def warm_then_timed(
    batches: Callable[[], Iterable[Any]], keys: tuple[Any, Any], epochs: int
) -> Measurement:
    """`keys` index a batch's images and labels. The first epoch starts the processes."""

    def epoch() -> int:
        rows = 0
        for batch in batches():
            images, labels = batch[keys[0]], batch[keys[1]]
            assert len(images) == len(labels)
            rows += len(labels)
        return rows

    epoch()
    return timed(epoch, epochs)

"""Image batches that do not come from Headrace, to compare it with."""

import io
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from PIL import Image
from torch.utils.data import DataLoader, Dataset, default_collate

from workloads import files, photos
from workloads.image_classifier import Batch


class ForeignBatches(ABC):
    """A run keeps no cursor for these batches, so a pass must be able to start at any step."""

    @abstractmethod
    def __len__(self) -> int:
        """The steps in an epoch, the same on every rank."""

    @abstractmethod
    def slices(self, rank: int, world_size: int, epoch: int, first_step: int) -> Iterable[Batch]:
        """One rank's batches. The last may be empty."""

    def stats(self) -> dict[str, Any]:
        """What stands in the result in place of a Headrace loader's statistics."""
        return {}


@dataclass(frozen=True)
class RepeatedBatch(ForeignBatches):
    """One batch of noise again and again: what training does when loading is free."""

    rows: int
    image_size: int
    classes: int
    steps: int
    use_gpu: bool

    def __len__(self) -> int:
        return self.steps

    def slices(self, rank: int, world_size: int, epoch: int, first_step: int) -> Iterable[Batch]:
        random = torch.Generator().manual_seed(rank)
        images = torch.randn(self.rows, 3, self.image_size, self.image_size, generator=random)
        labels = torch.randint(self.classes, (self.rows,), generator=random)
        device = "cuda" if self.use_gpu else "cpu"
        return [{"image": images.to(device), "label": labels.to(device)}] * (len(self) - first_step)


@dataclass(frozen=True)
class TorchBatches(ForeignBatches):
    """PyTorch's DataLoader. Like Headrace, it cuts global batches and pads none of them."""

    samples: "PhotoFiles"
    global_batch_size: int
    shuffle: bool
    processes: int | None
    """None is one for each CPU of the worker, as Headrace's loader has a thread for each."""
    prefetch: int | None
    pin_memory: bool

    def _num_workers(self) -> int:
        # A run gives PyTorch as many threads as the worker has CPUs.
        return torch.get_num_threads() if self.processes is None else self.processes

    def stats(self) -> dict[str, Any]:
        return {"num_workers": self._num_workers()}

    def __len__(self) -> int:
        return math.ceil(len(self.samples) / self.global_batch_size)

    def slices(self, rank: int, world_size: int, epoch: int, first_step: int) -> Iterator[Batch]:
        order = torch.arange(len(self.samples))
        if self.shuffle:
            order = torch.randperm(len(order), generator=torch.Generator().manual_seed(epoch))
        steps = order.split(self.global_batch_size)[first_step:]
        yield from DataLoader(
            self.samples,
            batch_sampler=[step.tensor_split(world_size)[rank].tolist() for step in steps],
            collate_fn=_collate,
            num_workers=self._num_workers(),
            prefetch_factor=self.prefetch if self._num_workers() and self.prefetch else None,
            pin_memory=self.pin_memory,
        )


class PhotoFiles(Dataset[dict[str, Any]]):
    """Like torchvision's ImageFolder, but for S3 too. Without `classes` there are no labels."""

    def __init__(
        self, found: Sequence[files.File], classes: Sequence[str], size: int, training: bool
    ) -> None:
        from torchvision.transforms import v2

        self._files = found
        self._labels = {name: label for label, name in enumerate(classes)}
        crop = [v2.Resize(photos.resized_side(size)), v2.CenterCrop(size)]
        if training:
            crop = [v2.RandomResizedCrop(size, photos.SCALE, photos.RATIO, antialias=True)]
            crop.append(v2.RandomHorizontalFlip())
        to_float = v2.ToDtype(torch.float32, scale=True)
        self._transform = v2.Compose(
            [v2.PILToTensor(), *crop, to_float, v2.Normalize(photos.MEAN, photos.STD)]
        )

    def __len__(self) -> int:
        return len(self._files)

    def __getitem__(self, index: int) -> dict[str, Any]:
        file = self._files[index]
        with Image.open(io.BytesIO(files.read(file.address))) as picture:
            row = {"image": self._transform(picture.convert("RGB"))}
        if self._labels:
            row["label"] = self._labels[file.name.partition("/")[0]]
        return row


def _collate(rows: list[dict[str, Any]]) -> Any:
    return default_collate(rows) if rows else {"image": torch.empty(0)}

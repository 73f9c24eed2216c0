"""LitData on the photos, whose files it keeps unchanged in its chunks."""

import math
import os
from pathlib import Path
from typing import Any

import torch
from torchvision.datasets import ImageFolder

from bench import peers
from bench.case import Measurement
from bench.contestants.photo_work import BATCH_ROWS, checked_rows
from bench.contestants.torchvision_transform import DECODERS, TRANSFORM
from bench.inputs import kept, warm_page_cache
from bench.meters import timed

_CHUNKS_PER_CORE = 6


def data_loader(folder: str, converted: str, workers: int) -> Measurement:
    """Writes the photos to the folder `converted`, unless an earlier run has."""
    peers.activate("litdata")
    os.environ["LITDATA_DISABLE_VERSION_CHECK"] = "1"
    from litdata import StreamingDataLoader, StreamingDataset

    torch.set_num_threads(1)
    warm_page_cache(kept(Path(converted), lambda to: _convert(folder, to)))
    photos = StreamingDataset(converted, shuffle=True, transform=_prepare)
    loader = StreamingDataLoader(
        photos, batch_size=BATCH_ROWS, num_workers=workers, persistent_workers=True
    )

    def epoch() -> int:
        return sum(checked_rows(images, labels) for images, labels in loader)

    epoch()
    return timed(epoch)


def _prepare(sample: dict[str, Any]) -> tuple[torch.Tensor, int]:
    return TRANSFORM(DECODERS["torchvision"](sample["image"])), sample["label"]


def _convert(folder: str, to: Path) -> None:
    from litdata.streaming import Cache

    samples = ImageFolder(folder).samples
    chunks = _CHUNKS_PER_CORE * len(os.sched_getaffinity(0))
    to.mkdir()
    writer = Cache(str(to), chunk_size=math.ceil(len(samples) / chunks))
    for index, (path, label) in enumerate(samples):
        writer[index] = {"image": Path(path).read_bytes(), "label": label}
    writer.done()
    writer.merge()

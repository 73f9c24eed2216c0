"""The webdataset package on the photos."""

from pathlib import Path
from typing import Any

import torch
from webdataset import WebDataset

from bench.case import Measurement
from bench.contestants.torch_stream import after_one_epoch
from bench.contestants.torchvision_transform import DECODERS, TRANSFORM

_BUFFER_ROWS = 1000


def data_loader(folder: str, decoder: str, workers: int, epochs: int) -> Measurement:
    def prepare(sample: dict[str, Any]) -> tuple[torch.Tensor, int]:
        return TRANSFORM(DECODERS[decoder](sample["jpg"])), int(sample["cls"])

    shards = sorted(map(str, Path(folder).glob("*.tar")))
    photos = WebDataset(shards, shardshuffle=len(shards)).shuffle(_BUFFER_ROWS).map(prepare)
    return after_one_epoch(photos, workers, epochs)

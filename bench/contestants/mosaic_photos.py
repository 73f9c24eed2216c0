"""The mosaicml-streaming package on the photos, which it reads in place."""

import torch
from streaming import StreamingDataset

from bench.case import Measurement
from bench.contestants.photo_work import BATCH_ROWS
from bench.contestants.torch_stream import after_one_epoch
from bench.contestants.torchvision_transform import DECODERS, TRANSFORM


class _Photos(StreamingDataset):  # type: ignore[misc]
    def __init__(self, folder: str, decoder: str) -> None:
        super().__init__(local=folder, shuffle=True, batch_size=BATCH_ROWS)
        self._decode = DECODERS[decoder]

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        sample = super().__getitem__(index)
        return TRANSFORM(self._decode(sample["image"])), sample["label"]


def data_loader(folder: str, decoder: str, workers: int, epochs: int) -> Measurement:
    return after_one_epoch(_Photos(folder, decoder), workers, epochs)

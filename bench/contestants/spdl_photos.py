"""SPDL on the photos. Each thread makes whole batches; FFmpeg decodes, crops, resizes and flips."""

import math
import random
from collections.abc import Iterator

import torch
from torchvision.datasets import ImageFolder

from bench import peers
from bench.case import Measurement
from bench.contestants.photo_stream import steady_state
from bench.contestants.photo_work import BATCH_ROWS, MEAN, RATIO, SCALE, SIZE, STD

_Sample = tuple[str, int]

_CROP_ATTEMPTS = 10
_GAIN = 1 / (255 * torch.tensor(STD).view(3, 1, 1))
_OFFSET = -(torch.tensor(MEAN) / torch.tensor(STD)).view(3, 1, 1)


def pipeline(folder: str, epochs: int, threads: int) -> Measurement:
    peers.activate("spdl")
    peers.load_library("avdevice")  # It brings the rest of FFmpeg.
    from spdl.pipeline import PipelineBuilder

    torch.set_num_threads(1)
    samples = ImageFolder(folder).samples
    running = (
        PipelineBuilder()
        .add_source(_shuffled_for_ever(samples))
        .aggregate(BATCH_ROWS)
        .pipe(_load, concurrency=threads)
        .add_sink(2)
        # By default it would skip a batch that fails.
        .build(num_threads=threads, max_failures=0)
    )
    with running.auto_stop():
        return steady_state(iter(running), epochs * len(samples), threads)


def _shuffled_for_ever(samples: list[_Sample]) -> Iterator[_Sample]:
    while True:
        yield from random.sample(samples, len(samples))


def _load(samples: list[_Sample]) -> tuple[torch.Tensor, torch.Tensor]:
    from spdl import io

    images = torch.empty(len(samples), 3, SIZE, SIZE)
    for slot, (path, _) in zip(images, samples, strict=True):
        packets = io.demux_image(path)
        filters = _random_filters(packets.codec.width, packets.codec.height)
        pixels = io.to_torch(io.convert_frames(io.decode_packets(packets, filter_desc=filters)))
        # One image at a time stays in the processor's cache through these passes.
        slot.copy_(pixels.permute(2, 0, 1)).mul_(_GAIN).add_(_OFFSET)
    return images, torch.tensor([label for _, label in samples])


def _random_filters(width: int, height: int) -> str:
    columns, rows = _random_crop_size(width, height)
    left, top = random.randint(0, width - columns), random.randint(0, height - rows)
    flip = ",hflip" if random.getrandbits(1) else ""
    return (
        f"crop={columns}:{rows}:{left}:{top},scale={SIZE}:{SIZE}:flags=bilinear,format=rgb24{flip}"
    )


def _random_crop_size(width: int, height: int) -> tuple[int, int]:
    """Has torchvision's distribution, without its tensors, which would hold the GIL for longer."""
    for _ in range(_CROP_ATTEMPTS):
        area = width * height * random.uniform(*SCALE)
        ratio = math.exp(random.uniform(*map(math.log, RATIO)))
        columns, rows = round(math.sqrt(area * ratio)), round(math.sqrt(area / ratio))
        if 0 < columns <= width and 0 < rows <= height:
            return columns, rows
    return min(width, round(height * RATIO[1])), min(height, round(width / RATIO[0]))

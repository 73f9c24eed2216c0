"""The training of ResNet-50 that Headrace and DDP both do, and how it is timed."""

import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import nn
from torchvision.models import resnet50

Batch = Mapping[str, torch.Tensor]


@dataclass(frozen=True)
class Sizes:
    workers: int
    batch_rows: int
    """For each worker."""
    side: int
    rounds: int
    untimed_steps: int
    """At the start of each round. They use up the batches that a loader has made ahead."""
    timed_steps: int

    @property
    def round_steps(self) -> int:
        return self.untimed_steps + self.timed_steps


def sizes_for(gpus: int) -> Sizes:
    if gpus == 0:
        return Sizes(workers=2, batch_rows=2, side=32, rounds=1, untimed_steps=2, timed_steps=2)
    return Sizes(workers=gpus, batch_rows=128, side=224, rounds=3, untimed_steps=10, timed_steps=40)


def model_and_optimizer(device: torch.device) -> tuple[nn.Module, torch.optim.Optimizer]:
    torch.backends.cudnn.benchmark = True
    torch.manual_seed(0)
    model = resnet50(weights=None).to(device, memory_format=torch.channels_last)
    return model, torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)


def resident_batch(sizes: Sizes, device: torch.device) -> Batch:
    """A batch that is already on the device, so that a step with it waits for no data."""
    images = torch.randn(sizes.batch_rows, 3, sizes.side, sizes.side, device=device)
    labels = torch.arange(sizes.batch_rows, device=device) % 10
    return {"image": images.contiguous(memory_format=torch.channels_last), "label": labels}


def backward(model: nn.Module, batch: Batch) -> None:
    images = batch["image"]
    mixed = images.is_cuda and torch.cuda.is_bf16_supported(including_emulation=False)
    with torch.autocast(images.device.type, torch.bfloat16, enabled=mixed):
        loss = F.cross_entropy(model(images), batch["label"])
    loss.backward()


def step_seconds(
    batches: Iterable[Batch], step: Callable[[Batch], None], sizes: Sizes, device: torch.device
) -> float:
    """The mean over one round, whose `sizes.round_steps` batches are given."""
    times = []
    for done, batch in enumerate(batches, 1):
        step(batch)
        if done in (sizes.untimed_steps, sizes.round_steps):
            if device.type == "cuda":
                torch.cuda.synchronize(device)
            times.append(time.perf_counter())
    start, end = times
    return (end - start) / sizes.timed_steps

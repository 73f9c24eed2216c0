"""The models that Headrace and plain PyTorch both train, and how their steps are timed."""

import itertools
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torchvision.models import resnet50

import headrace as hr

Batch = Mapping[str, torch.Tensor]


@dataclass(frozen=True)
class Sizes:
    workers: int
    batch_rows: int
    """The images of each worker."""
    side: int
    tokens: int
    """In each of a worker's eight sequences."""
    layers: int
    first_steps: int
    """Headrace looks at the function's variables most often in these, so they are timed apart."""
    rounds: int
    untimed_steps: int
    """At the start of each round. They use up the batches that a loader has made ahead."""
    timed_steps: int

    @property
    def round_steps(self) -> int:
        return self.untimed_steps + self.timed_steps

    @property
    def all_steps(self) -> int:
        return self.untimed_steps + self.first_steps + self.rounds * self.round_steps

    def of_first_round(self) -> "Sizes":
        return replace(self, timed_steps=self.first_steps)


def sizes_for(gpus: int) -> Sizes:
    steps = {"first_steps": 250, "rounds": 3, "untimed_steps": 10, "timed_steps": 30}
    if gpus > 0:
        return Sizes(workers=gpus, batch_rows=128, side=224, tokens=1024, layers=12, **steps)
    steps = {"first_steps": 1, "rounds": 1, "untimed_steps": 1, "timed_steps": 2}
    return Sizes(workers=2, batch_rows=2, side=32, tokens=2, layers=1, **steps)


@dataclass(frozen=True)
class Work:
    model: nn.Module
    optimizer: torch.optim.Optimizer
    resident_batch: Batch
    """It is already on the device, so that a step with it waits for no data."""


def resnet(sizes: Sizes, device: torch.device) -> Work:
    torch.backends.cudnn.benchmark = True
    torch.manual_seed(0)
    model = resnet50(weights=None).to(device, memory_format=torch.channels_last)
    images = torch.randn(sizes.batch_rows, 3, sizes.side, sizes.side, device=device)
    batch = {
        "x": images.contiguous(memory_format=torch.channels_last),
        "label": torch.arange(sizes.batch_rows, device=device) % 10,
    }
    return Work(model, torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9), batch)


def transformer(sizes: Sizes, device: torch.device) -> Work:
    """It has the sizes of the smallest GPT-2."""
    torch.manual_seed(0)
    vocabulary, width = 50_304, 768
    with device:
        blocks = [
            nn.TransformerEncoderLayer(width, 12, 4 * width, 0, batch_first=True, norm_first=True)
            for _ in range(sizes.layers)
        ]
        words, head = nn.Embedding(vocabulary, width), nn.Linear(width, vocabulary, bias=False)
        words.weight = head.weight
        tokens = torch.randint(vocabulary, (8, sizes.tokens))
    model = nn.Sequential(words, *blocks, head, nn.Flatten(0, 1))
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    return Work(model, optimizer, {"x": tokens, "label": tokens.flatten()})


def perceptron(_: Sizes, device: torch.device) -> Work:
    """The host limits so small a step, so all of Headrace's own work shows."""
    torch.manual_seed(0)
    with device:
        hidden = nn.Linear(784, 512), nn.ReLU(), nn.Linear(512, 512), nn.ReLU()
        model = nn.Sequential(*hidden, nn.Linear(512, 10))
        batch = {"x": torch.randn(256, 784), "label": torch.arange(256) % 10}
    return Work(model, torch.optim.AdamW(model.parameters(), fused=True), batch)


MODELS = {"ResNet-50": resnet, "a transformer": transformer, "a perceptron": perceptron}


def sizes_of(model: str, sizes: Sizes) -> Sizes:
    """A round of the perceptron needs more steps to last a second."""
    longer = replace(sizes, timed_steps=25 * sizes.timed_steps)
    return longer if MODELS[model] is perceptron else sizes


def backward(model: nn.Module, batch: Batch) -> torch.Tensor:
    """Returns the loss."""
    inputs = batch["x"]
    mixed = inputs.is_cuda and torch.cuda.is_bf16_supported(including_emulation=False)
    with torch.autocast(inputs.device.type, torch.bfloat16, enabled=mixed):
        loss = F.cross_entropy(model(inputs), batch["label"])
    loss.backward()
    return loss


def resident_rounds(ctx: hr.Context, work: Work, rounds: Sequence[Sizes]) -> list[float]:
    """The rows of the loader "ticks" only give the resident batch its place in the run. The rounds
    share one loop, as each loop costs a copy of the state to main memory."""
    ticks = ctx.batches("ticks", ctx.steps + sum(it.round_steps for it in rounds))
    return headrace_rounds(ctx, work, (work.resident_batch for _ in ticks), rounds)


def headrace_rounds(
    ctx: hr.Context, work: Work, batches: Iterable[Batch], rounds: Sequence[Sizes]
) -> list[float]:
    def step(batch: Batch) -> None:
        ctx.log(loss=backward(work.model, batch))
        ctx.step()

    return step_seconds(batches, step, rounds, ctx.device)


def ticks(sizes: Sizes) -> hr.Loader:
    rows = np.arange(sizes.workers * (sizes.all_steps + 1))
    return hr.Loader(hr.from_numpy(tick=rows), batch_size=1)


def step_seconds(
    batches: Iterable[Batch],
    step: Callable[[Batch], None],
    rounds: Sequence[Sizes],
    device: torch.device,
) -> list[float]:
    """The mean over each round. `batches` has those of all rounds."""
    ends = itertools.accumulate(it.round_steps for it in rounds)
    spans = [(end - it.timed_steps, end) for it, end in zip(rounds, ends, strict=True)]
    times = dict.fromkeys(itertools.chain(*spans), 0.0)
    for done, batch in enumerate(batches, 1):
        step(batch)
        if done in times:
            if device.type == "cuda":
                torch.cuda.synchronize(device)
            times[done] = time.perf_counter()
    return [(times[end] - times[start]) / (end - start) for start, end in spans]

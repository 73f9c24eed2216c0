"""An ordinary PyTorch training loop whose batches come from Headrace."""

import time
from dataclasses import dataclass

import torch
from torch import nn
from tqdm import tqdm

import headrace as hr
from headrace import image

_NORMALIZE = image.Normalize([0.286], [0.353])


@dataclass(frozen=True)
class Outcome:
    accuracy: float
    images: int
    training_seconds: float
    wait_seconds: float


def train(training_set: hr.Dataset, test_set: hr.Dataset, epochs: int) -> Outcome:
    """Trains on 28 x 28 grey images of ten classes, and prints each epoch's test accuracy."""
    torch.manual_seed(0)
    # So small a model gains little from more threads, and they stall on a busy machine.
    torch.set_num_threads(1)
    model = _classifier()
    optimizer = torch.optim.Adam(model.parameters(), lr=2e-3)
    batches = hr.Loader(
        training_set.decode_image("image", _NORMALIZE), batch_size=128, shuffle=True, output="torch"
    )
    test_batches = hr.Loader(
        test_set.decode_image("image", _NORMALIZE), batch_size=1000, output="torch"
    )

    accuracy = seconds = 0.0
    for epoch in range(1, epochs + 1):
        start = time.perf_counter()
        for batch in tqdm(batches, desc=f"Epoch {epoch}/{epochs}", unit="batch", leave=False):
            loss = nn.functional.cross_entropy(model(batch["image"]), batch["label"])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        seconds += time.perf_counter() - start
        accuracy = _count_hits(model, test_batches) / len(test_set)
        print(f"Epoch {epoch}/{epochs}: test accuracy {accuracy:.1%}", flush=True)

    stats = batches.stats()
    return Outcome(accuracy, int(stats["rows"]), seconds, stats["wait_seconds"])


def _classifier() -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(1, 16, kernel_size=5, stride=2, padding=2),
        nn.ReLU(),
        nn.Conv2d(16, 32, kernel_size=3, stride=2, padding=1),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(32 * 7 * 7, 10),
    )


def _count_hits(model: nn.Module, batches: hr.Loader) -> int:
    with torch.no_grad():
        return sum(int((model(b["image"]).argmax(1) == b["label"]).sum()) for b in batches)

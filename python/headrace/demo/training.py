"""What each worker runs: an ordinary PyTorch loop, whose state is attached to the run."""

import time

import torch
from torch import nn

import headrace as hr
from headrace import image
from headrace.demo.ledger import Ledger

GLOBAL_BATCH_SIZE = 128

_NORMALIZE = image.Normalize([0.286], [0.353])


def loaders(training_set: hr.Dataset, test_set: hr.Dataset) -> dict[str, hr.Loader]:
    training_rows = training_set.decode_image("image", _NORMALIZE)
    test_rows = test_set.decode_image("image", _NORMALIZE)
    return {
        "train": hr.Loader(
            training_rows, global_batch_size=GLOBAL_BATCH_SIZE, shuffle=True, output="torch"
        ),
        "test": hr.Loader(test_rows, global_batch_size=1000, output="torch"),
    }


def train(ctx: hr.Context) -> None:
    """Trains on 28 x 28 grey images of ten classes, and reports after each epoch."""
    torch.manual_seed(0)
    # So small a model gains little from more threads, and they stall on a busy machine.
    torch.set_num_threads(1)
    batches, test_batches = ctx.data["train"], ctx.data["test"]
    model = _classifier()
    optimizer = torch.optim.Adam(model.parameters(), lr=2e-3)
    ledger = Ledger(len(batches.dataset))
    seconds = {"training_seconds": 0.0, "wait_seconds": 0.0}
    ctx.attach(model=model, optimizer=optimizer, ledger=ledger, seconds=seconds)

    for _ in ctx.epochs(ctx.config["epochs"]):
        before = _clocks(batches)
        for batch in batches:
            ledger.record(ctx.gather(batch.ids))
            nn.functional.cross_entropy(model(batch["image"]), batch["label"]).backward()
            ctx.step()
            # Step by step, so that a recovery keeps the times of the committed ones.
            now = _clocks(batches)
            seconds.update({name: seconds[name] + now[name] - before[name] for name in now})
            before = now
        with torch.no_grad():
            hits = sum(int((model(b["image"]).argmax(1) == b["label"]).sum()) for b in test_batches)
        accuracy = ctx.sum(hits) / len(test_batches.dataset)
        ctx.report({"accuracy": accuracy, **ledger.close_epoch(), **seconds})


def _clocks(batches: hr.Loader) -> dict[str, float]:
    waited = batches.stats()["wait_seconds"]
    return {"training_seconds": time.perf_counter(), "wait_seconds": waited}


def _classifier() -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(1, 16, kernel_size=5, stride=2, padding=2),
        nn.ReLU(),
        nn.Conv2d(16, 32, kernel_size=3, stride=2, padding=1),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(32 * 7 * 7, 10),
    )

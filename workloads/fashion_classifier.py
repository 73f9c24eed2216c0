"""A small dense network on Fashion-MNIST, as one function for both `hr.fit` and `hr.tune`."""

import torch
import torch.nn.functional as F
from torch import nn

import headrace as hr
from workloads import fashion_images
from workloads.fashion_images import CLASSES, SIDE

GLOBAL_BATCH_ROWS = 64
TEST_BATCH_ROWS = 1000
WIDTH = 512


def loaders(root: str) -> dict[str, hr.Loader]:
    training, test = fashion_images.read(root, "train"), fashion_images.read(root, "t10k")
    return {
        "train": hr.Loader(
            training, global_batch_size=GLOBAL_BATCH_ROWS, shuffle=True, output="torch"
        ),
        "test": hr.Loader(test, global_batch_size=TEST_BATCH_ROWS, output="torch"),
    }


def train(ctx: hr.Context) -> None:
    """The config has `lr`, `epochs` and, to cut each epoch short, `epoch_steps`."""
    torch.manual_seed(0)
    model = _network().to(ctx.device)
    optimizer = torch.optim.SGD(model.parameters(), lr=ctx.config["lr"])
    ctx.attach(model=model, optimizer=optimizer)
    epoch_steps = ctx.config.get("epoch_steps")
    for _ in ctx.epochs(ctx.config["epochs"]):
        for batch in ctx.data["train"]:
            if batch.step == epoch_steps:
                break
            _loss(model, batch, "mean").backward()
            ctx.step()
        with torch.no_grad():
            total = sum(float(_loss(model, batch, "sum")) for batch in ctx.data["test"])
        ctx.report(loss=ctx.sum(total) / len(ctx.data["test"].dataset))


def _network() -> nn.Module:
    return nn.Sequential(
        nn.Flatten(),
        nn.Linear(SIDE * SIDE, WIDTH),
        nn.ReLU(),
        nn.Linear(WIDTH, WIDTH),
        nn.ReLU(),
        nn.Linear(WIDTH, CLASSES),
    )


def _loss(model: nn.Module, batch: hr.Batch, reduction: str) -> torch.Tensor:
    return F.cross_entropy(model(batch["image"] / 255), batch["label"], reduction=reduction)

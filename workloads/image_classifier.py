"""The image workloads' models, and how they are trained and judged."""

import argparse
import itertools
from collections.abc import Callable, Iterable, Mapping

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

import headrace as hr

Batch = Mapping[str, torch.Tensor]
Architecture = Callable[..., nn.Module]


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model",
        choices=["resnet50", "small"],
        default="resnet50",
        help="small is four convolutions, for CPUs",
    )


def architecture(name: str) -> Architecture:
    """Call this in the driver: new workers start with torchvision loaded only if it has it."""
    if name == "small":
        return small_network
    from torchvision.models import resnet50

    made: Architecture = resnet50
    return made


def small_network(num_classes: int) -> nn.Module:
    """Has no batch statistics, so its training does not depend on the number of workers."""
    layers: list[nn.Module] = []
    for before, after in itertools.pairwise((3, 16, 32, 64, 64)):
        layers += [nn.Conv2d(before, after, 3, stride=2, padding=1), nn.GroupNorm(4, after)]
        layers.append(nn.ReLU())
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, num_classes))


class Classifier:
    """A model and its optimiser for one call of the training function."""

    def __init__(self, ctx: hr.Context, make: Architecture, classes: int) -> None:
        torch.manual_seed(0)
        self._ctx = ctx
        self._model = make(num_classes=classes).to(ctx.device)
        optimizer = torch.optim.SGD(self._model.parameters(), lr=0.1, momentum=0.9)
        self.parts = {"model": self._model, "optimizer": optimizer}
        """What to attach."""

    def backward(self, batch: Batch) -> None:
        if len(batch["image"]):
            loss = F.cross_entropy(*self._logits_and_labels(batch))
            loss.backward()
            self._ctx.log(loss=loss)

    def validate(self, batches: Iterable[Batch]) -> dict[str, float]:
        """The top-1 accuracy over the batches of all ranks, and the counts behind it."""
        self._model.eval()
        totals = np.zeros(2, np.int64)
        with torch.no_grad():
            for batch in batches:
                if len(batch["image"]):
                    logits, labels = self._logits_and_labels(batch)
                    totals += [int((logits.argmax(1) == labels).sum()), len(labels)]
        self._model.train()
        hits, rows = self._ctx.sum(totals).tolist()
        return {"accuracy": hits / rows, "validation_correct": hits, "validation_rows": rows}

    def _logits_and_labels(self, batch: Batch) -> tuple[torch.Tensor, torch.Tensor]:
        device = self._ctx.device
        images, labels = (batch[name].to(device, non_blocking=True) for name in ("image", "label"))
        return self._model(images), labels

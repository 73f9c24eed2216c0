"""The model and the loss that every contestant trains."""

import torch
from torch import nn

from bench.contestants.train_plan import threads_per_worker
from bench.fashion_files import CLASSES, SIDE


def model_and_optimizer() -> tuple[nn.Module, torch.optim.Optimizer]:
    torch.set_num_threads(threads_per_worker())
    torch.manual_seed(0)
    model = nn.Sequential(
        nn.Flatten(),
        nn.Linear(SIDE * SIDE, 512),
        nn.ReLU(),
        nn.Linear(512, 512),
        nn.ReLU(),
        nn.Linear(512, CLASSES),
    )
    return model, torch.optim.SGD(model.parameters(), lr=1e-3)


def loss_of(model: nn.Module, images: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    assert images.dtype == torch.uint8, images.dtype
    return nn.functional.cross_entropy(model(images / 255), labels)

"""The training loop of both peers: DDP over tensors in memory, which it slices without a loader."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.distributed as dist
from torch import nn

from bench.contestants.step_log import StepLog
from bench.contestants.train_plan import EPOCHS, GLOBAL_BATCH_ROWS, WORKERS, Plan
from bench.contestants.train_work import loss_of, model_and_optimizer
from bench.fashion_files import IMAGES, LABELS, SIDE

State = dict[str, Any]


def train(
    folder: str,
    logs: str,
    plan: Plan,
    wrap: Callable[[nn.Module], nn.Module],
    restored: State | None,
    checkpoint: Callable[[State], None],
) -> None:
    """Every rank calls `checkpoint` at the end of each epoch."""
    rank = dist.get_rank()
    images = _read_idx(Path(folder, IMAGES), dimensions=3).view(-1, SIDE, SIDE)
    labels = _read_idx(Path(folder, LABELS), dimensions=1).long()
    model, optimizer = model_and_optimizer()
    if restored:
        model.load_state_dict(restored["model"])
        optimizer.load_state_dict(restored["optimizer"])
    ddp = wrap(model)

    with StepLog(logs, plan, rank) as log:
        for epoch in range(restored["epoch"] + 1 if restored else 0, EPOCHS):
            order = torch.randperm(len(labels), generator=torch.Generator().manual_seed(epoch))
            batches = order[rank::WORKERS].split(GLOBAL_BATCH_ROWS // WORKERS)
            for step, rows in enumerate(batches, epoch * plan.epoch_steps):
                loss = loss_of(ddp, images.index_select(0, rows), labels.index_select(0, rows))
                log.die_if_due(step)
                loss.backward()
                optimizer.step()
                optimizer.zero_grad()
                log.committed(step, len(rows))
                if step == plan.last_step:
                    return
            checkpoint(
                {"epoch": epoch, "model": model.state_dict(), "optimizer": optimizer.state_dict()}
            )


def _read_idx(path: Path, dimensions: int) -> torch.Tensor:
    return torch.from_numpy(np.fromfile(path, np.uint8, offset=4 + 4 * dimensions))

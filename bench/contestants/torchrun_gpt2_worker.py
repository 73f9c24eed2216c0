"""The script that torchrun runs in each worker for GPT-2."""

import json
import sys
import time
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

from bench.contestants.gpt2_log import WorkerLog
from bench.contestants.gpt2_plan import MAX_STEPS, Plan, tokens
from bench.contestants.gpt2_work import loss_of, model_and_optimizer
from bench.contestants.train_plan import WORKERS


def _main(logs: str, checkpoint: str, schedule: dict[str, Any], ddp: dict[str, Any]) -> None:
    plan, saved = Plan(**schedule), Path(checkpoint)
    dist.init_process_group("gloo")
    rank = dist.get_rank()
    rows = torch.from_numpy(tokens(plan))[rank::WORKERS]
    model, optimizer = model_and_optimizer(plan.small)
    first_step = 0
    if saved.exists():
        restored = torch.load(saved, mmap=True)
        model.load_state_dict(restored["model"])
        optimizer.load_state_dict(restored["optimizer"])
        first_step = restored["step"] + 1
    wrapped = DistributedDataParallel(model, **ddp)

    log = WorkerLog(logs, plan, rank, saved.name)
    for step in range(first_step, MAX_STEPS):
        began = time.monotonic()
        loss = loss_of(wrapped, rows[step : step + 1])
        log.die_if_due(step)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        log.committed(step, int(rows[step].sum()), began)
        if log.recovering:
            break
        if step == plan.checkpoint_step and rank == 0:
            state = {"step": step, "model": model.state_dict(), "optimizer": optimizer.state_dict()}
            torch.save(state, saved.with_suffix(".partial"))
            saved.with_suffix(".partial").replace(saved)
    dist.destroy_process_group()


if __name__ == "__main__":
    _main(**json.loads(sys.argv[1]))

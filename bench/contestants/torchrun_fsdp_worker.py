"""The script that torchrun runs in each worker for GPT-2 under FSDP2."""

import json
import sys
import time
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.checkpoint.state_dict import get_state_dict, set_optimizer_state_dict
from torch.distributed.checkpoint.state_dict_loader import load
from torch.distributed.checkpoint.state_dict_saver import save
from torch.distributed.device_mesh import DeviceMesh, init_device_mesh

from bench.contestants.fsdp_work import initialize, sharded_model_and_optimizer
from bench.contestants.gpt2_log import WorkerLog
from bench.contestants.gpt2_plan import Plan, tokens
from bench.contestants.gpt2_work import loss_of

_METADATA = "checkpoint/.metadata"


def _mesh(plan: Plan) -> DeviceMesh:
    if plan.shard_size is None:
        return init_device_mesh("cpu", (plan.workers,), mesh_dim_names=("shard",))
    shape = plan.workers // plan.shard_size, plan.shard_size
    return init_device_mesh("cpu", shape, mesh_dim_names=("replicate", "shard"))


def _state(model: nn.Module, optimizer: torch.optim.Optimizer, step: int) -> dict[str, Any]:
    weights, moments = get_state_dict(model, optimizer)
    # The head is tied to the embedding, so it need not be written and read a second time.
    del weights["lm_head.weight"]
    return {"step": step, "model": weights, "optimizer": moments}


def _restore(model: nn.Module, optimizer: torch.optim.Optimizer, checkpoint: Path) -> int:
    """Returns the step that the checkpoint follows. The weights are read in place."""
    state = _state(model, optimizer, step=0)
    load(state, checkpoint_id=checkpoint)
    set_optimizer_state_dict(model, optimizer, state["optimizer"])
    return int(state["step"])


def _main(logs: str, schedule: dict[str, Any]) -> None:
    plan, metadata = Plan(**schedule), Path(logs, _METADATA)
    dist.init_process_group("gloo")
    rank, mesh = dist.get_rank(), _mesh(plan)
    shape = plan.steps, plan.workers, plan.sequences, -1
    rows = torch.from_numpy(tokens(plan)).view(shape)[:, rank]
    model, optimizer = sharded_model_and_optimizer(plan, mesh)
    first_step = 0
    if metadata.exists():
        first_step = _restore(model, optimizer, metadata.parent) + 1
    else:
        initialize(model, mesh)

    log = WorkerLog(logs, plan, rank, _METADATA)
    for step in range(first_step, plan.steps):
        began = time.monotonic()
        loss = loss_of(model, rows[step])
        log.die_if_due(step)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        log.committed(step, int(rows[step].sum()), began)
        if log.recovering:
            break
        if step == plan.checkpoint_step:
            save(_state(model, optimizer, step), checkpoint_id=metadata.parent)
    dist.destroy_process_group()


if __name__ == "__main__":
    _main(**json.loads(sys.argv[1]))

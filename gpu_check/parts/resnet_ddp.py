"""ResNet-50's step under DDP with its best settings, on a batch that is already on the device."""

import itertools
import json
import os
from pathlib import Path

import torch
import torch.distributed as dist
from torch.multiprocessing.spawn import spawn
from torch.nn.parallel import DistributedDataParallel

from gpu_check.parts import resnet_work
from gpu_check.parts.resnet_work import Batch, Sizes


def step_seconds(sizes: Sizes, on_gpus: bool, work: Path) -> list[float]:
    """Rank 0's mean in each round."""
    result = work / "ddp.json"
    spawn(_worker, (sizes, on_gpus, work / "ddp-store", result), nprocs=sizes.workers)
    rounds: list[float] = json.loads(result.read_text())
    return rounds


def _worker(rank: int, sizes: Sizes, on_gpus: bool, store: Path, result: Path) -> None:
    os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
    os.environ.setdefault("NCCL_SOCKET_IFNAME", "lo")
    torch.set_num_threads(max(1, len(os.sched_getaffinity(0)) // sizes.workers))
    device = torch.device("cuda", rank) if on_gpus else torch.device("cpu")
    if on_gpus:
        torch.cuda.set_device(device)
    backend = "nccl" if on_gpus else "gloo"
    dist.init_process_group(backend, f"file://{store}", rank=rank, world_size=sizes.workers)
    model, optimizer = resnet_work.model_and_optimizer(device)
    wrapped = DistributedDataParallel(model, gradient_as_bucket_view=True, static_graph=True)
    resident = resnet_work.resident_batch(sizes, device)

    def step(batch: Batch) -> None:
        resnet_work.backward(wrapped, batch)
        optimizer.step()
        optimizer.zero_grad()

    rounds = [
        resnet_work.step_seconds(itertools.repeat(resident, sizes.round_steps), step, sizes, device)
        for _ in range(sizes.rounds)
    ]
    if rank == 0:
        result.write_text(json.dumps(rounds))
    dist.destroy_process_group()

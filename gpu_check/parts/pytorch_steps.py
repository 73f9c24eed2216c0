"""Each model's step in a plain loop, and under DDP with its best settings. Neither logs."""

import itertools
import json
import os
from pathlib import Path

import torch
import torch.distributed as dist
from torch.multiprocessing.spawn import spawn
from torch.nn.parallel import DistributedDataParallel

from gpu_check.parts import models
from gpu_check.parts.models import Batch, Sizes, Work


def step_seconds(sizes: Sizes, on_gpus: bool, work: Path) -> dict[str, dict[str, list[float]]]:
    """Rank 0's mean in each round, by model, and by "plain" or "DDP"."""
    result = work / "ddp.json"
    spawn(_worker, (sizes, on_gpus, work / "ddp-store", result), nprocs=sizes.workers)
    rounds: dict[str, dict[str, list[float]]] = json.loads(result.read_text())
    return rounds


def _rounds(work: Work, with_ddp: bool, sizes: Sizes, device: torch.device) -> list[float]:
    model = work.model
    if with_ddp:
        model = DistributedDataParallel(model, gradient_as_bucket_view=True, static_graph=True)

    def step(batch: Batch) -> None:
        models.backward(model, batch)
        work.optimizer.step()
        work.optimizer.zero_grad()

    batches = itertools.repeat(work.resident_batch, sizes.rounds * sizes.round_steps)
    return models.step_seconds(batches, step, [sizes] * sizes.rounds, device)


def _worker(rank: int, sizes: Sizes, on_gpus: bool, store: Path, result: Path) -> None:
    os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
    os.environ.setdefault("NCCL_SOCKET_IFNAME", "lo")
    torch.set_num_threads(max(1, len(os.sched_getaffinity(0)) // sizes.workers))
    device = torch.device("cuda", rank) if on_gpus else torch.device("cpu")
    if on_gpus:
        torch.cuda.set_device(device)
    backend = "nccl" if on_gpus else "gloo"
    dist.init_process_group(backend, f"file://{store}", rank=rank, world_size=sizes.workers)
    rounds = {
        name: {
            kind: _rounds(make(sizes, device), kind == "DDP", models.sizes_of(name, sizes), device)
            for kind in ("plain", "DDP")
        }
        for name, make in models.MODELS.items()
    }
    if rank == 0:
        result.write_text(json.dumps(rounds))
    dist.destroy_process_group()

"""The script that torchrun runs in each worker."""

import functools
import json
import sys
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

from bench.contestants import ddp_loop
from bench.contestants.train_plan import Plan


def _main(folder: str, logs: str, rows: int, kill: bool, ddp: dict[str, Any]) -> None:
    saved = Path(logs, "checkpoint.pt")

    def checkpoint(state: ddp_loop.State) -> None:
        if dist.get_rank() == 0:
            partial = saved.with_suffix(".partial")
            torch.save(state, partial)
            partial.replace(saved)

    dist.init_process_group("gloo")
    wrap = functools.partial(DistributedDataParallel, **ddp)
    restored = torch.load(saved) if saved.exists() else None
    ddp_loop.train(folder, logs, Plan(rows, kill), wrap, restored, checkpoint)
    dist.destroy_process_group()


if __name__ == "__main__":
    _main(**json.loads(sys.argv[1]))

"""Kills a worker while it trains under NCCL. The weights must be those of an undisturbed run."""

import os
import signal
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import nn

import headrace as hr
from gpu_check.outcome import Outcome, Record
from gpu_check.shared_nccl import OverNccl

_EPOCHS = 3
_EPOCH_STEPS = 10
_FATAL_STEP = 15
_BATCH_ROWS = 64
_WIDTH = 1024


def _train(ctx: hr.Context) -> dict[str, Any]:
    os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
    torch.use_deterministic_algorithms(True)
    torch.manual_seed(0)
    hidden = [it for _ in range(3) for it in (nn.Linear(_WIDTH, _WIDTH), nn.ReLU(), nn.Dropout())]
    model = nn.Sequential(*hidden, nn.Linear(_WIDTH, 1)).to(ctx.device)
    ctx.attach(model=model, optimizer=torch.optim.AdamW(model.parameters()))
    killed, resumed = ctx.config["marks"] / "killed", ctx.config["marks"] / "resumed"
    for _ in ctx.epochs(_EPOCHS):
        for batch in ctx.data["train"]:
            loss = F.mse_loss(model(batch["x"]), batch["x"][:, :1])
            # A single worker has no gradients to exchange, and would never make a communicator.
            dist.all_reduce(loss.detach().clone())
            due = ctx.config["kill"] and (ctx.steps, ctx.rank) == (_FATAL_STEP, ctx.world_size - 1)
            if due and not killed.exists():
                killed.write_text(repr(time.monotonic()))
                os.kill(os.getpid(), signal.SIGKILL)
            loss.backward()
            ctx.step()
            if ctx.rank == 0 and ctx.steps > _FATAL_STEP and not resumed.exists():
                resumed.write_text(repr(time.monotonic()))
        ctx.report()
    return {name: weight.cpu() for name, weight in model.state_dict().items()}


def _fit(workers: int, on_gpus: bool, marks: Path, kill: bool) -> hr.Result:
    marks.mkdir()
    values = np.random.default_rng(0).standard_normal((_EPOCH_STEPS * _BATCH_ROWS, _WIDTH))
    rows = hr.from_numpy(x=values.astype(np.float32))
    shared = on_gpus and workers > torch.cuda.device_count()
    devices: dict[str, Any] = {"gpus_per_worker": 1 / workers} if shared else {}
    return hr.fit(
        OverNccl(_train) if shared else _train,
        config={"marks": marks, "kill": kill},
        data={
            "train": hr.Loader(rows, global_batch_size=_BATCH_ROWS, shuffle=True, output="torch")
        },
        workers=workers,
        use_gpu=on_gpus,
        backend="nccl" if on_gpus and not shared else "gloo",
        **devices,
    )


def _check(workers: int, gpus: int, work: Path) -> Outcome:
    who = "the only worker" if workers == 1 else f"one of {workers} workers"
    name = f"a kill of {who} under {'NCCL' if gpus else 'Gloo'}"
    if 0 < gpus < workers:
        name += ", on a shared GPU"
    marks = work / f"killed-{workers}"
    calm = _fit(workers, gpus > 0, work / f"calm-{workers}", kill=False)
    disturbed = _fit(workers, gpus > 0, marks, kill=True)
    failures = calm.status["failures"], disturbed.status["failures"]
    if failures != (0, 1):
        return Outcome(name, "failed", f"the two runs had {failures} failures, and not (0, 1)")
    if differing := [key for key, it in calm.value.items() if not it.equal(disturbed.value[key])]:
        return Outcome(name, "failed", f"{', '.join(differing)} differ from an undisturbed run's")
    seconds = float((marks / "resumed").read_text()) - float((marks / "killed").read_text())
    detail = f"the same weights, bit for bit; {seconds:.2f} s until the lost step was committed"
    return Outcome(name, "passed", detail, {"recovery_seconds": seconds})


def main(record: Record, work: Path) -> None:
    for workers in (1, 2):
        record.add(_check(workers, torch.cuda.device_count(), work))


if __name__ == "__main__":
    main(Record(Path(sys.argv[1])), Path(sys.argv[2]))

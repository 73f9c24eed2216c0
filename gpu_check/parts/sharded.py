"""Kills a worker of a model under FSDP2, and resumes such a model on fewer workers.

The weights must be those of an undisturbed run that does not shard the model.
"""

import math
import os
import signal
import sys
import time
import traceback
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torch.distributed.fsdp import fully_shard

import headrace as hr
from gpu_check.outcome import Outcome, Record
from gpu_check.shared_nccl import OverNccl

_EPOCHS = 3
_EPOCH_STEPS = 5
_FATAL_STEP = 7
_BATCH_ROWS = 30
# This width is odd, so the shards are uneven.
_WIDTH = 255
_TOLERANCE = 1e-10
_PROGRESS_SECONDS = 30

Weights = dict[str, torch.Tensor]


@dataclass(frozen=True)
class _Run:
    """One call of `hr.fit`. Calls with the same `folder` continue each other."""

    folder: Path
    workers: int
    shard_size: int | None = None
    shards: bool = True
    kills: bool = False
    epochs: int = _EPOCHS
    over_gloo: bool = False
    """Whether workers that share a GPU use Gloo, as they do outside this check."""


def _train(ctx: hr.Context) -> Weights:
    run: _Run = ctx.config
    torch.manual_seed(0)
    blocks = [nn.Sequential(nn.Linear(_WIDTH, _WIDTH), nn.Tanh()) for _ in range(3)]
    model = nn.Sequential(*blocks, nn.Linear(_WIDTH, 1)).to(ctx.device, torch.float64)
    for module in [*blocks, model] if run.shards else []:
        fully_shard(module, mesh=ctx.mesh)
    # With a large epsilon, AdamW does not magnify the rounding that depends on the workers.
    ctx.attach(model=model, optimizer=torch.optim.AdamW(model.parameters(), eps=1e-3))
    killed = run.folder / "killed"
    for _ in ctx.epochs(run.epochs):
        for batch in ctx.data["train"]:
            loss = F.mse_loss(model(batch["x"]), batch["x"][:, :1])
            due = run.kills and (ctx.steps, ctx.rank) == (_FATAL_STEP, run.workers - 1)
            if due and not killed.exists():
                _die_after_a_checkpoint(run.folder)
            loss.backward()
            ctx.step()
            if ctx.rank == 0:
                with (run.folder / "commits").open("a") as commits:
                    print(ctx.steps, time.monotonic(), file=commits)
        ctx.report()
    return model.state_dict()


def _die_after_a_checkpoint(folder: Path) -> None:
    """Without a checkpoint, a single worker would start afresh, and so restore nothing."""
    while not any(folder.glob("run/checkpoints/*/headrace-manifest.json")):
        time.sleep(0.01)
    (folder / "killed").write_text(repr(time.monotonic()))
    os.kill(os.getpid(), signal.SIGKILL)


def _fit(run: _Run) -> hr.Result:
    run.folder.mkdir(exist_ok=True)
    values = np.random.default_rng(0).standard_normal((_EPOCH_STEPS * _BATCH_ROWS, _WIDTH))
    rows = hr.from_numpy(x=values)
    gpus = torch.cuda.device_count()
    devices: dict[str, Any] = {"gpus_per_worker": 1 / math.ceil(run.workers / gpus)} if gpus else {}
    return hr.fit(
        OverNccl(_train) if 0 < gpus < run.workers and not run.over_gloo else _train,
        config=run,
        data={
            "train": hr.Loader(rows, global_batch_size=_BATCH_ROWS, shuffle=True, output="torch")
        },
        workers=run.workers,
        shard_size=run.shard_size,
        backend="nccl" if run.workers <= gpus else "gloo",
        storage=run.folder / "run",
        max_failures=int(run.kills),
        progress_timeout=_PROGRESS_SECONDS,
        **devices,
    )


def _judge(name: str, runs: list[_Run], redone_steps: int, expected: Weights) -> Outcome:
    *_, result = [_fit(run) for run in runs]
    folder = runs[0].folder
    # Unlike Python's max, this one does not pass over a NaN.
    errors = torch.stack([(result.value[key] - it).abs().max() for key, it in expected.items()])
    if not (error := errors.max().item()) <= _TOLERANCE:
        return Outcome(name, "failed", f"the weights are {error:.1e} from an undisturbed run's")
    commits = np.loadtxt(folder / "commits")
    if (redone := len(commits) - _EPOCHS * _EPOCH_STEPS) != redone_steps:
        return Outcome(name, "failed", f"{redone} steps were redone, and not {redone_steps}")
    detail = f"the same weights within {error:.0e}; {redone} steps redone"
    if not runs[0].kills:
        return Outcome(name, "passed", detail)
    killed_at = float((folder / "killed").read_text())
    seconds = next(at for step, at in commits.tolist() if step > _FATAL_STEP) - killed_at
    detail += f"; {seconds:.2f} s until the lost step was committed"
    return Outcome(name, "passed", detail, {"recovery_seconds": seconds})


def _carrier(run: _Run) -> str:
    gpus = torch.cuda.device_count()
    if 0 < gpus < run.workers:
        return f"{'Gloo' if run.over_gloo else 'NCCL'}, on shared GPUs"
    return "NCCL" if gpus else "Gloo"


def main(record: Record, work: Path) -> None:
    folder = work / "sharded"
    folder.mkdir()
    expected = _fit(_Run(folder / "calm", 1, shards=False)).value

    def check(what: str, *runs: _Run, redone_steps: int = 0) -> None:
        name = f"{what} under {_carrier(runs[0])}"
        record.add(Outcome(name, "failed", "did not end"))
        try:
            record.add(_judge(name, list(runs), redone_steps, expected))
        except hr.Error as error:
            # One layout's failure says little about the others, so they still run.
            traceback.print_exc()
            record.add(Outcome(name, "failed", str(error).strip().splitlines()[-1]))

    alone = _Run(folder / "alone", 1, kills=True)
    check("a kill of the only worker", alone, redone_steps=_FATAL_STEP % _EPOCH_STEPS)
    check("a kill of one of 2 workers with copies", _Run(folder / "copies", 2, kills=True))
    resized = _Run(folder / "resized", 2, epochs=1), _Run(folder / "resized", 1)
    check("a resume on 1 worker from the checkpoint of 2", *resized)
    replicas = _Run(folder / "replicas", 4, shard_size=2, kills=True)
    check("a kill of one of 4 workers in 2 replicas", replicas)
    if torch.cuda.device_count() == 1:
        over_gloo = _Run(folder / "gloo", 2, kills=True, over_gloo=True)
        check("a kill of one of 2 workers with copies", over_gloo)


if __name__ == "__main__":
    main(Record(Path(sys.argv[1])), Path(sys.argv[2]))

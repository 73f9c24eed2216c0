"""How Headrace runs a plan on GPT-2, whether the model is sharded or not."""

import contextlib
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from torch import nn

import headrace as hr
from bench.contestants.gpt2_log import WorkerLog
from bench.contestants.gpt2_plan import Plan, tokens
from bench.contestants.gpt2_work import loss_of
from bench.meters import peak_resident_bytes

MANIFESTS = "run/checkpoints/*/headrace-manifest.json"

_POLL_SECONDS = 0.1


def run_plan(train: Callable[[hr.Context], None], plan: Plan, logs: str, **options: Any) -> int:
    """Returns the highest peak of memory of any worker. The `options` go to `hr.start`."""
    rows, batch_rows = hr.from_numpy(tokens=tokens(plan)), plan.workers * plan.sequences
    job = hr.start(
        train,
        config={"logs": logs, "plan": plan},
        data={"train": hr.Loader(rows, global_batch_size=batch_rows, output="torch")},
        capacity=plan.workers,
        storage=Path(logs, "run"),
        keep_last=10,
        **options,
    )
    return _wait_and_watch_memory(job)


def take_steps(ctx: hr.Context, model: nn.Module) -> None:
    """Trains a `model` that is attached."""
    plan: Plan = ctx.config["plan"]
    log = WorkerLog(ctx.config["logs"], plan, ctx.rank, MANIFESTS)
    for batch in ctx.data["train"]:
        began = time.monotonic()
        loss = loss_of(model, batch["tokens"])
        # The step is the place in the data and not ctx.steps, so that a rewind would show.
        log.die_if_due(batch.step)
        loss.backward()
        ctx.step()
        log.committed(batch.step, int(batch["tokens"].sum()), began)
        if log.recovering:
            return
        if batch.step == plan.checkpoint_step:
            ctx.report()


def _wait_and_watch_memory(job: hr.Job) -> int:
    """The highest peak of any worker. Their own records end before the run's last checkpoint."""
    peak_bytes = 0
    while True:
        for pid in job.status()["pids"]:
            with contextlib.suppress(ProcessLookupError):
                peak_bytes = max(peak_bytes, peak_resident_bytes(pid))
        with contextlib.suppress(TimeoutError):
            job.wait(_POLL_SECONDS)
            return peak_bytes

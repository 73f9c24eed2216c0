"""`hr.fit` on GPT-2."""

import contextlib
import tempfile
import time
from pathlib import Path
from typing import Any

import headrace as hr
from bench.case import Figures
from bench.contestants.gpt2_log import RunLog, WorkerLog, peak_bytes_in
from bench.contestants.gpt2_plan import Plan, tokens
from bench.contestants.gpt2_work import loss_of, model_and_optimizer
from bench.contestants.train_plan import WORKERS
from bench.meters import peak_resident_bytes

_POLL_SECONDS = 0.1
_MANIFESTS = "run/checkpoints/*/headrace-manifest.json"


def fit(disk: str, schedule: dict[str, Any], min_workers: int) -> Figures:
    """The run's folder is made under `disk`."""
    plan = Plan(**schedule)
    with tempfile.TemporaryDirectory(dir=disk) as logs:
        rows = hr.from_numpy(tokens=tokens())
        job = hr.start(
            _train,
            config={"logs": logs, "plan": plan},
            data={"train": hr.Loader(rows, global_batch_size=WORKERS, output="torch")},
            workers=(min_workers, WORKERS),
            capacity=WORKERS,
            storage=Path(logs, "run"),
            keep_last=10,
        )
        polled_bytes = _wait_and_watch_memory(job)
        log = RunLog(logs, plan)
        if plan.checkpoint_step is None:
            return {"recovery": log.recovery()}
        planned, *later = sorted(Path(logs).glob(_MANIFESTS))
        assert later, "the run did not write both the planned checkpoint and the last one"
        return log.figures(planned, max(polled_bytes, peak_bytes_in(log.before, log.after)))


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


def _train(ctx: hr.Context) -> None:
    plan: Plan = ctx.config["plan"]
    model, optimizer = model_and_optimizer(plan.small)
    ctx.attach(model=model, optimizer=optimizer)
    log = WorkerLog(ctx.config["logs"], plan, ctx.rank, _MANIFESTS)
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

"""`hr.fit` on GPT-2."""

import tempfile
from pathlib import Path
from typing import Any

import headrace as hr
from bench.case import Figures
from bench.contestants.gpt2_log import RunLog, peak_bytes_in
from bench.contestants.gpt2_plan import Plan
from bench.contestants.gpt2_work import model_and_optimizer
from bench.contestants.headrace_gpt2_run import MANIFESTS, run_plan, take_steps


def fit(disk: str, schedule: dict[str, Any], min_workers: int) -> Figures:
    """The run's folder is made under `disk`."""
    plan = Plan(**schedule)
    with tempfile.TemporaryDirectory(dir=disk) as logs:
        polled_bytes = run_plan(_train, plan, logs, workers=(min_workers, plan.workers))
        log = RunLog(logs, plan)
        if plan.checkpoint_step is None:
            return {"recovery": log.recovery()}
        planned, *later = sorted(Path(logs).glob(MANIFESTS))
        assert later, "the run did not write both the planned checkpoint and the last one"
        return log.figures(planned, max(polled_bytes, peak_bytes_in(log.before, log.after)))


def _train(ctx: hr.Context) -> None:
    model, optimizer = model_and_optimizer(ctx.config["plan"].small)
    ctx.attach(model=model, optimizer=optimizer)
    take_steps(ctx, model)

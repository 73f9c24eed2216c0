"""`hr.fit` on GPT-2 under FSDP2."""

import tempfile
from typing import Any

import headrace as hr
from bench.case import Measurement
from bench.contestants.fsdp_work import initialize, sharded_model_and_optimizer
from bench.contestants.gpt2_log import RunLog, steady_step, was_killed
from bench.contestants.gpt2_plan import Plan
from bench.contestants.headrace_gpt2_run import run_plan, take_steps


def fit(disk: str, schedule: dict[str, Any], shard_copies: int, backend: str) -> Measurement:
    """Measures the recovery if the plan has a kill, and else the steps."""
    plan = Plan(**schedule)
    with tempfile.TemporaryDirectory(dir=disk) as logs:
        polled_bytes = run_plan(
            _train,
            plan,
            logs,
            workers=plan.workers,
            shard_size=plan.shard_size,
            shard_copies=shard_copies,
            backend=backend,
            max_failures=0 if plan.fatal_step is None else 1,
        )
        if plan.fatal_step is None:
            return steady_step(logs, plan, polled_bytes)
        return RunLog(logs, plan).recovery()


def _train(ctx: hr.Context) -> None:
    model, optimizer = sharded_model_and_optimizer(ctx.config["plan"], ctx.mesh)
    if not was_killed(ctx.config["logs"]):
        initialize(model, ctx.mesh)
    ctx.attach(model=model, optimizer=optimizer)
    take_steps(ctx, model)

"""`hr.fit` on Fashion-MNIST."""

import tempfile
import time
from pathlib import Path
from typing import Any

import headrace as hr
from bench.case import Figures
from bench.contestants.step_log import StepLog, read_figures
from bench.contestants.train_plan import EPOCHS, GLOBAL_BATCH_ROWS, WORKERS, Plan
from bench.contestants.train_work import loss_of, model_and_optimizer
from bench.fashion_files import IMAGES, LABELS


def fit(
    folder: str, rows: int, kill: bool, backend: str, min_workers: int, on_cluster: bool = False
) -> Figures:
    plan = Plan(rows, kill)
    with tempfile.TemporaryDirectory() as logs:
        called_at = time.monotonic()
        hr.fit(
            _train,
            config={"folder": folder, "logs": logs, "plan": plan},
            data=_open_data,
            workers=(min_workers, WORKERS),
            capacity=WORKERS,
            backend=backend,
            storage=Path(logs, "run"),
            cluster="ray" if on_cluster else None,
            placement="spread" if on_cluster else "pack",
        )
        return read_figures(logs, plan, called_at)


def _open_data(config: dict[str, Any]) -> hr.Loader:
    """Workers open the files, so that this is timed, as it is for the peers."""
    dataset = hr.read_idx(Path(config["folder"], IMAGES), Path(config["folder"], LABELS))
    return hr.Loader(dataset, global_batch_size=GLOBAL_BATCH_ROWS, shuffle=True, output="torch")


def _train(ctx: hr.Context) -> None:
    plan: Plan = ctx.config["plan"]
    model, optimizer = model_and_optimizer()
    ctx.attach(model=model, optimizer=optimizer)
    with StepLog(ctx.config["logs"], plan, ctx.rank) as log:
        for epoch in ctx.epochs(EPOCHS):
            for batch in ctx.data["train"]:
                # From the place in the data and not from ctx.steps, so that a rewind would show.
                step = epoch * plan.epoch_steps + batch.step
                loss = loss_of(model, batch["image"], batch["label"])
                log.die_if_due(step)
                loss.backward()
                ctx.step()
                log.committed(step, len(batch["label"]))
                if step == plan.last_step:
                    return
            ctx.report()

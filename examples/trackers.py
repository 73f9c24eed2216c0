"""Sends a run's reports to MLflow or to Weights & Biases, offline:

    python examples/trackers.py mlflow runs/line    # pip install mlflow-skinny
    python examples/trackers.py wandb runs/line     # pip install wandb

The tracker lives in this process, so the loss of a worker does not touch it. It finds its own run
by Headrace's id, so the same command continues that run after Ctrl-C or a crash.
"""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

import headrace as hr

CONFIG = {"lr": 0.02, "epochs": 6}


class MLflow:
    """Writes to the folder `mlruns`. For a server, pass its address as `tracking_uri`."""

    def __init__(self, folder: Path) -> None:
        os.environ.update(MLFLOW_DISABLE_TELEMETRY="true", MLFLOW_ALLOW_FILE_STORE="true")
        import mlflow

        self._client = mlflow.MlflowClient(tracking_uri=(folder / "mlruns").resolve().as_uri())
        self._id: str | None = None

    def start(self, run_id: str) -> None:
        # MLflow chooses its own ids, so a tag holds ours. Experiment "0" is the default one.
        found = self._client.search_runs(["0"], f"tags.headrace_id = '{run_id}'")
        run = found[0] if found else self._client.create_run("0", tags={"headrace_id": run_id})
        self._id = run.info.run_id
        self._client.update_run(self._id, status="RUNNING")
        self._client.log_dict(self._id, CONFIG, "config.json")

    def log(self, report: dict[str, Any]) -> None:
        for name, value in report.items():
            self._client.log_metric(self._id, name, value, step=report["step"])

    def finish(self, failed: bool) -> None:
        if self._id is not None:
            self._client.set_terminated(self._id, "FAILED" if failed else "FINISHED")


class WeightsAndBiases:
    """Writes to the folder `wandb`, for `wandb sync`. To log as it runs, leave out `mode`."""

    def __init__(self, folder: Path) -> None:
        os.environ["WANDB_ERROR_REPORTING"] = "false"
        self._folder = folder
        self._run: Any = None

    def start(self, run_id: str) -> None:
        import wandb

        self._run = wandb.init(
            id=run_id, resume="allow", mode="offline", dir=self._folder, config=CONFIG
        )
        # W&B drops what comes with a `step=` that it has passed, as after going back to a
        # checkpoint. So the step is logged as a metric, and is made the axis of the others.
        self._run.define_metric("*", step_metric="step")

    def log(self, report: dict[str, Any]) -> None:
        self._run.log(report)

    def finish(self, failed: bool) -> None:
        if self._run is not None:
            self._run.finish(exit_code=int(failed))


def train(ctx: hr.Context) -> None:
    model = torch.nn.Linear(1, 1)
    ctx.attach(model=model, optimizer=torch.optim.SGD(model.parameters(), lr=ctx.config["lr"]))
    for _ in ctx.epochs(ctx.config["epochs"]):
        for batch in ctx.data["train"]:
            loss = (model(batch["x"]) - batch["y"]).square().mean()
            loss.backward()
            ctx.log(loss=loss)
            ctx.step()
        ctx.report()


def fit_with(
    name: str, folder: Path, function: Callable[[hr.Context], None] = train, resume: bool = True
) -> hr.Result:
    tracker = MLflow(folder) if name == "mlflow" else WeightsAndBiases(folder)
    x = np.linspace(-1, 1, 200, dtype=np.float32).reshape(-1, 1)
    rows = hr.from_numpy({"x": x, "y": 3 * x + 1})
    result = None
    try:
        result = hr.fit(
            function,
            config=CONFIG,
            data=hr.Loader(rows, global_batch_size=20, shuffle=True, output="torch"),
            storage=folder / "headrace",
            resume=resume,
            on_start=tracker.start,
            on_report=tracker.log,
        )
        return result
    finally:
        tracker.finish(failed=result is None)


if __name__ == "__main__":
    if len(sys.argv) != 3 or sys.argv[1] not in ("mlflow", "wandb"):
        sys.exit("usage: trackers.py mlflow|wandb FOLDER")
    ended = fit_with(sys.argv[1], Path(sys.argv[2]))
    print(f"run {ended.run_id}: loss {ended.metrics['loss']:.4f}")

"""Ray Train's TorchTrainer on Fashion-MNIST."""

import contextlib
import functools
import os
import tempfile
import time
from pathlib import Path
from typing import Any

import torch

from bench.case import Arguments, Figures, Measurement
from bench.contestants import ddp_loop
from bench.contestants.ray_instance import local_ray
from bench.contestants.step_log import read_figures
from bench.contestants.train_plan import WORKERS, Plan

ENVIRONMENT = {
    "GLOO_SOCKET_IFNAME": "lo",
    # Neither is of use here, and each costs time.
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",
    "RAY_TRAIN_METRICS_ENABLED": "0",
}


def fit(
    folder: str,
    rows: int,
    kill: bool,
    ddp: Arguments,
    health_check_seconds: float,
    on_cluster: bool = False,
) -> Figures:
    """`ddp` goes to DistributedDataParallel. Adds the figure "start with init"."""
    plan = Plan(rows, kill)
    os.environ.update(ENVIRONMENT, RAY_TRAIN_HEALTH_CHECK_INTERVAL_S=str(health_check_seconds))
    if on_cluster:
        del os.environ["GLOO_SOCKET_IFNAME"]
    instance = contextlib.nullcontext(0.0) if on_cluster else local_ray()
    with tempfile.TemporaryDirectory() as logs, instance as init_seconds:
        from ray.train import FailureConfig, RunConfig, ScalingConfig
        from ray.train.torch import TorchTrainer

        cores = len(os.sched_getaffinity(0))
        trainer = TorchTrainer(
            _train,
            train_loop_config={"folder": folder, "logs": logs, "plan": plan, "ddp": ddp},
            scaling_config=ScalingConfig(
                num_workers=WORKERS,
                resources_per_worker={"CPU": cores // WORKERS or cores / WORKERS},
                placement_strategy="SPREAD" if on_cluster else "PACK",
            ),
            run_config=RunConfig(storage_path=logs, failure_config=FailureConfig(max_failures=3)),
        )
        called_at = time.monotonic()
        trainer.fit()
        figures = read_figures(logs, plan, called_at)
    return {**figures, "start with init": Measurement(1, init_seconds + figures["start"].seconds)}


def _train(config: dict[str, Any]) -> None:
    import ray.train.torch

    restored = None
    if saved := ray.train.get_checkpoint():
        with saved.as_directory() as folder:
            restored = torch.load(Path(folder, "state.pt"))
    wrap = functools.partial(ray.train.torch.prepare_model, parallel_strategy_kwargs=config["ddp"])
    ddp_loop.train(config["folder"], config["logs"], config["plan"], wrap, restored, _checkpoint)


def _checkpoint(state: ddp_loop.State) -> None:
    import ray.train

    with tempfile.TemporaryDirectory() as folder:
        checkpoint = None
        if ray.train.get_context().get_world_rank() == 0:
            torch.save(state, Path(folder, "state.pt"))
            checkpoint = ray.train.Checkpoint.from_directory(folder)
        ray.train.report({"epoch": state["epoch"]}, checkpoint=checkpoint)

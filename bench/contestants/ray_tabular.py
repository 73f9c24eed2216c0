"""The job of workloads/tabular_train.py on Ray Data and Ray Train."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist

from bench.case import Measurement
from bench.contestants import ray_tabular_data
from bench.contestants.ray_instance import local_ray
from bench.contestants.ray_train import ENVIRONMENT
from bench.contestants.table_work import table_files
from bench.contestants.tabular_model import model_and_optimizer
from bench.contestants.tabular_work import BATCH_ROWS, WORKERS
from bench.meters import timed
from workloads.tabular_train import score

_STATE = "state.pt"
# A worker must reserve something, and its cores would be lost to Ray Data's tasks.
_RESERVED = {"CPU": 0, "memory": 2**28}


def fit(folder: str, epochs: int, min_accuracy: float) -> Measurement:
    test_file, *train_files = table_files(folder)
    # A report waits for the controller's next poll, which by default comes every two seconds.
    os.environ.update(ENVIRONMENT, RAY_TRAIN_HEALTH_CHECK_INTERVAL_S="0.2")
    with tempfile.TemporaryDirectory() as storage, local_ray():
        from ray.train import RunConfig, ScalingConfig
        from ray.train.torch import TorchTrainer

        def job() -> int:
            result = TorchTrainer(
                _train,
                train_loop_config={"epochs": epochs},
                datasets={
                    "train": ray_tabular_data.shuffled(train_files),
                    "test": ray_tabular_data.in_order([test_file]),
                },
                scaling_config=ScalingConfig(num_workers=WORKERS, resources_per_worker=_RESERVED),
                run_config=RunConfig(storage_path=storage),
            ).fit()
            with result.checkpoint.as_directory() as saved:
                assert torch.load(Path(saved, _STATE))["model"]
            assert result.metrics["test_accuracy"] >= min_accuracy, result.metrics
            return int(result.metrics["rows"])

        # Starts Ray Data's workers and its own actors, and touches the object store's memory.
        ray_tabular_data.shuffled(train_files).materialize()
        return timed(job)


def _train(config: dict[str, Any]) -> None:
    import ray.train.torch

    model, optimizer = model_and_optimizer()
    ddp = ray.train.torch.prepare_model(
        model, parallel_strategy_kwargs={"gradient_as_bucket_view": True, "static_graph": True}
    )
    rows = 0
    for _ in range(config["epochs"]):
        train, test = torch.zeros(2, 3, dtype=torch.float64)
        for batch in _batches("train"):
            loss, accuracy = score(ddp, batch)
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            train += _totals(batch, loss, accuracy)
        model.eval()
        with torch.no_grad():
            for batch in _batches("test"):
                test += _totals(batch, *score(model, batch))
        model.train()

        metrics = {}
        for name, totals in (("train", train), ("test", test)):
            dist.all_reduce(totals)
            means = (totals[1:] / totals[0]).tolist()
            metrics[f"{name}_loss"], metrics[f"{name}_accuracy"] = means
        rows += int(train[0])
        state = {"model": model.state_dict(), "optimizer": optimizer.state_dict()}
        _report({**metrics, "rows": rows}, state)


def _batches(name: str) -> Iterator[Any]:
    """Views of Ray's blocks: `iter_torch_batches` would copy them."""
    import ray.train

    for batch in ray.train.get_dataset_shard(name).iter_batches(batch_size=BATCH_ROWS):
        yield {column: torch.from_numpy(values) for column, values in batch.items()}


def _totals(batch: Any, loss: torch.Tensor, accuracy: torch.Tensor) -> torch.Tensor:
    means = torch.tensor([1, loss.item(), accuracy.item()], dtype=torch.float64)
    return len(batch["features"]) * means


def _report(metrics: dict[str, float], state: dict[str, Any]) -> None:
    import ray.train

    with tempfile.TemporaryDirectory() as folder:
        checkpoint = None
        if dist.get_rank() == 0:
            torch.save(state, Path(folder, _STATE))
            checkpoint = ray.train.Checkpoint.from_directory(folder)
        ray.train.report(metrics, checkpoint=checkpoint)

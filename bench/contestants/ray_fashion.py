"""Ray Train and Ray Tune on the work of headrace_fashion."""

import contextlib
import math
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch

from bench import fashion_files
from bench.case import Figures
from bench.contestants.ray_instance import local_ray
from bench.contestants.ray_train import ENVIRONMENT
from bench.contestants.train_plan import GLOBAL_BATCH_ROWS
from bench.contestants.train_work import loss_of, model_and_optimizer
from bench.meters import timed

_TEST_BATCH_ROWS = 1000


def train_and_tune(folder: str, steps: int, epochs: int, cores: int, trials: int) -> Figures:
    """Each figure counts waves. Every run and trial must have taken `steps` steps."""
    os.environ.update(ENVIRONMENT, TUNE_DISABLE_AUTO_CALLBACK_LOGGERS="1")
    config = {"folder": folder, "epochs": epochs, "lr": 1e-3}
    with tempfile.TemporaryDirectory() as storage, local_ray():
        from ray import train, tune
        from ray.train.torch import TorchTrainer

        def fit() -> int:
            result = TorchTrainer(
                _worker,
                train_loop_config=config,
                scaling_config=train.ScalingConfig(num_workers=1, resources_per_worker={"CPU": 1}),
                run_config=train.RunConfig(storage_path=storage),
            ).fit()
            assert result.metrics["step"] == steps, result.metrics
            return 1

        def search(count: int) -> int:
            results = tune.Tuner(
                _trial,
                param_space={**config, "lr": tune.loguniform(1e-4, 1e-1)},
                tune_config=tune.TuneConfig(
                    num_samples=count, metric="loss", mode="min", reuse_actors=True
                ),
                run_config=tune.RunConfig(storage_path=storage, verbose=0),
            ).fit()
            taken = [result.metrics["step"] for result in results]
            assert taken == count * [steps], taken
            return math.ceil(count / cores)

        # The driver's and the instance's first-use costs, which Headrace is spared too.
        tune.Tuner(lambda _: None, run_config=tune.RunConfig(storage_path=storage, verbose=0)).fit()
        return {
            "one run": timed(fit),
            "one wave": timed(lambda: search(cores)),
            "all trials": timed(lambda: search(trials)),
        }


def _worker(config: dict[str, Any]) -> None:
    from ray import train

    _train(config, train)


def _trial(config: dict[str, Any]) -> None:
    from ray import tune

    _train(config, tune)


def _train(config: dict[str, Any], library: Any) -> None:
    """`library` is ray.train or ray.tune, which report alike."""
    model, optimizer = model_and_optimizer()
    torch.set_num_threads(1)
    optimizer.param_groups[0]["lr"] = config["lr"]
    images, labels = _read(config["folder"], fashion_files.IMAGES, fashion_files.LABELS)
    test = _read(config["folder"], fashion_files.TEST_IMAGES, fashion_files.TEST_LABELS)
    step = 0
    for _ in range(config["epochs"]):
        for rows in torch.randperm(len(labels)).split(GLOBAL_BATCH_ROWS):
            loss_of(model, images[rows], labels[rows]).backward()
            optimizer.step()
            optimizer.zero_grad()
            step += 1
        with torch.no_grad():
            batches = zip(*(column.split(_TEST_BATCH_ROWS) for column in test), strict=True)
            loss = sum(float(loss_of(model, x, y)) * len(y) for x, y in batches) / len(test[1])
        with _saved({"model": model.state_dict(), "optimizer": optimizer.state_dict()}) as folder:
            checkpoint = library.Checkpoint.from_directory(folder)
            library.report({"loss": loss, "step": step}, checkpoint=checkpoint)


def _read(folder: str, images: str, labels: str) -> tuple[torch.Tensor, torch.Tensor]:
    pixels = torch.from_numpy(np.fromfile(Path(folder, images), np.uint8, offset=16))
    classes = torch.from_numpy(np.fromfile(Path(folder, labels), np.uint8, offset=8))
    return pixels.view(len(classes), -1), classes.long()


@contextlib.contextmanager
def _saved(state: dict[str, Any]) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        torch.save(state, Path(folder, "state.pt"))
        yield folder

"""The model of workloads/tabular_train.py without Headrace, and the limit of training it."""

import math
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import torch
from torch import nn

from bench.case import Measurement
from bench.contestants.tabular_work import BATCH_ROWS, FEATURES, LABEL, WEIGHT_DECAY, WORKERS
from bench.contestants.train_plan import threads_per_worker
from workloads.tabular_train import classifier, score


def model_and_optimizer() -> tuple[nn.Module, torch.optim.Optimizer]:
    torch.set_num_threads(threads_per_worker())
    torch.manual_seed(0)
    model = classifier(FEATURES)
    return model, torch.optim.Adam(model.parameters(), weight_decay=WEIGHT_DECAY)


def on_one_batch(train_rows: int, test_rows: int, epochs: int) -> Measurement:
    """All workers take the job's steps at once. They start warm, and exchange no gradients."""
    steps = [epochs * math.ceil(rows / (WORKERS * BATCH_ROWS)) for rows in (train_rows, test_rows)]
    with ProcessPoolExecutor(WORKERS, multiprocessing.get_context("fork")) as pool:
        runs = [pool.submit(_seconds_for, *steps) for _ in range(WORKERS)]
        return Measurement(epochs * train_rows, max(run.result() for run in runs))


def _seconds_for(train_steps: int, test_steps: int) -> float:
    model, optimizer = model_and_optimizer()
    features = torch.randn(BATCH_ROWS, FEATURES)
    batch: Any = {"features": features, LABEL: (features[:, 0] > 0).float()}

    def train(steps: int) -> None:
        for _ in range(steps):
            loss, _ = score(model, batch)
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()

    train(2)
    start = time.perf_counter()
    train(train_steps)
    model.eval()
    with torch.no_grad():
        for _ in range(test_steps):
            score(model, batch)
    return time.perf_counter() - start

"""Starts the run on two workers, kills one of them, and tells what happens."""

import contextlib
import math
import sys
from typing import Any

from tqdm import tqdm
from tqdm.contrib import DummyTqdmFile

import headrace as hr
from headrace.demo import training

_POLL_SECONDS = 0.03
_KILL_AT_SHARE_OF_EPOCH = 1 / 3


def run(training_set: hr.Dataset, test_set: hr.Dataset, epochs: int) -> hr.Result:
    epoch_steps = math.ceil(len(training_set) / training.GLOBAL_BATCH_SIZE)
    data = training.loaders(training_set, test_set)
    job = hr.start(training.train, config={"epochs": epochs}, data=data, workers=(1, 2))
    killed, told = False, 0
    with (
        tqdm(total=epochs * epoch_steps, unit="step", leave=False) as bar,
        # Keeps the run's own notices, such as that of the lost worker, out of the bar's line.
        contextlib.redirect_stderr(DummyTqdmFile(sys.stderr)),
    ):
        while True:
            result = None
            with contextlib.suppress(TimeoutError):
                result = job.wait(_POLL_SECONDS)
            status = job.status()
            bar.set_description(_activity(status, epochs), refresh=False)
            bar.update(status["steps"] - bar.n)
            if not killed and status["steps"] >= _KILL_AT_SHARE_OF_EPOCH * epoch_steps:
                # A very short run may have ended by now.
                with contextlib.suppress(hr.StateError):
                    job.kill_worker(0)
                    killed = True
                    bar.write(f"Killed rank 0 near step {status['steps']} of {epoch_steps}")
            for recovery in status["recoveries"][told:]:
                bar.write(_news_of(recovery))
            told = len(status["recoveries"])
            if result is not None:
                return result


def _activity(status: dict[str, Any], epochs: int) -> str:
    if status["state"] != "running":
        return str(status["state"]).capitalize()
    return f"Epoch {min(status['epoch'] + 1, epochs)}/{epochs} on {_workers(status['world_size'])}"


def _news_of(recovery: dict[str, Any]) -> str:
    what = "A new worker joined" if recovery["planned"] else "Recovered from memory"
    workers = _workers(recovery["world_size"])
    return f"{what}: the next step was committed {recovery['seconds']:.2f} s later, on {workers}"


def _workers(count: int) -> str:
    return "1 worker" if count == 1 else f"{count} workers"

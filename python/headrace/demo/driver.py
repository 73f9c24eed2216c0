"""Starts the run on two workers, kills one of them, and tells what happens."""

import contextlib
import math
import sys
from typing import Any

import headrace as hr
from headrace.demo import training

_POLL_SECONDS = 0.03
_KILL_AT_SHARE_OF_EPOCH = 1 / 3


def run(training_set: hr.Dataset, test_set: hr.Dataset, epochs: int) -> hr.Result:
    epoch_steps = math.ceil(len(training_set) / training.GLOBAL_BATCH_SIZE)
    data = training.loaders(training_set, test_set)
    job = hr.start(training.train, config={"epochs": epochs}, data=data, workers=(1, 2))
    killed, told = False, 0
    while True:
        result = None
        with contextlib.suppress(TimeoutError):
            result = job.wait(_POLL_SECONDS)
        status = job.status()
        if not killed and status["steps"] >= _KILL_AT_SHARE_OF_EPOCH * epoch_steps:
            # A very short run may have ended by now.
            with contextlib.suppress(hr.StateError):
                job.kill_worker(0)
                killed = True
                _say(f"Killed rank 0 near step {status['steps']} of {epoch_steps}")
        for recovery in status["recoveries"][told:]:
            _say(_describe(recovery))
        told = len(status["recoveries"])
        if result is not None:
            return result


def _say(message: str) -> None:
    """Prints a line. On a terminal, it first erases the run's progress bar."""
    print("\r\x1b[K" * sys.stdout.isatty() + message, flush=True)


def _describe(recovery: dict[str, Any]) -> str:
    what = "A new worker joined" if recovery["planned"] else "Recovered from memory"
    workers = "1 worker" if recovery["world_size"] == 1 else f"{recovery['world_size']} workers"
    return f"{what}: the next step was committed {recovery['seconds']:.2f} s later, on {workers}"

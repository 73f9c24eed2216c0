"""The schedule of a training run, which is the same for every contestant."""

import math
import os
from dataclasses import dataclass

WORKERS = 2
GLOBAL_BATCH_ROWS = 64
EPOCHS = 2
KILLED_RANK = 1


@dataclass(frozen=True)
class Plan:
    """Steps count from 0 through all epochs. Each epoch ends with a checkpoint."""

    rows: int
    kill: bool

    @property
    def epoch_steps(self) -> int:
        return math.ceil(self.rows / GLOBAL_BATCH_ROWS)

    @property
    def warm_up_steps(self) -> int:
        return self.epoch_steps // 10

    @property
    def timed_steps(self) -> range:
        """One epoch's worth, so they hold one epoch's edge and its checkpoint."""
        return range(self.warm_up_steps, self.warm_up_steps + self.epoch_steps)

    @property
    def fatal_step(self) -> int | None:
        """Halfway between checkpoints, which is where the average failure falls."""
        return self.epoch_steps * 3 // 2 if self.kill else None

    @property
    def last_step(self) -> int:
        return (self.fatal_step or self.timed_steps[-1]) + 10


def threads_per_worker(workers: int = WORKERS) -> int:
    return max(1, len(os.sched_getaffinity(0)) // workers)

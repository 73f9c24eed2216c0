"""What workers record of their steps, and the figures that follow from it.

All times are of `time.monotonic`, which is one clock for all processes of a Linux machine.
"""

import os
import signal
import time
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple, Self

from bench.case import Measurement
from bench.contestants.train_plan import KILLED_RANK, WORKERS, Plan

_KILL_FILE = "kill"


class StepLog:
    """One worker's record of one attempt, which is one call of its training function."""

    def __init__(self, folder: str, plan: Plan, rank: int) -> None:
        self._kill_file = Path(folder, _KILL_FILE)
        recovering = self._kill_file.exists()
        self._fatal_step = plan.fatal_step if rank == KILLED_RANK and not recovering else None
        name = f"{'after' if recovering else 'before'}-{rank}-{time.monotonic_ns()}.steps"
        # Unbuffered, so that a kill loses no line.
        self._file = Path(folder, name).open("xb", buffering=0)  # noqa: SIM115

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def die_if_due(self, step: int) -> None:
        """A worker that kills itself hits the same spot in every run, and needs no watcher."""
        if step == self._fatal_step:
            self._kill_file.write_text(repr(time.monotonic()))
            os.kill(os.getpid(), signal.SIGKILL)

    def committed(self, step: int, rows: int) -> None:
        self._file.write(f"{step} {rows} {time.monotonic()!r}\n".encode())


class _Commit(NamedTuple):
    rows: int
    time: float


_Steps = dict[int, list[_Commit]]


def read_figures(folder: str, plan: Plan, called_at: float) -> dict[str, Measurement]:
    """Gives "start", "steps" and, after a kill, "recovery". A step ends with its last rank."""
    before, after = _read(folder, "before"), _read(folder, "after")
    assert before.keys() | after.keys() == set(range(plan.last_step + 1)), "steps were left out"
    timed = plan.timed_steps
    assert all(len(before[step]) == WORKERS for step in range(timed.stop)), "an unplanned failure"
    rows = sum(commit.rows for step in timed for commit in before[step])
    assert rows == plan.rows, f"an epoch had {rows:,} rows"

    figures = {
        "start": Measurement(1, _end(before[0]) - called_at),
        "steps": Measurement(len(timed), _end(before[timed[-1]]) - _end(before[timed[0] - 1])),
    }
    if plan.kill:
        killed_at = float(Path(folder, _KILL_FILE).read_text())
        redone = sum(step in before or len(after[step]) > WORKERS for step in after)
        figures["recovery"] = Measurement(
            1, min(map(_end, after.values())) - killed_at, redone_steps=redone
        )
    return figures


def _read(folder: str, phase: str) -> _Steps:
    steps: _Steps = defaultdict(list)
    for path in Path(folder).glob(f"{phase}-*.steps"):
        for line in path.read_text().splitlines():
            step, rows, at = line.split()
            steps[int(step)].append(_Commit(int(rows), float(at)))
    return dict(steps)


def _end(commits: list[_Commit]) -> float:
    return max(commit.time for commit in commits)

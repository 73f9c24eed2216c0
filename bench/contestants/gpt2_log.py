"""What workers record of a GPT-2 run, and the figures that follow from it."""

import json
import os
import signal
import statistics
import time
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from bench.case import Measurement
from bench.contestants.gpt2_plan import MAX_STEPS, WARM_UP_STEPS, Plan, tokens
from bench.contestants.train_plan import KILLED_RANK, WORKERS
from bench.meters import peak_resident_bytes

_KILL_FILE = "kill"


class Commit(NamedTuple):
    """One rank's part of a step. Times are of `time.monotonic`, which all processes share."""

    step: int
    token_sum: int
    began: float
    ended: float
    peak_bytes: int


Steps = dict[int, list[Commit]]


class WorkerLog:
    """One worker's record of one call of its training function.

    `checkpoint` is a pattern under `folder` for the file that completes a checkpoint.
    """

    def __init__(self, folder: str, plan: Plan, rank: int, checkpoint: str) -> None:
        self._folder, self._plan, self._checkpoint = Path(folder), plan, checkpoint
        self.recovering = was_killed(folder)
        self._doomed = rank == KILLED_RANK and not self.recovering
        self._written = plan.checkpoint_step is None
        self._path = Path(folder, f"{'after' if self.recovering else 'before'}-{rank}.steps")

    def die_if_due(self, step: int) -> None:
        fatal = self._plan.fatal_step
        if self._doomed and self._written and fatal is not None and step >= fatal:
            (self._folder / _KILL_FILE).write_text(repr(time.monotonic()))
            os.kill(os.getpid(), signal.SIGKILL)

    def committed(self, step: int, token_sum: int, began: float) -> None:
        self._written = self._written or any(self._folder.glob(self._checkpoint))
        commit = Commit(step, token_sum, began, time.monotonic(), peak_resident_bytes())
        with self._path.open("a") as file:
            print(json.dumps(commit), file=file)


class RunLog:
    """All records of a run that has ended. A step ends with its last rank."""

    def __init__(self, folder: str, plan: Plan) -> None:
        self._plan = plan
        assert was_killed(folder), f"no checkpoint within {MAX_STEPS} steps"
        self._killed_at = float(Path(folder, _KILL_FILE).read_text())
        self.before, self.after = _read(folder, "before"), _read(folder, "after")
        assert min(self.after) <= len(self.before), "the recovery left steps out"
        assert sorted(self.before) == list(range(len(self.before))), "steps were left out"
        _check_rows(plan, [*self.before.items(), min(self.after.items())])

    def recovery(self) -> Measurement:
        """A run that resumes at an earlier step has all committed steps from there on to redo."""
        first = min(self.after)
        seconds = _end(self.after[first]) - self._killed_at
        return Measurement(1, seconds, redone_steps=len(self.before) - first)

    def figures(self, checkpoint: Path, peak_bytes: int) -> dict[str, Measurement]:
        """`checkpoint` is the file whose last write completed the planned checkpoint."""
        saved = self._plan.checkpoint_step
        assert saved is not None
        written_at = checkpoint.stat().st_mtime - time.time() + time.monotonic()
        return {**timings(self.before, saved, written_at, peak_bytes), "recovery": self.recovery()}


def was_killed(folder: str) -> bool:
    return Path(folder, _KILL_FILE).exists()


def timings(steps: Steps, saved: int, written_at: float, peak_bytes: int) -> dict[str, Measurement]:
    """Gives "step", "stall" and "pause", for a checkpoint that follows the step `saved`.

    The pause is what the steps that overlap the write take beyond as many other steps. The stall is
    its part between two steps. It is also the floor, since noise can make that difference negative.
    """
    assert all(len(commits) == WORKERS for commits in steps.values()), "an unplanned failure"
    ends = {step: _end(commits) for step, commits in steps.items()}
    assert written_at < max(ends.values()), "the checkpoint was still being written at the kill"
    seconds = {step: ends[step] - ends[step - 1] for step in ends if step >= WARM_UP_STEPS}
    slowed = {saved + 1} | {it for it in seconds if it > saved and ends[it - 1] < written_at}
    quiet = [seconds[step] for step in seconds.keys() - slowed]
    step_seconds = statistics.mean(quiet)
    stall = max(commit.began for commit in steps[saved + 1]) - ends[saved]
    lost = sum(seconds[step] - step_seconds for step in slowed)
    return {
        "step": Measurement(len(quiet), sum(quiet), peak_bytes=peak_bytes),
        "stall": Measurement(1, stall),
        "pause": Measurement(1, max(stall, lost)),
    }


def steady_step(folder: str, plan: Plan, polled_bytes: int = 0) -> Measurement:
    """The steps after the warm-up of a run without a kill. `polled_bytes` is a peak of memory that
    was seen from outside, and may be later than the workers' own records."""
    steps = _read(folder, "before")
    assert sorted(steps) == list(range(plan.steps)), "steps were left out"
    assert all(len(it) == plan.workers for it in steps.values()), "an unplanned failure"
    _check_rows(plan, steps.items())
    seconds = _end(steps[plan.steps - 1]) - _end(steps[WARM_UP_STEPS - 1])
    return Measurement(plan.steps - WARM_UP_STEPS, seconds, max(polled_bytes, peak_bytes_in(steps)))


def peak_bytes_in(*phases: Steps) -> int:
    return max(it.peak_bytes for steps in phases for commits in steps.values() for it in commits)


def _check_rows(plan: Plan, steps: Iterable[tuple[int, list[Commit]]]) -> None:
    sums = tokens(plan).reshape(plan.steps, -1).sum(axis=1)
    for step, commits in steps:
        assert sum(it.token_sum for it in commits) == sums[step], f"wrong rows in step {step}"


def _read(folder: str, phase: str) -> Steps:
    steps: Steps = defaultdict(list)
    for path in Path(folder).glob(f"{phase}-*.steps"):
        for line in path.read_text().splitlines():
            commit = Commit(*json.loads(line))
            steps[commit.step].append(commit)
    return dict(steps)


def _end(commits: list[Commit]) -> float:
    return max(commit.ended for commit in commits)

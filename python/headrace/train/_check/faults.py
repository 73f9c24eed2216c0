"""Chooses the kills from the points that an undisturbed run has passed, and carries them out."""

import contextlib
import json
import os
import signal
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from headrace.train._check.trace import (
    Attempt,
    Killed,
    Point,
    RedoesEpochs,
    Saved,
    Step,
    TraceWriter,
    events_of,
    read_attempts,
)

FORWARD = "in the forward pass"
VALIDATION = "in validation"
KINDS = {
    "batch": FORWARD,
    "update": "between sync and commit",
    "committed": "after the step",
    "pass end": "at the end of a pass",
    "validation": VALIDATION,
    "report": "at a report",
    "reported": "after a report",
    "epoch": "at an epoch's start",
    "loop end": "after the last epoch",
    "return": "at the function's end",
    "start": "before the first step",
}
"""The kinds of point by their places, in the order in which they are tried."""

SHARDED_KINDS = {"backward": "in the backward pass", "optimizer": "during the update"}
"""Those that only a sharded model has, whose ranks depend on each other there."""

AFTER_REPORT = "after a report's checkpoint"
AFTER_INTERVAL = "after a periodic checkpoint"

_CHECKPOINT_WAIT_SECONDS = 20

Choice = Callable[[int, Sequence[int]], int]
"""Given a rank and the indices of its points of one kind, it returns one of them."""


@dataclass(frozen=True)
class Kill:
    kind: str
    rank: int
    index: int
    """The point's index among those of `rank`. Up to the kill, the run passes the same ones."""
    point: Point
    awaits_checkpoint: bool = False
    """Whether a single victim first waits for a checkpoint, as a kill of all workers does."""

    @property
    def of_all(self) -> bool:
        return self.kind in (AFTER_REPORT, AFTER_INTERVAL)

    def __str__(self) -> str:
        who = "all workers" if self.of_all else f"rank {self.rank}"
        steps = self.point.steps
        return f"a kill of {who} {self.kind}, with {steps} step{'s' * (steps != 1)} committed"

    def strike(self, folder: Path, trace: TraceWriter) -> None:
        """Runs in the worker of `rank`. It returns only if the run has had its kill."""
        attempts = read_attempts(folder)
        if events_of(attempts, Killed):
            return
        peers = set()
        if self.of_all or self.awaits_checkpoint:
            _wait_for_checkpoint(folder / "storage")
        if self.of_all:
            peers = set({attempt.rank: attempt.pid for attempt in attempts}.values())
        pids = [*(peers - {os.getpid()}), os.getpid()]
        trace.write(Killed(pids))
        for pid in pids:
            os.kill(pid, signal.SIGKILL)

    def has_happened(self, attempts: list[Attempt]) -> bool:
        """Whether the victims died, and the function then ran again in a whole group without them.
        After a kill of all workers, it must have resumed from a checkpoint."""
        victims = {pid for killed in events_of(attempts, Killed) for pid in killed.pids}
        last = {attempt.rank: attempt for attempt in attempts}.values()
        if not victims or any(attempt.pid in victims for attempt in last):
            return False
        return not self.of_all or (len(victims) == len(last) and all(it.resumed for it in last))


def mid_run(rank: int, indices: Sequence[int]) -> int:
    """Some state has built up by then, and steps follow in which its loss would show. The ranks get
    different points, which do not both fall on a period of the user's loop."""
    return indices[min(len(indices) * 2 // 5 + (1 if rank == 0 else 0), len(indices) - 1)]


def plan_kills(attempts: list[Attempt], choose: Choice = mid_run) -> list[Kill]:
    """Plans a kill of the first and of the last rank at each kind of point, and those of all."""
    by_rank = {attempt.rank: attempt for attempt in attempts}
    kinds = {rank: kinds_of_points(by_rank[rank]) for rank in sorted({0, max(by_rank)})}
    kills = []
    for kind in (*KINDS.values(), *SHARDED_KINDS.values()):
        for rank, own in kinds.items():
            if indices := [index for index, it in enumerate(own) if it == kind]:
                index = choose(rank, indices)
                kills.append(Kill(kind, rank, index, by_rank[rank].each(Point)[index]))
    return kills + _kills_of_all(by_rank[0], choose)


def kinds_of_points(attempt: Attempt) -> list[str | None]:
    """Only the steps that follow tell a training pass from a validation pass."""
    trained = {number for step in attempt.each(Step) for number in step.passes}
    points = attempt.each(Point)
    kinds: list[str | None] = []
    for point in points:
        if point.pass_number is not None and point.pass_number not in trained:
            kinds.append(VALIDATION if point.place == "batch" else None)
        elif point.place == "sync":
            kinds.append(None if trained else FORWARD)
        else:
            kinds.append(KINDS.get(point.place) or SHARDED_KINDS[point.place])
    return kinds


def _kills_of_all(attempt: Attempt, choose: Choice) -> list[Kill]:
    """A checkpoint is written when its loop body or epoch has ended, so these come steps later."""
    points = attempt.each(Point)
    earliest = {}
    if saved := attempt.each(Saved):
        earliest[AFTER_REPORT] = saved[0].steps + 2
    if any(point.place == "update" for point in points):
        earliest[AFTER_INTERVAL] = 3
    if attempt.each(RedoesEpochs):
        starts = [it.steps for it in points if it.place == "epoch"]
        earliest = {
            kind: min(later) + 2
            for kind, steps in earliest.items()
            if (later := [start for start in starts if start >= steps - 2])
        }
    kills = []
    for kind, steps in earliest.items():
        indices = [i for i, it in enumerate(points) if it.place == "sync" and it.steps >= steps]
        if indices:
            index = choose(0, indices)
            kills.append(Kill(kind, 0, index, points[index]))
    return kills


def _wait_for_checkpoint(storage: Path) -> None:
    deadline = time.monotonic() + _CHECKPOINT_WAIT_SECONDS
    while time.monotonic() < deadline:
        for manifest in storage.glob("checkpoints/*/*manifest.json"):
            with contextlib.suppress(FileNotFoundError):  # Retention has removed it.
                if json.loads(manifest.read_bytes())["content"].get("resumable", True):
                    return
        time.sleep(0.005)

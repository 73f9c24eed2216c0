"""Plays a walk of capacities against a running job."""

import contextlib
import random
import time
from collections.abc import Sequence
from typing import Any

import headrace as hr
from workloads.capacity_walk import Event

_POLL_SECONDS = 0.01
_NOTICE_SECONDS = 5


class Disturbance:
    """Its clock starts with the job's first step, or at once if the job must wait for capacity."""

    def __init__(self, job: hr.Job, seed: int) -> None:
        self._job = job
        self._victims = random.Random(seed)
        self._zero = time.monotonic()
        self.events: list[dict[str, Any]] = []
        """What has been done: "seconds", "capacity" and perhaps a "killed_rank"."""

    def play(self, walk: Sequence[Event], min_workers: int) -> None:
        """Returns after the last event, or when the job ends. The first is the job's start."""
        while walk[0].capacity >= min_workers and not self._has_stepped():
            if self._ends_within(_POLL_SECONDS):
                break
        self._zero = time.monotonic()
        self.events.append({"seconds": 0.0, "capacity": walk[0].capacity, "killed_rank": None})
        for event in walk[1:]:
            if not self.wait_until(event.seconds):
                return
            falls = event.capacity < self.events[-1]["capacity"]
            failures = self._job.status()["failures"]
            killed = self._kill_one() if falls else None
            self._job.set_capacity(event.capacity)
            done = {"seconds": self.seconds(), "capacity": event.capacity, "killed_rank": killed}
            self.events.append(done)
            if killed is not None:
                self._await_failure(failures + 1)

    def seconds(self) -> float:
        return time.monotonic() - self._zero

    def wait_until(self, seconds: float) -> bool:
        """Whether the job is still going on then."""
        return not self._ends_within(max(seconds - self.seconds(), 0))

    def _has_stepped(self) -> bool:
        status = self._job.status()
        return bool(status["state"] == "running" and status["rows"])

    def _ends_within(self, seconds: float) -> bool:
        try:
            self._job.wait(seconds)
        except TimeoutError:
            return False
        return True

    def _await_failure(self, number: int) -> None:
        """A job that is told to stop before it has noticed a death does not count it."""
        deadline = time.monotonic() + _NOTICE_SECONDS
        while self._job.status()["failures"] < number and time.monotonic() < deadline:
            if self._ends_within(_POLL_SECONDS):
                break

    def _kill_one(self) -> int | None:
        """Waits out a recovery, in which no worker has a rank. A waiting job has none to kill."""
        chance = self._victims.random()
        while (status := self._job.status())["state"] != "waiting":
            if status["world_size"]:
                rank = int(chance * status["world_size"])
                with contextlib.suppress(hr.StateError):
                    self._job.kill_worker(rank)
                    return rank
            if self._ends_within(_POLL_SECONDS):
                break
        return None

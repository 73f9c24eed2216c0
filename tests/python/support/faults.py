"""Things that happen to a worker, once in a whole run."""

import os
import signal
import threading
import time
from dataclasses import dataclass
from pathlib import Path

import psutil


def die(_ctx=None):
    os.kill(os.getpid(), signal.SIGKILL)


def freeze(_ctx=None):
    os.kill(os.getpid(), signal.SIGSTOP)


def hang(_ctx=None):
    time.sleep(1000)


def raise_error(_ctx=None):
    raise ValueError("an accident")


def soon(action):
    """Lets the worker go on for a moment, into a wait for its peers."""
    return lambda _ctx: threading.Timer(0.05, action).start()


def first_time(marker):
    try:
        Path(marker).touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


@dataclass
class Once:
    """For `config["at"]`. It acts when `rank`, or each rank if None, first gets to `place` with at
    least `steps` committed."""

    marker: Path
    place: str
    steps: int
    rank: int | None = 0
    action: object = die

    def __call__(self, ctx, place):
        due = place == self.place and ctx.steps >= self.steps and self.rank in (None, ctx.rank)
        if due and first_time(f"{self.marker}-{ctx.rank}"):
            self.action(ctx)


def together(*faults):
    def at(ctx, place):
        for fault in faults:
            fault(ctx, place)

    return at


@dataclass
class Pace:
    """For `config["at"]`. Steps are slow until `marker` exists, so that a test can act in time."""

    marker: Path
    seconds: float = 0.05
    from_epoch: int = 0

    def __call__(self, ctx, place):
        if place == "forward" and ctx.epoch >= self.from_epoch and not self.marker.exists():
            time.sleep(self.seconds)


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def workers_of(driver):
    children = (it for server in psutil.Process(driver).children() for it in server.children())
    return [child for child in children if not _serves_a_map(child)]


def _serves_a_map(process):
    try:
        return any("headrace.mapping" in word for word in process.cmdline())
    except psutil.NoSuchProcess:
        return False

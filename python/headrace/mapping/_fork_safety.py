"""Finds what forks of this process would share, or lack, and processes of their own would not."""

import contextlib
import fcntl
import os
import random
from collections.abc import Iterable
from pathlib import Path

import numpy as np

_GENERATORS = random.Random, np.random.Generator, np.random.BitGenerator, np.random.RandomState


def resources() -> set[tuple[str, object]]:
    """Returns the threads, the open files and sockets, and the shared writable memory."""
    lines = Path("/proc/self/maps").read_bytes().splitlines()
    return {
        *(("thread", thread) for thread in os.listdir("/proc/self/task")),
        *(("memory", line) for line in lines if line.split()[1] == b"rw-s"),
        *(("file", _shared_file(int(number))) for number in os.listdir("/proc/self/fd")),
    }


def _shared_file(descriptor: int) -> tuple[int, int] | None:
    # The descriptor that listed the others is closed by now.
    with contextlib.suppress(OSError):
        # Processes can share a log, as each write goes to its end.
        if fcntl.fcntl(descriptor, fcntl.F_GETFL) & (os.O_ACCMODE | os.O_APPEND) != (
            os.O_WRONLY | os.O_APPEND
        ):
            return descriptor, os.fstat(descriptor).st_ino
    return None


def has_generator(objects: Iterable[object]) -> bool:
    """Forks would all draw the same numbers from a generator that seeded itself."""
    return any(issubclass(kind, _GENERATORS) for kind in set(map(type, objects)))

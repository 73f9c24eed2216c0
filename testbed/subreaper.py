"""Holds one host's namespaces and adopts its orphans, which it kills when its parent is gone.

As a script it takes the parent's id and a command, and runs the command once it has read a line.
"""

import contextlib
import ctypes
import os
import signal
import sys
import time
from collections import defaultdict
from pathlib import Path

_PR_SET_CHILD_SUBREAPER = 36


def descendants(root: int) -> list[int]:
    """Returns the ids of a process's descendants, without zombies."""
    children = defaultdict(list)
    zombies = set()
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        with contextlib.suppress(OSError):
            state, parent = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[:2]
            children[int(parent)].append(pid)
            if state == b"Z":
                zombies.add(pid)
    found = list(children[root])
    for pid in found:
        found.extend(children[pid])
    return [pid for pid in found if pid not in zombies]


def kill_descendants(root: int) -> None:
    """Stops them all first, so that none lives to report the death of another."""
    while pids := descendants(root):
        for number in (signal.SIGSTOP, signal.SIGKILL):
            for pid in pids:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, number)
        time.sleep(0.005)


def _reap() -> None:
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def _supervise(parent: int, command: list[str]) -> None:
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    print(flush=True)
    if not sys.stdin.readline():
        return
    output_to_log = [(os.POSIX_SPAWN_DUP2, 2, 1)]
    child = os.posix_spawn(
        command[0], command, os.environ, file_actions=output_to_log, setsigmask=[]
    )
    try:
        print(child, flush=True)
        # PR_SET_PDEATHSIG would fire when the parent's thread ends, not its process.
        while os.getppid() == parent and not signal.sigtimedwait([signal.SIGTERM], 0.2):
            _reap()
    finally:
        kill_descendants(os.getpid())
        _reap()


if __name__ == "__main__":
    _supervise(int(sys.argv[1]), sys.argv[2:])

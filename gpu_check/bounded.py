"""Runs a command for a limited time."""

import contextlib
import os
import signal
import subprocess
from collections.abc import Sequence
from pathlib import Path

_STACK_DUMP_SECONDS = 1
_EXIT_SECONDS = 5


def run(command: Sequence[str], log: Path, limit_seconds: float) -> int | None:
    """Returns the exit status, or None if time ran out. Ends whatever the command has started."""
    with log.open("ab") as output:
        process = subprocess.Popen(
            command,
            env={**os.environ, "PYTHONFAULTHANDLER": "1", "PYTHONUNBUFFERED": "1"},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        return process.wait(limit_seconds)
    except subprocess.TimeoutExpired:
        # On this signal, Python writes the stacks of all its threads to the log.
        _signal_group(process, signal.SIGABRT, _STACK_DUMP_SECONDS)
        return None
    finally:
        # A process that is stuck in the GPU's driver may not even die, so this wait has a limit.
        _signal_group(process, signal.SIGKILL, _EXIT_SECONDS)


def _signal_group(process: subprocess.Popen[bytes], number: int, wait_seconds: float) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, number)
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(wait_seconds)

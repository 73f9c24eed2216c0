"""A command and all that it starts, optionally in namespaces of their own."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from testbed import subreaper

_START_SECONDS = 120


class Host:
    """The command waits for `start`, so that its namespaces can be set up first."""

    def __init__(
        self, folder: Path, command: Sequence[str], environment: Mapping[str, str], isolated: bool
    ) -> None:
        self.folder = folder
        self._log = folder / "log"
        self._command_pid = 0
        prefix = ["unshare", "--net", "--mount", "--uts"] if isolated else []
        with self._log.open("wb") as log:
            self._subreaper = subprocess.Popen(
                [*prefix, sys.executable, "-IS", subreaper.__file__, str(os.getpid()), *command],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                bufsize=0,
                cwd=folder,
                env=environment,
                start_new_session=True,  # It must outlive a signal to the driver's group.
            )
        self.pid = self._subreaper.pid
        self._read_line()

    def start(self) -> None:
        assert self._subreaper.stdin
        self._subreaper.stdin.write(b"\n")
        self._command_pid = int(self._read_line())

    def wait_until(self, ready: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while not ready():
            if not Path(f"/proc/{self._command_pid}").exists() or time.monotonic() > deadline:
                raise self._failure()
            time.sleep(0.02)

    def pids(self) -> list[int]:
        return subreaper.descendants(self.pid) if self._subreaper.poll() is None else []

    def kill(self) -> None:
        """The namespaces stay, so peers see their connections close."""
        if self._subreaper.poll() is None:
            subreaper.kill_descendants(self.pid)

    def close(self) -> None:
        if self._subreaper.returncode is None:
            self._subreaper.terminate()
            self._subreaper.communicate()

    def _read_line(self) -> bytes:
        assert self._subreaper.stdout
        line: bytes = self._subreaper.stdout.readline()
        if not line:
            raise self._failure()
        return line

    def _failure(self) -> RuntimeError:
        return RuntimeError(f"{self.folder} did not start:\n{self._log.read_text()[-4000:]}")

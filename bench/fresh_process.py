"""Runs one contestant once, in a process of its own. This module is also that process."""

import contextlib
import dataclasses
import importlib
import json
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from bench.case import ONLY_FIGURE, Arguments, Figures, Measurement

TIME_LIMIT_SECONDS = 600


class ContestantError(Exception):
    """A contestant failed, or did other work than its case asks."""


def measure(function: str, arguments: Arguments, work_dir: Path) -> Figures:
    """Calls a contestant's function with an empty host cache under `work_dir`."""
    with tempfile.TemporaryDirectory(dir=work_dir) as folder:
        result, log = Path(folder, "result.json"), Path(folder, "log")
        with log.open("wb") as output:
            process = subprocess.Popen(
                [sys.executable, "-m", __name__, function, json.dumps(arguments), result],
                cwd=Path(__file__).parents[1],
                env={
                    **os.environ,
                    "HEADRACE_CACHE_DIR": str(Path(folder, "cache")),
                    "AWS_EC2_METADATA_DISABLED": "true",
                },
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        failure = _finish(process)
        if failure:
            tail = "\n".join(log.read_text(errors="replace").splitlines()[-30:])
            raise ContestantError(f"{function} {failure}:\n{tail}")
        figures = json.loads(result.read_text())
        return {name: Measurement(**fields) for name, fields in figures.items()}


def _finish(process: subprocess.Popen[bytes]) -> str | None:
    """Waits for the process, ends whatever it left running, and says what went wrong."""
    try:
        status = process.wait(TIME_LIMIT_SECONDS)
    except subprocess.TimeoutExpired:
        return f"took over {TIME_LIMIT_SECONDS} s"
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
    return f"ended with status {status}" if status != 0 else None


def _call(function: str, arguments: str, result: str) -> None:
    module, name = function.split(".")
    run = getattr(importlib.import_module(f"bench.contestants.{module}"), name)
    measured = run(**json.loads(arguments))
    figures = {ONLY_FIGURE: measured} if isinstance(measured, Measurement) else measured
    Path(result).write_text(json.dumps(figures, default=dataclasses.asdict))


if __name__ == "__main__":
    _call(*sys.argv[1:])

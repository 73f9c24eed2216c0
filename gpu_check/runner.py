"""Runs each part in processes of its own, so that a crash or a hang costs only that part."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from gpu_check import bounded
from gpu_check.outcome import Outcome, Record
from gpu_check.pytest_plugin import NOT_RUN


def run_part(name: str, work: Path, log: Path, limit_seconds: float) -> list[Outcome]:
    """Runs a module of `parts`."""
    record = Record(work / f"{name}.jsonl")
    command = [sys.executable, "-m", f"gpu_check.parts.{name}", str(record.path), str(work)]
    status = bounded.run(command, log, limit_seconds)
    if status != 0:
        record.add(_failure(name, status, log, limit_seconds))
    return record.read()


def run_tests(
    files: list[Path],
    work: Path,
    log: Path,
    limit_seconds: float,
    test_seconds: float,
    processes: int = 1,
) -> list[Outcome]:
    def run_share(share: int) -> list[Outcome]:
        arguments = [f"--test-seconds={test_seconds}", f"--share={share}", f"--shares={processes}"]
        record = Record(work / f"tests-{share}.jsonl")
        return _run_pytest([*arguments, *map(str, files)], record, log, limit_seconds)

    with ThreadPoolExecutor(processes) as pool:
        outcomes = [it for share in pool.map(run_share, range(processes)) for it in share]
    # Every process reports a file that cannot be collected.
    return list({it.name: it for it in outcomes}.values())


def _run_pytest(
    arguments: list[str], record: Record, log: Path, limit_seconds: float
) -> list[Outcome]:
    """Starts pytest again after each test that hangs or crashes, for the tests that are left."""
    command = [
        *(sys.executable, "-m", "pytest", "-p", "gpu_check.pytest_plugin", "-v"),
        *("-p", "no:cacheprovider", "--capture=no", "--continue-on-collection-errors"),
        *(f"--record={record.path}", *arguments),
    ]
    deadline = time.monotonic() + limit_seconds
    while True:
        ended_before = sum(it.detail != NOT_RUN for it in record.read())
        status = bounded.run(command, log, max(deadline - time.monotonic(), 0))
        outcomes = record.read()
        left = sum(it.detail == NOT_RUN for it in outcomes)
        if status is None or left == 0 or len(outcomes) - left == ended_before:
            break
    if status is None or not outcomes or (status != 0 and not any(it.bad for it in outcomes)):
        record.add(_failure("tests", status, log, limit_seconds))
    return record.read()


def _failure(name: str, status: int | None, log: Path, limit_seconds: float) -> Outcome:
    if status is None:
        return Outcome(name, "failed", f"not done after {limit_seconds:.0f} s; see {log.name}")
    last_line = "".join(log.read_text(errors="replace").strip().splitlines()[-1:])
    return Outcome(name, "failed", f"ended with status {status}; see {log.name}: {last_line}")

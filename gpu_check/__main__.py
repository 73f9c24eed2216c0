"""Checks Headrace on this machine's GPUs. Without one, it rehearses the same on the CPU.

Ends with status 1 if something fails or hangs, or if a target is missed on a GPU.
"""

import argparse
import os
import resource
import sys
import tempfile
import time
from pathlib import Path

from gpu_check import machine, runner
from gpu_check.outcome import Outcome
from gpu_check.report import Report

# With the start and the report, this stays under ten minutes.
_TOTAL_SECONDS = 540
_TEST_SECONDS = 120
_MAX_TEST_PROCESSES = 8
# The tests come last, and get all the time that the other parts have left.
_LIMIT_SECONDS = {
    "kill": 120,
    "sharded": 150,
    "resnet": 90,
    "steps": 180,
    "loader": 90,
    "table": 90,
    "tests": _TOTAL_SECONDS,
}

_ROOT = Path(__file__).parents[1]


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="run.py", description=__doc__)
    add = parser.add_argument
    names = ", ".join(_LIMIT_SECONDS)
    add("parts", nargs="*", metavar="PART", help=f"any of {names} (default: all)")
    add("--output", type=Path, default=Path("gpu-check-results"), help="(default: %(default)s)")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(_LIMIT_SECONDS):
        parser.error(f"no part is named {min(unknown)}; there are {names}")
    try:
        arguments.output.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        parser.error(f"cannot make the folder for --output: {error}")
    return arguments


def _run(name: str, work: Path, log: Path, limit_seconds: float) -> list[Outcome]:
    log.write_text("")
    if name != "tests":
        return runner.run_part(name, work, log, limit_seconds)
    files = sorted(_ROOT.glob("tests/python/**/test_gpu*.py"))
    processes = min(max(len(os.sched_getaffinity(0)) // 2, 1), _MAX_TEST_PROCESSES)
    return runner.run_tests(files, work, log, limit_seconds, _TEST_SECONDS, processes)


def main() -> int:
    arguments = _parse_arguments()
    start = time.monotonic()
    host = machine.describe()
    # A part that hangs is aborted, and a process with a CUDA context would dump gigabytes.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    parts = {}
    with tempfile.TemporaryDirectory(prefix="gpu-check-") as work:
        os.environ.update(
            TMPDIR=work,
            HEADRACE_CACHE_DIR=f"{work}/cache",
            HEADRACE_PROGRESS="0",
            HEADRACE_REHEARSE_GPU="" if host.gpus else "1",
            PYTEST_DISABLE_PLUGIN_AUTOLOAD="1",
        )
        for name, limit_seconds in _LIMIT_SECONDS.items():
            if name in arguments.parts or not arguments.parts:
                spent = time.monotonic() - start
                print(f"{spent:3.0f} s: {name}", file=sys.stderr)
                log = arguments.output / f"{name}.log"
                parts[name] = _run(
                    name, Path(work), log, min(limit_seconds, _TOTAL_SECONDS - spent)
                )
    report = Report(host, parts, time.monotonic() - start)
    (arguments.output / "report.json").write_text(report.as_json())
    print(f"\n{report.as_text()}\nThe logs and report.json are in {arguments.output}")
    return 0 if report.passed else 1


if __name__ == "__main__":
    sys.exit(main())

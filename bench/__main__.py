"""Measures Headrace beside its peers, each in a fresh process, one at a time, on the same cores.

Ends with status 1 if a contestant fails or, except with --quick, a target is missed. An optional
peer that would not run is only listed.
"""

import argparse
import contextlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from bench import contest, fresh_process, report
from bench.case import Arguments, Figures
from bench.cases import CASES
from bench.inputs import PHOTOS_VARIABLE, Inputs, warm_page_cache
from bench.machine import describe_machine
from bench.network import keep_to_loopback


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m bench",
        description=__doc__,
        epilog=f"Set {PHOTOS_VARIABLE} to a folder of JPEG files to measure on real photos.",
    )
    add = parser.add_argument
    add("cases", nargs="*", metavar="CASE", help=f"any of {', '.join(CASES)} (default: all)")
    add("--quick", action="store_true", help="small inputs and one run: a check, not a measurement")
    add(
        "--repeats",
        type=int,
        help="runs of each contestant (default: 3, or 1 if slow and no target)",
    )
    add("--cores", type=int, help="use only this many (default: all)")
    add("--build-dir", type=Path, default=Path("build"), help="(default: %(default)s)")
    add("--work-dir", type=Path, help="a folder on disk that keeps the inputs for later runs")
    add("--output", type=Path, help="for results.md and results.json (default: BUILD_DIR/bench)")
    arguments = parser.parse_args()

    arguments.repeat_all = arguments.repeats is not None
    if arguments.repeats is None:
        arguments.repeats = 1 if arguments.quick else 3
    usable = len(os.sched_getaffinity(0))
    if arguments.cores is None:
        arguments.cores = usable
    if unknown := set(arguments.cases) - set(CASES):
        parser.error(f"no case is named {min(unknown)}; there are {', '.join(CASES)}")
    if arguments.repeats < 1:
        parser.error("--repeats must be at least 1")
    if not 1 <= arguments.cores <= usable:
        parser.error(f"--cores must be from 1 to {usable}")
    if not (arguments.build_dir / "bench").is_dir():
        parser.error(f"{arguments.build_dir} holds no build; run `make build`")
    return arguments


def _run_cases(arguments: argparse.Namespace) -> list[report.Result]:
    build_dir = arguments.build_dir.resolve()
    with contextlib.ExitStack() as stack:
        work_dir = Path(
            arguments.work_dir
            or stack.enter_context(tempfile.TemporaryDirectory(prefix="inputs-", dir=build_dir))
        ).resolve()
        work_dir.mkdir(parents=True, exist_ok=True)

        def measure(function: str, given: Arguments) -> Figures:
            if "folder" in given:
                warm_page_cache(Path(str(given["folder"])))
            return fresh_process.measure(function, given, work_dir)

        inputs = Inputs(work_dir, build_dir, arguments.cores, arguments.quick)
        cases = {name: CASES[name](inputs) for name in arguments.cases or CASES}
        standings: dict[str, dict[str, contest.Standing]] = {}
        for heat in contest.heats(cases):
            print(f"{', '.join(heat)}:", file=sys.stderr)
            standings |= contest.hold(heat, arguments.repeats, measure, arguments.repeat_all)
        return [report.Result(name, case, standings[name]) for name, case in cases.items()]


def main() -> int:
    arguments = _parse_arguments()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: arguments.cores])
    if not keep_to_loopback():
        print("No network namespace is allowed here; Ray is told to use loopback", file=sys.stderr)
    runs = str(arguments.repeats)
    if arguments.repeats > 1 and not arguments.repeat_all:
        runs += ", but 1 of the slow ones that no target names"
    conditions = {
        **describe_machine(),
        "runs of each contestant": f"{runs}; cases share the runs of a peer that they both have",
    }
    if arguments.quick:
        conditions["quick"] = "the inputs are too small for these figures to mean much"

    try:
        results = _run_cases(arguments)
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"bench: {error}")

    markdown = report.as_markdown(conditions, results)
    output = arguments.output or arguments.build_dir / "bench"
    output.mkdir(parents=True, exist_ok=True)
    (output / "results.md").write_text(markdown)
    (output / "results.json").write_text(report.as_json(conditions, results))
    print(f"\n{markdown}\nWritten to {output}/results.md and results.json")

    failed = any(result.failed for result in results)
    missed = any(not verdict.met for result in results for verdict in result.verdicts)
    return 1 if failed or (missed and not arguments.quick) else 0


if __name__ == "__main__":
    sys.exit(main())

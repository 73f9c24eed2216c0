"""What every workload does as a program: its shared flags, its JSON result and its exit status."""

import argparse
import json
import math
import os
import sys
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import headrace as hr

Flags = argparse.Namespace
Figures = dict[str, Any]

_STORAGE_HELP = "a path or s3:// address for checkpoints; the same one resumes the run"


class InputError(Exception):
    """The data does not suit the workload."""


def whole(minimum: int, *, or_all: bool = False) -> Callable[[str], int]:
    """A flag's type: a whole number such as 8e6, from `minimum` up. `or_all` allows -1 too."""

    def number(text: str) -> int:
        value = float(text)
        if not value.is_integer() or (value < minimum and not (or_all and value == -1)):
            wanted = f"a whole number from {minimum} up" + (", or -1" if or_all else "")
            raise argparse.ArgumentTypeError(f"must be {wanted}, not {text}")
        return int(value)

    return number


def positive(*, or_all: bool = False) -> Callable[[str], float]:
    """A flag's type: a finite number above zero. `or_all` allows -1 too."""

    def number(text: str) -> float:
        value = float(text)
        if not (0 < value < math.inf or (or_all and value == -1)):
            wanted = "above 0" + (", or -1" if or_all else "")
            raise argparse.ArgumentTypeError(f"must be {wanted}, not {text}")
        return value

    return number


def new_parser(description: str | None, storage: str = _STORAGE_HELP) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("--smoke-test", action="store_true", help="tiny defaults; given flags still apply")
    add(
        "--output",
        type=Path,
        default=os.environ.get("TEST_OUTPUT_JSON") or None,
        help="a file for the result, in place of $TEST_OUTPUT_JSON",
    )
    add("--use-gpu", action="store_true", help="one GPU a worker")
    add("--storage", help=storage)
    add("--address", help="of a Ray cluster to run on, or 'ray' for the one that Ray finds")
    add("--work-dir", help="for generated data and a run without --storage; nodes must share it")
    return parser


def parse(parser: argparse.ArgumentParser, smoke_defaults: Mapping[str, Any]) -> Flags:
    if parser.parse_args().smoke_test:
        parser.set_defaults(**smoke_defaults)
    return parser.parse_args()


def run(work: Callable[[Flags, Path], Figures], flags: Flags) -> None:
    """Calls `work` with a temporary folder for generated data, and publishes what comes of it.

    A run that fails but has figures to show returns `success` and `error` among them.
    """
    name = Path(sys.argv[0]).stem
    try:
        # A killed run must not leave an earlier success in place, and a bad path should fail now.
        _write(flags.output, {"success": False, "error": "the run did not end"})
    except OSError as error:
        sys.exit(f"{name}: cannot write the result: {error}")
    try:
        with tempfile.TemporaryDirectory(prefix=f"{name}-", dir=flags.work_dir) as folder:
            if flags.address and not flags.storage:
                flags.storage = f"{folder}/_run"
            result = {"success": True, **work(flags, Path(folder))}
    except (hr.Error, InputError, OSError) as error:
        cause = str(error).replace("pass storage=", "pass --storage")
        _write(flags.output, {"success": False, "error": cause})
        sys.exit(f"{name}: {cause}")
    except KeyboardInterrupt:
        sys.exit(130)
    _write(flags.output, result)
    print(json.dumps(_finite(result), indent=2))
    if not result["success"]:
        sys.exit(f"{name}: {result['error']}")


def _write(path: Path | None, result: Figures) -> None:
    if path is not None:
        path.write_text(json.dumps(_finite(result), indent=2) + "\n")


def _finite(value: Any) -> Any:
    """JSON has no NaN, which the loss of a diverged model is."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value

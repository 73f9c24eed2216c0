"""The `headrace` command of an installed package: it hands the process to the native program."""

import os
import sys
from pathlib import Path
from typing import NoReturn


def _native_program() -> Path:
    """A wheel holds the program here, and `make build` links it here."""
    program = Path(__file__).parent / "bin" / "headrace"
    if not program.exists():
        sys.exit("headrace: the native program is missing; run `make build`, or install again")
    return program


def main() -> NoReturn:
    environment = {"HEADRACE_PYTHON": sys.executable, **os.environ}
    os.execve(_native_program(), ["headrace", *sys.argv[1:]], environment)


if __name__ == "__main__":
    main()

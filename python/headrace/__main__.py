"""The `headrace` command of an installed package: it hands the process to the native program."""

import os
import sys
from pathlib import Path
from typing import NoReturn

import pyarrow


def _native_program() -> Path:
    """A wheel holds the program here, and `make build` links it here."""
    program = Path(__file__).parent / "bin" / "headrace"
    if not program.exists():
        sys.exit("headrace: the native program is missing; run `make build`, or install again")
    return program


def main() -> NoReturn:
    # The program's RUNPATH finds Arrow only where pyarrow is installed beside this package.
    libraries = filter(None, [os.environ.get("LD_LIBRARY_PATH"), pyarrow.__path__[0]])
    environment = {**os.environ, "LD_LIBRARY_PATH": os.pathsep.join(libraries)}
    environment.setdefault("HEADRACE_PYTHON", sys.executable)
    os.execve(_native_program(), ["headrace", *sys.argv[1:]], environment)


if __name__ == "__main__":
    main()

"""The `headrace` command of an installed package: it hands the process to the native program."""

import os
import sys
from pathlib import Path
from typing import NoReturn


def _native_program() -> Path:
    installed = Path(__file__).parent / "bin" / "headrace"
    if installed.exists():
        return installed
    # `make build` links this name to the program. Pip's file of that name would lead back here.
    built = Path(sys.executable).with_name("headrace")
    if built.is_symlink():
        return built
    sys.exit("headrace: the native program is missing; run `make build`, or install again")


def main() -> NoReturn:
    environment = {"HEADRACE_PYTHON": sys.executable, **os.environ}
    os.execve(_native_program(), ["headrace", *sys.argv[1:]], environment)


if __name__ == "__main__":
    main()

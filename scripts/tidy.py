"""Runs clang-tidy on every file of a build, except those that passed with the same inputs."""

import argparse
import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CLANG_TIDY = Path(sys.executable).with_name("clang-tidy")
PASSED = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "headrace-tidy"


@dataclass(frozen=True)
class Unit:
    """A source file, and the compiler and flags that build it."""

    source: Path
    command: list[str]

    @property
    def files(self) -> list[Path]:
        """The project's sources in it: itself, or those that a batch includes."""
        if self.source.parent.name != "Unity":
            return [self.source]
        return [Path(name) for name in re.findall('#include "(.*)"', self.source.read_text())]


def project_units(build: Path) -> list[Unit]:
    units = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = Path(entry["file"])
        command = shlex.split(entry["command"])
        unit = Unit(source, command[: command.index("-o")])
        if not any(unit.files[0].is_relative_to(folder) for folder in (ROOT / ".venv", build)):
            units[source] = unit
    return sorted(units.values(), key=lambda unit: -sum(f.stat().st_size for f in unit.files))


@functools.cache
def content_digest(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()


def inputs_digest(unit: Unit, build: Path, version: bytes) -> str | None:
    """Covers all that decides the result, but not where the checkout is.

    It takes the headers' bytes, as preprocessed text would lack macros and NOLINT comments.
    """
    rule = subprocess.run(
        [*unit.command, "-M", unit.source], cwd=build, capture_output=True, text=True, check=False
    )
    if rule.returncode != 0:
        return None
    inputs = [build / name for name in shlex.split(rule.stdout.replace("\\\n", " "))[1:]]
    command = shlex.join([*unit.command, str(unit.source)])
    digest = hashlib.sha256(version)
    digest.update(command.replace(str(build), "").replace(str(ROOT), "").encode())
    for path in [*inputs, ROOT / ".clang-tidy"]:
        digest.update(content_digest(path))
    return digest.hexdigest()


def check(unit: Unit, build: Path, version: bytes) -> bool:
    digest = inputs_digest(unit, build, version)
    if digest and (PASSED / digest).exists():
        return True
    tidy = subprocess.run(
        [CLANG_TIDY, "-p", build, "--quiet", f"--config-file={ROOT}/.clang-tidy", unit.source],
        capture_output=True,
        text=True,
        check=False,
    )
    if tidy.returncode != 0:
        print(tidy.stdout or tidy.stderr, end="", flush=True)
        return False
    if digest:
        (PASSED / digest).touch()
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder that holds compile_commands.json")
    parser.add_argument("only", nargs="*", type=Path, help="files or folders (default: all)")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    arguments = parser.parse_intermixed_args()

    build = arguments.build.resolve()
    wanted = [path.resolve() for path in arguments.only] or [ROOT]
    units = [
        unit
        for unit in project_units(build)
        if any(f.is_relative_to(w) for f in unit.files for w in wanted)
    ]
    if not units:
        parser.error("the build has no such source file")
    version = subprocess.check_output([CLANG_TIDY, "--version"])
    PASSED.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(arguments.jobs) as pool:
        clean = sum(pool.map(lambda unit: check(unit, build, version), units))
    print(f"clang-tidy: {clean} of {len(units)} units are clean")
    return 0 if clean == len(units) else 1


if __name__ == "__main__":
    sys.exit(main())

"""The bundle's run.py. It checks the machine, unpacks the wheels, and starts the check.

It is written for Python 3.7, so that an interpreter of the wrong version can say what is wrong.
"""

from __future__ import annotations

import importlib.util
import json
import os
import platform
import re
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Iterator  # noqa: UP035

_MIN_TORCH = (2, 11)
_PACKAGES = ("torch", "torchvision", "pytest", "pyarrow", "numpy", "PIL")
_UNFIT_STATUS = 2


def unmet_needs(needs: dict[str, str]) -> Iterator[str]:
    """`needs` holds what the wheel was built for, as bundle.py has found it."""
    python = ".".join(platform.python_version_tuple()[:2])
    system = f"{platform.system()} on {platform.machine()}"
    glibc = platform.libc_ver()[1]
    if python != needs["python"]:
        yield f"Python {needs['python']}, but {sys.executable} is {python}"
    elif system != f"Linux on {needs['processor']}":
        yield f"Linux on {needs['processor']}, but this is {system}"
    elif _major_and_minor(glibc) < _major_and_minor(needs["glibc"]):
        yield f"glibc {needs['glibc']} or later, but this system has {glibc or 'none'}"
    else:
        yield from _unmet_packages(needs["pyarrow"])


def _unmet_packages(min_pyarrow: str) -> Iterator[str]:
    from importlib import metadata

    missing = [name for name in _PACKAGES if importlib.util.find_spec(name) is None]
    if missing:
        yield f"{', '.join(missing)}, which {sys.executable} cannot import"
    if "pyarrow" not in missing:
        found = metadata.version("pyarrow")
        if _major_and_minor(found) < _major_and_minor(min_pyarrow):
            yield f"pyarrow {min_pyarrow} or later, but this is {found}"
    if "torch" not in missing:
        found = metadata.version("torch")
        if _major_and_minor(found) < _MIN_TORCH:
            yield f"PyTorch {_MIN_TORCH[0]}.{_MIN_TORCH[1]} or later, but this is {found}"


def _major_and_minor(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:2]))


def _unpack(wheels: Path, site: Path) -> None:
    for wheel in wheels.glob("*.whl"):
        with zipfile.ZipFile(wheel) as archive:
            for member in archive.infolist():
                path = archive.extract(member, site)
                if (member.external_attr >> 16) & 0o100:
                    os.chmod(path, 0o755)


def main() -> int:
    bundle = Path(__file__).resolve().parent
    unmet = list(unmet_needs(json.loads((bundle / "needs.json").read_text())))
    for need in unmet:
        print(f"gpu-check needs {need}.", file=sys.stderr)
    if unmet:
        return _UNFIT_STATUS
    with tempfile.TemporaryDirectory(prefix="headrace-") as site:
        _unpack(bundle / "wheels", Path(site))
        path = filter(None, [site, str(bundle), os.environ.get("PYTHONPATH")])
        # With a safe path, a checkout in the current folder cannot take the bundle's place.
        environment = {**os.environ, "PYTHONPATH": os.pathsep.join(path), "PYTHONSAFEPATH": "1"}
        if subprocess.call([sys.executable, "-c", "import headrace"], env=environment) != 0:
            print(f"gpu-check cannot load the wheel that it unpacked in {site}.", file=sys.stderr)
            return _UNFIT_STATUS
        return subprocess.call([sys.executable, "-m", "gpu_check", *sys.argv[1:]], env=environment)


if __name__ == "__main__":
    sys.exit(main())

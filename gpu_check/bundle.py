"""Packs a wheel, what it needs, the GPU tests and this package into one archive."""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

NAME = "headrace-gpu-check"

_LIMIT_BYTES = 45_000_000
_ON_THE_MACHINE = {"numpy", "pyarrow"}
_FOR_THE_TESTS = ["psutil"]
_ROOT = Path(__file__).parents[1]
_SOURCES = (
    *("LICENSE", "pyproject.toml", "docs/gpu-check.md", "gpu_check/**/*.py", "workloads/*.py"),
    *("tests/python/conftest.py", "tests/python/support/*.py", "tests/python/**/test_gpu*.py"),
    *("bench/__init__.py", "bench/contestants/__init__.py", "bench/contestants/ray_instance.py"),
)


def needs_of(wheel: Path) -> dict[str, str]:
    """What the launcher checks, from the wheel's tags and its dependencies."""
    tags = re.search(r"-cp3(\d+)-.*?manylinux_2_(\d+)_([a-z0-9_]+)", wheel.name)
    if tags is None:
        sys.exit(f"{wheel.name} is not a wheel of scripts/build-wheel.sh")
    return {
        "python": f"3.{tags[1]}",
        "glibc": f"2.{tags[2]}",
        "processor": tags[3],
        "pyarrow": _dependencies_of(wheel)["pyarrow"].removeprefix("pyarrow>="),
    }


def requirements_of(wheel: Path) -> list[str]:
    """The wheel's dependencies that the machine need not have."""
    return [it for name, it in _dependencies_of(wheel).items() if name not in _ON_THE_MACHINE]


def _dependencies_of(wheel: Path) -> dict[str, str]:
    with zipfile.ZipFile(wheel) as archive:
        (name,) = (it for it in archive.namelist() if it.endswith(".dist-info/METADATA"))
        listed = re.findall(r"^Requires-Dist: (([\w.-]+).*)", archive.read(name).decode(), re.M)
    return {name: it for it, name in listed if "extra ==" not in it}


def _download(requirements: list[str], needs: dict[str, str], folder: Path) -> None:
    command = [
        *(sys.executable, "-m", "pip", "download", "--quiet", "--only-binary=:all:"),
        *(f"--python-version={needs['python']}", f"--dest={folder}"),
        *(f"--platform={tag}_{needs['processor']}" for tag in ("manylinux2014", "manylinux_2_28")),
    ]
    subprocess.run([*command, *requirements], check=True)


def _fill(folder: Path, wheel: Path, needs: dict[str, str]) -> None:
    for source in (path for pattern in _SOURCES for path in _ROOT.glob(pattern)):
        target = folder / source.relative_to(_ROOT)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, target)
    (folder / "gpu_check" / "launcher.py").rename(folder / "run.py")
    (folder / "needs.json").write_text(json.dumps(needs))
    _download([*requirements_of(wheel), *_FOR_THE_TESTS], needs, folder / "wheels")
    shutil.copy(wheel, folder / "wheels")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m gpu_check.bundle", description=__doc__)
    parser.add_argument("wheel", type=Path)
    parser.add_argument("folder", type=Path, help=f"for {NAME}.tar.gz")
    arguments = parser.parse_args()
    needs = needs_of(arguments.wheel)
    arguments.folder.mkdir(parents=True, exist_ok=True)
    bundle = arguments.folder / f"{NAME}.tar.gz"
    with tempfile.TemporaryDirectory() as work:
        _fill(Path(work, NAME), arguments.wheel, needs)
        with tarfile.open(bundle, "w:gz") as archive:
            archive.add(Path(work, NAME), NAME)
    size_bytes = bundle.stat().st_size
    if size_bytes >= _LIMIT_BYTES:
        sys.exit(f"{bundle} has {size_bytes:,} bytes, and must stay under {_LIMIT_BYTES:,}")
    print(
        f"{bundle} has {size_bytes / 1e6:.1f} MB. It needs glibc {needs['glibc']} or later, Python "
        f"{needs['python']}, pyarrow {needs['pyarrow']} or later, PyTorch, torchvision and pytest."
        f"\nOn a machine with those and a GPU, run:\n\n"
        f"    tar xzf {bundle.name} && python3 {NAME}/run.py\n"
    )


if __name__ == "__main__":
    main()

"""Says what the figures were measured on."""

import contextlib
import os
import platform
import re
from importlib import metadata
from pathlib import Path

from bench import peers

_PACKAGES = (
    *("torch", "torchvision", "pillow", "pyarrow", "polars", "duckdb", "ray"),
    *("mosaicml-streaming", "webdataset", "transformers", "tokenizers", "datasets"),
)


def describe_machine() -> dict[str, str]:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory_bytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    versions = [f"Python {platform.python_version()}"]
    for package in _PACKAGES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions.append(f"{package} {metadata.version(package)}")
    return {
        "processor": model[1] if model else platform.machine(),
        "cores": str(len(os.sched_getaffinity(0))),
        "memory": f"{memory_bytes / 2**30:.0f} GiB",
        "load at the start": f"{os.getloadavg()[0]:.2f}",
        "software": ", ".join([*versions, *peers.versions()]),
    }

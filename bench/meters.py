"""How a contestant's process measures itself."""

import dataclasses
import re
import time
from collections.abc import Callable
from pathlib import Path

from bench.case import Measurement


def timed(epoch: Callable[[], int], epochs: int = 1) -> Measurement:
    """Times calls of `epoch`, which returns how many rows it delivered."""
    start = time.perf_counter()
    rows = sum(epoch() for _ in range(epochs))
    return Measurement(rows, time.perf_counter() - start)


def with_peak_memory(run: Callable[[], Measurement]) -> Measurement:
    """Adds how far `run` raised this process's resident memory, mapped files included."""
    reset_peak = "5"
    Path("/proc/self/clear_refs").write_text(reset_peak)
    before = _status_bytes("VmRSS")
    measurement = run()
    return dataclasses.replace(measurement, peak_bytes=_status_bytes("VmHWM") - before)


def _status_bytes(name: str) -> int:
    (kibibytes,) = re.findall(rf"{name}:\s*(\d+) kB", Path("/proc/self/status").read_text())
    return int(kibibytes) * 1024

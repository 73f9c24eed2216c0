"""How a contestant's process measures itself and those that it starts."""

import contextlib
import dataclasses
import os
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


def cpu_timed(epoch: Callable[[], int], epochs: int) -> Measurement:
    """Like `timed`, but counts the user and system time of all of this process's threads."""
    start = time.process_time()
    rows = sum(epoch() for _ in range(epochs))
    return Measurement(rows, time.process_time() - start)


def with_peak_memory(run: Callable[[], Measurement]) -> Measurement:
    """Adds how far `run` raised this process's resident memory, mapped files included."""
    reset_peak = "5"
    Path("/proc/self/clear_refs").write_text(reset_peak)
    before = _status_bytes("VmRSS")
    measurement = run()
    return dataclasses.replace(measurement, peak_bytes=_status_bytes("VmHWM") - before)


def peak_resident_bytes(pid: int | None = None) -> int:
    """Of this process by default. Raises ProcessLookupError for one that has ended."""
    try:
        return _status_bytes("VmHWM", pid)
    except (FileNotFoundError, ValueError):
        # The status of a zombie has no figures of memory.
        raise ProcessLookupError(pid) from None


def cpu_seconds(pid: int) -> float:
    """User and system time of all of a process's threads."""
    after_name = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(after_name[11]) + int(after_name[12])) / os.sysconf("SC_CLK_TCK")


def mapped_bytes(pid: int, figure: str, under: Path | None = None) -> int:
    """A figure of smaps, such as "Pss", over all mappings or those of files `under` a folder."""
    smaps = Path(f"/proc/{pid}/smaps").read_text(errors="replace")
    mappings = re.findall(rf"^[0-9a-f]+-[0-9a-f]+ (.*)\n(?:.*\n)*?{figure}: *(\d+) kB", smaps, re.M)
    return sum(1024 * int(size) for head, size in mappings if not under or f" {under}/" in head)


def family(pid: int) -> list[int]:
    """A process and all its descendants."""
    parents = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            parents[int(stat.parent.name)] = int(stat.read_text().rpartition(")")[2].split()[1])
    members = [pid]
    for member in members:
        members.extend(child for child, parent in parents.items() if parent == member)
    return members


def _status_bytes(name: str, pid: int | None = None) -> int:
    status = Path(f"/proc/{pid or 'self'}/status").read_text()
    (kibibytes,) = re.findall(rf"{name}:\s*(\d+) kB", status)
    return int(kibibytes) * 1024

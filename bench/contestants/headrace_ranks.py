"""Several ranks on the table, watched by a process that maps none of their libraries or rows."""

import contextlib
import os
import subprocess
import sys
import time
from pathlib import Path

from bench.case import Measurement
from bench.meters import mapped_bytes

Rank = subprocess.Popen[bytes]

# For the loaders to fill their queues of batches.
_SETTLE_SECONDS = 0.3


def share_a_table(folder: str, ranks: int) -> Measurement:
    with contextlib.ExitStack() as stack:
        processes = [stack.enter_context(_start(folder, rank, ranks)) for rank in range(ranks)]
        _await_rows(processes)
        idle_bytes = _pss_bytes(processes)

        start = time.perf_counter()
        for process in processes:
            assert process.stdin
            process.stdin.write(b"\n")
        rows = _await_rows(processes)
        seconds = time.perf_counter() - start

        time.sleep(_SETTLE_SECONDS)
        cache = Path(os.environ["HEADRACE_CACHE_DIR"])
        stored = sum(entry.stat().st_size for entry in cache.iterdir())
        assert stored > rows, "the cache holds no row store"
        for process in processes:
            resident = mapped_bytes(process.pid, "Rss", under=cache)
            assert resident >= 0.99 * stored, f"a rank has only {resident:,} stored bytes"
        return Measurement(rows, seconds, peak_bytes=_pss_bytes(processes) - idle_bytes)


def _start(folder: str, rank: int, ranks: int) -> Rank:
    """Places the process as torchrun would."""
    place = {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": ranks, "LOCAL_WORLD_SIZE": ranks}
    return subprocess.Popen(
        [sys.executable, "-m", "bench.contestants.headrace_rank", folder],
        env={**os.environ, **{name: str(value) for name, value in place.items()}},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        bufsize=0,
    )


def _await_rows(processes: list[Rank]) -> int:
    rows = 0
    for rank, process in enumerate(processes):
        assert process.stdout
        line = process.stdout.readline()
        assert line, f"rank {rank} ended with status {process.wait()}"
        rows += int(line)
    return rows


def _pss_bytes(processes: list[Rank]) -> int:
    return sum(mapped_bytes(process.pid, "Pss") for process in processes)

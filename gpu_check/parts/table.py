"""Measures how the rate of a shuffled first epoch over Parquet grows with the loader's threads,
beside pyarrow, which only decodes the columns."""

import functools
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet
import torch

import headrace as hr
from gpu_check.machine import thread_counts
from gpu_check.outcome import Outcome, Record

_FILES = 32
_FEATURES = [f"f{index}" for index in range(20)]
_BATCH_ROWS = 8192
_RUNS = 3


def _write(folder: Path, file_rows: int) -> None:
    def write_file(number: int) -> None:
        random = np.random.default_rng(number)
        table = pa.table({name: random.normal(size=file_rows) for name in [*_FEATURES, "label"]})
        pyarrow.parquet.write_table(table, folder / f"part-{number}.parquet")

    folder.mkdir()
    with ThreadPoolExecutor() as pool:
        list(pool.map(write_file, range(_FILES)))


def _of_headrace(folder: Path, shuffle: str, threads: int, on_gpu: bool) -> int:
    table = hr.read_parquet(folder).stack("x", _FEATURES, dtype="float32")
    with hr.Loader(
        table,
        batch_size=_BATCH_ROWS,
        shuffle=shuffle,
        epochs=1,
        output="torch",
        device="cuda" if on_gpu else None,
        threads=threads,
    ) as loader:
        loader.set_epoch(0)
        rows = sum(len(batch["x"]) for batch in loader)
    if on_gpu:
        torch.cuda.synchronize()
    return rows


def _of_pyarrow(folder: Path, threads: int) -> int:
    pa.set_cpu_count(threads)
    pa.set_io_thread_count(threads)
    return sum(map(len, pyarrow.dataset.dataset(folder).to_batches()))


def _rows_per_second(epoch: Callable[[], int]) -> float:
    rates = []
    for _ in range(_RUNS):
        # A run must not find the rows that the one before it has decoded.
        with tempfile.TemporaryDirectory() as cache:
            os.environ["HEADRACE_CACHE_DIR"] = cache
            start = time.perf_counter()
            rates.append(epoch() / (time.perf_counter() - start))
    return statistics.median(rates)


def main(record: Record, work: Path) -> None:
    on_gpu = torch.cuda.device_count() > 0
    folder = work / "table"
    _write(folder, 500_000 if on_gpu else 5_000)
    for threads in thread_counts():
        epochs = {
            shuffle: functools.partial(_of_headrace, folder, shuffle, threads, False)
            for shuffle in ("global", "window")
        }
        if on_gpu:
            epochs["window to the GPU"] = functools.partial(
                _of_headrace, folder, "window", threads, True
            )
        epochs["pyarrow"] = functools.partial(_of_pyarrow, folder, threads)
        rates = {name: _rows_per_second(epoch) for name, epoch in epochs.items()}
        detail = ", ".join(f"{name} {rate / 1e6:.1f}" for name, rate in rates.items()) + " M rows/s"
        name = f"{threads} thread{'s' * (threads > 1)}"
        record.add(Outcome(name, "measured", detail, {"threads": threads, **rates}))


if __name__ == "__main__":
    main(Record(Path(sys.argv[1])), Path(sys.argv[2]))

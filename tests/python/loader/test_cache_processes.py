"""Processes that build one cache entry or one scatter at the same time, and some that die at it."""

import contextlib
import signal
import time

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from processes import bytes_written, cache_entries, cache_folder, started, unnamed_files, wait_until

ROWS = 10_000_000

READER = """
    rows = hr.read_parquet(sys.argv[1])
    options = {"shuffle": True, "buckets": 8} if sys.argv[2] == "scatter" else {}
    loader = hr.Loader(rows if options else rows.cache(), batch_size=1000, epochs=1, **options)
    batch = next(iter(loader))
    assert (batch["id"] == batch.ids).all()
    print(loader.stats()["rows_read"])
"""


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    """Enough rows for a build to be caught in the middle."""
    path = tmp_path_factory.mktemp("rows") / "rows.parquet"
    table = pa.table({"id": pa.array(np.arange(ROWS, dtype="int32"))})
    pq.write_table(table, path, use_dictionary=False, compression="zstd")
    return path


def test_processes_that_start_together_decode_once(file):
    with contextlib.ExitStack() as stack:
        readers = [stack.enter_context(started(READER, file, "cache")) for _ in range(3)]
        assert sorted(int(reader.communicate()[0]) for reader in readers) == [0, 0, ROWS]
    assert list(cache_folder().iterdir()) == list(cache_entries())


@contextlib.contextmanager
def stopped_while_building(file, work):
    """On a busy machine the signal can come too late, and then this tries again."""
    for _ in range(10):
        with started(READER, file, work) as builder:
            wait_until(lambda: builder.poll() == 0 or unnamed_files(cache_folder(), builder.pid))
            builder.send_signal(signal.SIGSTOP)
            unfinished = builder.poll() is None and not cache_entries()
            if unfinished and bytes_written(builder.pid) < 4 * ROWS:
                yield builder
                return
            builder.kill()
        for entry in cache_entries():
            entry.unlink()
    pytest.fail("no build was caught in the middle")


@pytest.mark.parametrize("work", ["cache", "scatter"])
def test_a_waiting_process_says_so_and_takes_over_from_a_killed_one(file, work, monkeypatch):
    monkeypatch.delenv("HEADRACE_PROGRESS")
    with stopped_while_building(file, work) as builder, started(READER, file, work) as waiter:
        assert "waiting for another" in waiter.stderr.readline()
        builder.kill()
        assert int(waiter.communicate()[0]) == ROWS
    assert set(cache_folder().iterdir()) == cache_entries()


def test_a_long_scatter_shows_its_progress(file, monkeypatch):
    monkeypatch.delenv("HEADRACE_PROGRESS")
    with started(READER, file, "scatter") as process:
        wait_until(lambda: bytes_written(process.pid) > 1 << 20)
        process.send_signal(signal.SIGSTOP)
        time.sleep(2.1)  # Shorter work is silent.
        process.send_signal(signal.SIGCONT)
        lines = process.communicate()[1].splitlines()
    assert all("shuffling epoch 0" in line for line in lines)
    assert f"100% of {ROWS} rows" in lines[-1]

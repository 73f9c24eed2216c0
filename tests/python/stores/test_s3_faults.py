"""S3 behind a proxy that throttles, resets, stalls and denies."""

import itertools
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import headrace as hr
from passes import ids, read_all
from s3_proxy import FAULTS, SLOW_DOWN
from sample_files import ROWS

pytest_plugins = ["s3_fixtures"]

IMPATIENT = {"request_timeout": 1}


def first_attempts(faults):
    """Fails the first attempt at each read, with each of `faults` in turn."""
    turns = itertools.cycle(faults)
    seen = set()

    def fault(request):
        key = (request.path, request.headers.get("range"))
        if not request.is_read or key in seen:
            return None
        seen.add(key)
        return FAULTS[next(turns)]

    return fault


def wait_for_a_fault(proxy):
    deadline = time.monotonic() + 30
    while proxy.faults == 0:
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_every_parquet_row_arrives_once(proxy, s3_table, table, shuffle):
    dataset = hr.read_parquet(s3_table, storage_options=IMPATIENT)
    proxy.fault = first_attempts(["stall", *["503", "reset", "403", "500", "expired"] * 9])
    rows = read_all(dataset, batch_size=16, shuffle=shuffle)
    expected = read_all(table, batch_size=16, shuffle=shuffle)
    assert proxy.faults >= 6
    assert sorted(rows["id"]) == list(range(ROWS))
    assert (rows["id"].tolist(), rows["name"]) == (expected["id"].tolist(), expected["name"])


def test_every_image_arrives_once(proxy, s3_photos, photos):
    dataset = hr.read_images(s3_photos, storage_options=IMPATIENT)
    proxy.fault = first_attempts(["stall", *["503", "reset", "403", "500", "expired"] * 9])
    rows, expected = (read_all(source, shuffle="global") for source in (dataset, photos))
    assert proxy.faults == len(photos)
    assert list(map(bytes, rows["image"])) == list(map(bytes, expected["image"]))
    assert rows["label"].tolist() == expected["label"].tolist()


@pytest.mark.parametrize("pickled", [False, True])
@pytest.mark.parametrize("kind", ["table", "photos"])
def test_a_denied_first_read_is_retried(proxy, s3_table, s3_photos, kind, pickled):
    dataset = hr.read_parquet(s3_table) if kind == "table" else hr.read_images(s3_photos)
    if pickled:
        dataset = pickle.loads(pickle.dumps(dataset))
    proxy.fault = first_attempts(["403"])
    assert ids(hr.Loader(dataset, batch_size=4)) == list(range(len(dataset)))
    assert proxy.faults > 0


@pytest.mark.parametrize("fault", ["503", "reset"])
def test_opening_rides_out_faults(proxy, s3_table, fault):
    attempts = Counter()

    def once_each(request):
        attempts[key := (request.method, request.path, request.query)] += 1
        return FAULTS[fault] if attempts[key] == 1 else None

    proxy.fault = once_each
    assert len(hr.read_parquet(s3_table)) == ROWS


def test_an_outage_longer_than_the_first_grace_is_waited_out(proxy, s3_table):
    dataset = hr.read_parquet(f"{s3_table}/part-1.parquet")
    end = time.monotonic() + 3.5
    proxy.fault = lambda request: FAULTS["403"] if time.monotonic() < end else None
    assert ids(hr.Loader(dataset, batch_size=7)) == list(range(7))
    assert proxy.faults < 50  # The pauses grow.


@pytest.mark.parametrize("fault", ["503", "403", "reset"])
def test_retries_end_at_their_time_limit(proxy, s3_table, fault):
    dataset = hr.read_parquet(s3_table, storage_options={"retry_timeout": 0.2})
    proxy.fault = lambda request: FAULTS[fault]
    with pytest.raises(hr.IoError, match="part-.*Gave up after.*retry_timeout"):
        read_all(dataset)


def test_uploads_are_resent(proxy, store):
    attempts = itertools.count()
    proxy.fault = lambda request: (
        SLOW_DOWN if request.method in ("PUT", "POST") and next(attempts) % 2 == 0 else None
    )
    program = Path(sys.executable).with_name("headrace")
    sizes = ["--num-rows=250000", "--num-files=1"]
    subprocess.run([program, "generate", "table", "--data-dir", store.url, *sizes], check=True)
    assert proxy.faults >= 4
    assert pq.read_table(store.prefix, filesystem=store.files).num_rows == 250_000


def test_a_failed_upload_leaves_no_object(proxy, store):
    proxy.fault = lambda request: FAULTS["403"] if "partNumber=1" in request.query else None
    program = Path(sys.executable).with_name("headrace")
    sizes = ["--num-rows=250000", "--num-files=1"]
    command = [program, "generate", "table", "--data-dir", store.url, *sizes]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 1
    assert "cannot write" in done.stderr
    with pytest.raises(hr.NotFoundError):
        hr.read_parquet(store.url)


@pytest.mark.parametrize("fault", ["stall", "503"])
@pytest.mark.parametrize("kind", ["table", "photos"])
def test_closing_does_not_wait_for_the_network(proxy, s3_table, s3_photos, kind, fault):
    dataset = hr.read_parquet(s3_table) if kind == "table" else hr.read_images(s3_photos)
    loader = hr.Loader(dataset, batch_size=4)
    proxy.fault = lambda request: FAULTS[fault]

    def interrupt():
        wait_for_a_fault(proxy)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    threading.Thread(target=interrupt).start()
    start = time.monotonic()
    with pytest.raises(KeyboardInterrupt), loader:
        next(iter(loader))
    assert time.monotonic() - start < 3


def test_a_process_exits_cleanly_amid_requests(proxy, s3_photos, run_python):
    reads = itertools.count()
    proxy.fault = lambda request: (
        FAULTS["stall" if next(reads) % 2 else "503"] if "/cat/" in request.path else None
    )
    program = """
        dataset = hr.read_images(sys.argv[1], storage_options={"request_timeout": 600})
        batches = iter(hr.Loader(dataset, batch_size=1))
        print(next(batches).ids)
    """
    assert run_python(program, s3_photos) == "[0]"


def test_a_forked_child_has_connections_of_its_own(proxy, s3_table, run_python):
    program = """
        import os, threading, time
        dataset = hr.read_parquet(sys.argv[1] + "/part-0.parquet")
        busy = threading.Thread(target=hr.read_parquet, args=[sys.argv[1] + "/part-2.parquet"])
        busy.start()
        time.sleep(0.05)
        if (child := os.fork()) == 0:
            print(sum(batch.rows for batch in hr.Loader(dataset, batch_size=8)), flush=True)
            print(len(hr.read_parquet(sys.argv[1] + "/part-1.parquet")))
            sys.exit(7)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
        busy.join()
        print(sum(batch.rows for batch in hr.Loader(dataset, batch_size=8)))
    """
    proxy.delay_seconds = 0.1
    assert run_python(program, s3_table).split() == ["40", "7", "7", "40"]
    child, parent = (
        {request.connection for request in proxy.requests if name in request.path}
        for name in ("part-1", "part-2")
    )
    assert not child & parent

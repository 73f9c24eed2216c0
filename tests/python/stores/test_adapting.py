"""Stores that are far away, slow, crowded or uneven. The tests count requests, and time no rate."""

import threading
import time
from email.utils import formatdate

import pytest

import headrace as hr
from loopback import Answer, Late
from places import on
from processes import wait_until
from stored_rows import bytes_of, files_in
from web_server import Web

on_both = on("s3 mock", "http")


def numbered_files(place, count, **options):
    """A dataset of one request a row, and its rows."""
    contents = [b"%d" % number for number in range(count)]
    for number, content in enumerate(contents):
        place.put(f"{number:04}", content)
    paths = f"{place.url}/{{0000..{count - 1:04}}}" if isinstance(place, Web) else place.url
    dataset = hr.read_files(paths, storage_options=options)
    place.forget()
    return dataset, contents


def test_a_host_gets_32_requests_at_first(s3_mock):
    dataset, contents = numbered_files(s3_mock, 300)
    gate, rows = threading.Event(), []
    respond = s3_mock.respond
    s3_mock.respond = lambda *request: gate.wait() and respond(*request)
    reader = threading.Thread(target=lambda: rows.extend(bytes_of(dataset, batch_size=300)))
    reader.start()
    try:
        wait_until(lambda: len(s3_mock.requests) >= 32)
        time.sleep(0.3)
        assert len(s3_mock.requests) == 32
    finally:
        gate.set()
        reader.join()
    assert rows == contents


def test_a_distant_store_gets_more_requests_at_once(s3_mock):
    dataset, contents = numbered_files(s3_mock, 900)
    s3_mock.delay_seconds = 0.25
    assert bytes_of(dataset, batch_size=300) == contents
    assert 48 < s3_mock.max_in_flight <= 512 * 1.05


@on_both
@pytest.mark.timeout(60)
def test_a_request_that_is_never_answered_gets_a_second_beside_it(place):
    dataset, contents = numbered_files(place, 300, request_timeout=600)
    waiting = {"0150", "0220", "0299"}

    def stall_once(request):
        if (name := request.path[-4:]) not in waiting:
            return None
        waiting.remove(name)
        return "stall"

    place.fault = stall_once
    assert bytes_of(dataset) == contents
    assert not waiting


@on_both
def test_second_requests_keep_to_their_budget(place):
    dataset, contents = numbered_files(place, 400)
    place.fault = lambda it: Late(0.4) if it.path[-4:] >= "0100" and it.path[-1] in "05" else None
    assert bytes_of(dataset, batch_size=200) == contents
    # Opening may have earned as much again.
    assert len(place.requests) < 400 * 1.12


@on_both
def test_a_store_that_serves_one_request_at_a_time_is_not_swamped(place):
    dataset, contents = numbered_files(place, 300, request_timeout=1)
    free_at = 0

    def queue(request):
        nonlocal free_at
        free_at = max(free_at, request.arrival) + 0.012
        return Late(free_at - request.arrival)

    place.fault = queue
    assert bytes_of(dataset, batch_size=150) == contents
    # Opening URLs takes a request for each, so that server has earned a higher limit.
    assert len(place.requests) < (3 if isinstance(place, Web) else 2) * len(contents)


@on_both
@pytest.mark.parametrize("status", [429, 503])
def test_a_store_that_refuses_a_crowd_gets_fewer_requests_at_once(place, status):
    dataset, contents = numbered_files(place, 500)
    ends, refused = [], []

    def admit_twelve(request):
        ends[:] = [end for end in ends if end > request.arrival]
        if len(ends) >= 12:
            refused.append(request)
            return Answer(status)
        ends.append(request.arrival + 0.03)
        return Late(0.03)

    place.fault = admit_twelve
    assert bytes_of(dataset, batch_size=250) == contents
    assert len(refused) < len(contents) / 2


@pytest.mark.parametrize(
    ("place", "status", "form"),
    [("s3 mock", 503, "seconds"), ("http", 429, "date"), ("hf", 429, "seconds")],
    indirect=["place"],
)
def test_retry_after_is_honoured_from_the_first_request(place, status, form):
    place.put("a", b"content")
    times = []

    def refuse_the_first(request):
        if times:
            times.append(time.time())
            return None
        times.append(int(time.time()) + 2 if form == "date" else time.time() + 1)
        value = formatdate(times[0], usegmt=True) if form == "date" else 1
        return Answer(status, {"Retry-After": value})

    place.fault = refuse_the_first
    assert files_in(f"{place.url}/a") == [b"content"]
    assert times[1] > times[0] - 0.01


@pytest.mark.parametrize("value", ["soon", "-5", ""])
def test_a_retry_after_that_makes_no_sense_is_passed_over(web, value):
    web.fault = lambda request: None if web.faults else Answer(503, {"Retry-After": value})
    assert files_in(web.put("a", b"content")) == [b"content"]


@pytest.mark.timeout(30)
def test_retry_after_does_not_outlast_the_time_limit(web):
    dataset, _ = numbered_files(web, 1, retry_timeout=0.2)
    web.fault = lambda request: Answer(429, {"Retry-After": 3600})
    with pytest.raises(hr.IoError, match="retry_timeout"):
        bytes_of(dataset)


@on_both
def test_fork_and_exit_do_not_wait_for_a_stalled_request(place, run_python, tmp_path):
    for name in ("good", "stalled"):
        place.put(name, name.encode())
    arrived = tmp_path / "arrived"

    def stall(request):
        if not (request.path.endswith("stalled") and request.is_read):
            return None
        arrived.touch()
        return "stall"

    place.fault = stall
    program = """
        import os, threading, time

        def read(name):
            files = hr.read_files(f"{sys.argv[1]}/{name}", storage_options={"request_timeout": 600})
            return bytes(next(iter(hr.Loader(files, batch_size=1)))["bytes"][0]).decode()

        threading.Thread(target=read, args=["stalled"], daemon=True).start()
        while not os.path.exists(sys.argv[2]):
            time.sleep(0.01)
        start = time.monotonic()
        if (child := os.fork()) == 0:
            print(read("good"))
            sys.exit(7)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), time.monotonic() - start < 20)
        print(read("good"))
    """
    assert run_python(program, place.url, arrived).split() == ["good", "7", "True", "good"]

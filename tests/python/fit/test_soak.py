"""One run on S3 and HTTP through random kills, resizes and faults. `make soak` makes it long."""

import io
import itertools
import json
import random
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import torch

import soak
from loopback import Late
from s3_proxy import FAULTS, Refusal
from web_server import Web, redirect

pytest_plugins = ["s3_fixtures"]

MAX_GROWTH_BYTES = 16 * 2**20
MAX_EXTRA_DESCRIPTORS = 8
MAX_LEFT_IN_POOL = 16
"""Room for the connection in use, those to the run's storage, and Headrace's own eventfds."""

FAULT_SHARES = {
    "503": (FAULTS["503"], 0.015),
    "500": (FAULTS["500"], 0.015),
    "reset": (FAULTS["reset"], 0.015),
    "late": (Late(0.3), 0.01),
    "429": (Refusal(429, "TooManyRequests", headers={"Retry-After": 1}), 0.001),
    "stall": (Late(2, answered=False), 0.002),
}


class Site(Web):
    """Redirects every request to `origin`, with a link that expires now and then."""

    def __init__(self, origin):
        self.origin = origin
        super().__init__()

    def respond(self, request, body):
        self.origin.signature = str(int(time.monotonic() / 5))
        return redirect(f"{self.origin.url}{request.target}?sig={self.origin.signature}")


@pytest.fixture
def site():
    with Web() as origin, Site(origin) as site:
        yield site


def inject_faults(servers):
    """Returns the count of each kind of fault, which grows from now on."""
    chance, counts = random.Random(0), Counter()
    shares = [share for _, share in FAULT_SHARES.values()]

    def random_fault(_request):
        for server in servers:
            server.forget()
        (kind,) = chance.choices([*FAULT_SHARES, None], [*shares, 1 - sum(shares)])
        if kind is None:
            return None
        counts[kind] += 1
        return FAULT_SHARES[kind][0]

    for server in servers:
        server.fault = random_fault
    return counts


def plain_training(folder, steps):
    """The model after so many steps, and its first weight after each epoch."""
    model, optimizer = soak.prepare()
    loader, weights = soak.loader_for(folder, folder), []
    batches = itertools.chain.from_iterable(itertools.repeat(loader))
    for step, batch in enumerate(itertools.islice(batches, steps)):
        optimizer.zero_grad()
        model(batch, step).backward()
        optimizer.step()
        if batch.step + 1 == len(loader):
            weights.append(model.weight[0].item())
    return model, weights


def assert_flat(samples, seconds, elder):
    """In each process that lived long, from the second quarter of its life to the last.

    The elder worker's pool holds as many connections as were in use at once during the last 30 s,
    which swings widely with the load. So that one is emptied in the end, and judged by what stays.
    """
    lasting = [(pid, it) for pid, it in samples if it[-1][0] - it[0][0] > seconds / 3]
    assert len(lasting) >= 3, "the driver, the fork server and a worker"
    for pid, figures in lasting:
        quarters = np.array_split(np.array(figures), 4)
        _, memory, pool, files = np.median(quarters[1], axis=0)
        _, later_memory, later_pool, later_files = np.median(quarters[3], axis=0)
        print(
            f"process {pid}: {memory / 1e6:.1f} to {later_memory / 1e6:.1f} MB, "
            f"{files:.0f} to {later_files:.0f} descriptors, and {pool:.0f} to "
            f"{later_pool:.0f} more in the pool"
        )
        assert later_memory - memory < MAX_GROWTH_BYTES
        assert later_files - files <= MAX_EXTRA_DESCRIPTORS
        assert pid == elder or later_pool - pool <= MAX_EXTRA_DESCRIPTORS


@pytest.mark.timeout(0)
def test_the_weights_are_exact_and_nothing_grows(store, proxy, site, tmp_path, request):
    seconds = 60 * request.config.getoption("soak_minutes")
    soak.write_data(tmp_path / "data")
    store.upload(tmp_path / "data")
    site.origin.upload(tmp_path / "data")
    servers = [proxy, site, site.origin]
    faults = inject_faults(servers)
    arguments = [store.url, site.url, f"{store.url}/run", str(seconds), tmp_path / "result.json"]
    arguments += [server.endpoint for server in servers]
    subprocess.run([sys.executable, soak.__file__, *arguments], check=True, timeout=seconds + 300)
    ended = json.loads((tmp_path / "result.json").read_text())
    status = ended["status"]
    resizes = sum(recovery["planned"] for recovery in status["recoveries"])
    print(
        f"{status['steps']} steps, {status['failures']} failures, {resizes} resizes, "
        f"storage faults {dict(faults)}"
    )
    assert min(status["failures"] + resizes, faults.total()) > 0

    stored = ended["checkpoint"].removeprefix("s3://")
    with store.files.open_input_stream(f"{stored}/state.pt") as file:
        state = torch.load(io.BytesIO(file.read()))
    model, weights = plain_training(tmp_path / "data", status["steps"])
    torch.testing.assert_close(state["model"], model.state_dict(), rtol=0, atol=1e-10)
    reported = [report["weight"] for report in ended["history"]]
    assert len(weights) - len(reported) in (0, 1), "it may have stopped just before a report"
    np.testing.assert_allclose(reported, weights[: len(reported)], rtol=0, atol=1e-10)
    if seconds >= soak.LONG_SECONDS:
        assert min(status["failures"], resizes) > 0
        assert faults.keys() == FAULT_SHARES.keys()
        assert_flat(ended["samples"], seconds, ended["elder"])
        print(f"{ended['left_in_pool']} descriptors stay in the emptied pool")
        assert ended["left_in_pool"] <= MAX_LEFT_IN_POOL


def test_no_fault_leaves_a_descriptor_open(store, proxy, site, tmp_path, run_python):
    """The pool of connections ends with its dataset, so the count is exact."""
    soak.write_data(tmp_path / "data")
    store.upload(tmp_path / "data")
    site.origin.upload(tmp_path / "data")
    due = []
    for server in (proxy, site, site.origin):
        due.append([it for fault, _ in FAULT_SHARES.values() for it in (fault, *[None] * 5)])
        server.fault = lambda _request, faults=due[-1]: faults.pop() if faults else None
    program = """
        import gc, time
        support, folder, *remote = sys.argv[1:]
        sys.path.insert(0, support)
        import psutil, soak

        def read(bucket, site):
            with soak.loader_for(bucket, site) as loader:
                assert sum(batch.rows for batch in loader) == soak.ROWS
            del loader
            gc.collect()

        read(folder, folder)
        before = psutil.Process().num_fds()
        read(*remote)
        deadline = time.monotonic() + 30
        while (extra := psutil.Process().num_fds() - before) > 0 and time.monotonic() < deadline:
            time.sleep(0.05)
        assert extra <= 0, extra
    """
    run_python(program, Path(soak.__file__).parent, tmp_path / "data", store.url, site.url)
    assert due == [[], [], []]

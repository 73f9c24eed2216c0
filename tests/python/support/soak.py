"""The soak's run, as a program: soak.py BUCKET SITE STORAGE SECONDS RESULT_FILE SERVER...

It kills and resizes at random, samples its processes, and in the end stops the run. The servers are
the URLs of all that it connects to for storage.
"""

import contextlib
import json
import os
import random
import sys
import time
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import torch

import headrace as hr
from faults import workers_of

ROWS = 4001
FILES = 80
"""So many of the rows are files, each of which takes a request."""
IMPATIENT = {"request_timeout": 1}
LONG_SECONDS = 120
"""From so long a run on, growth can be told from noise."""


def write_data(folder):
    """Two tables, and a file for each of the rows that they lack."""
    values = np.random.default_rng(0).standard_normal((ROWS, 4))
    (folder / "files").mkdir(parents=True)
    for number, row in enumerate(values[:FILES]):
        (folder / "files" / str(number)).write_bytes(row.tobytes())
    for name, rows in (("near", values[FILES:-1000]), ("far", values[-1000:])):
        table = pa.table(dict(zip("abcy", rows.T, strict=True)))
        pq.write_table(table, folder / f"{name}.parquet", row_group_size=500)


def unpack(row):
    return dict(zip("abcy", np.frombuffer(row["bytes"]), strict=True))


def loader_for(bucket, site):
    """It fetches all rows anew in each epoch. Both places hold what `write_data` writes."""
    names = [f"{(bucket, site)[number % 2]}/files/{number}" for number in range(FILES)]
    files = hr.from_arrow(pa.table({"bytes": names})).load_files("bytes", storage_options=IMPATIENT)
    tables = [
        hr.read_parquet(path, storage_options=IMPATIENT)
        for path in (f"{bucket}/near.parquet", f"{site}/far.parquet")
    ]
    rows = hr.concat([*tables, files.map(unpack, processes=0).select(list("abcy"))])
    options = {"shuffle": "window", "lanes": 3, "window_rows": 256}
    return hr.Loader(
        rows.stack("x", ["a", "b", "c"]), global_batch_size=48, output="torch", **options
    )


class Model(torch.nn.Module):
    """Training forgets old mistakes, but `marks` keeps which rows each step held for good."""

    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(3, dtype=torch.float64))
        self.marks = torch.nn.Parameter(torch.zeros(ROWS, dtype=torch.float64))

    def forward(self, batch, step):
        error = (batch["x"] @ self.weight).tanh() - batch["y"]
        return error.square().mean() + self.marks[batch.ids].mean() * (1 + step % 97) / 97


def prepare():
    model = Model()
    return model, torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)


def empty_pool(url):
    """Each request closes one connection that has been idle for 30 s, and there are at most 512."""
    time.sleep(31)
    for _ in range(512):
        hr.read_parquet(url, storage_options=IMPATIENT)


def train(ctx):
    order = Path(ctx.config["orders"], f"empty-{os.getpid()}")
    model, optimizer = prepare()
    ctx.attach(model=model, optimizer=optimizer)
    for _ in ctx.epochs(10**6):
        for batch in ctx.data["train"]:
            model(batch, ctx.steps).backward()
            time.sleep(0.005)
            if order.exists():
                empty_pool(ctx.config["table"])
                left, _ = count_descriptors(psutil.Process(), ctx.config["ports"])
                order.with_name("left").write_text(str(left))
                order.unlink()
            ctx.step()
        ctx.report(weight=model.weight[0].item())


def disturb(job, chance, elder):
    """`elder` is never killed, so that a leak in a worker has time to show."""
    status = job.status()
    victims = [rank for rank, pid in enumerate(status["pids"]) if pid != elder]
    if victims and status["state"] == "running" and chance.random() < 0.5:
        job.kill_worker(chance.choice(victims))
    else:
        job.set_capacity(chance.choice([n for n in (1, 2, 3) if n != status["capacity"]]))


def count_descriptors(process, ports):
    """Those of the pool of connections to these ports, and all others.

    Beside its sockets, a connection has the eventfds with which libcurl wakes itself. The few that
    Headrace makes cannot be told from those.
    """
    links = []
    for entry in Path(f"/proc/{process.pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            links.append(os.readlink(entry))
    sockets = sum(it.raddr.port in ports for it in process.net_connections("tcp") if it.raddr)
    pooled = sockets + links.count("anon_inode:[eventfd]")
    return pooled, len(links) - pooled


def sample(samples, seconds, ports):
    driver = psutil.Process()
    for process in [driver, *driver.children(), *workers_of(driver.pid)]:
        with contextlib.suppress(psutil.Error, OSError):
            figures = (seconds, process.memory_info().rss, *count_descriptors(process, ports))
            # Not by pid alone, which comes round again in a long run.
            samples.setdefault(process, []).append(figures)


def left_in_emptied_pool(job, pid, orders):
    """Has a worker let all its idle connections expire. Returns the descriptors that stay."""
    order = orders / f"empty-{pid}"
    order.touch()
    while order.exists():
        with contextlib.suppress(TimeoutError):
            job.wait(0.5)
    return int((orders / "left").read_text())


def main(bucket, site, storage, seconds, result_file, *servers):
    ports = [urlsplit(url).port for url in servers]
    seconds, chance, samples = float(seconds), random.Random(0), {}
    options = {"workers": (1, 3), "cpus_per_worker": 0.25, "max_failures": 10**6}
    orders = Path(result_file).parent
    config = {"orders": str(orders), "table": f"{bucket}/near.parquet", "ports": ports}
    data = {"train": loader_for(bucket, site)}
    job = hr.start(train, config=config, data=data, storage=storage, **options)
    began, elder = None, None
    while began is None or time.monotonic() - began < seconds:
        with contextlib.suppress(TimeoutError):
            job.wait(chance.uniform(0.2, 0.2 + min(seconds / 10, 4)))
        if job.status()["steps"] == 0:
            continue
        began = began or time.monotonic()
        pids = job.status()["pids"]
        if elder not in pids and time.monotonic() - began > seconds / 10:
            elder = pids[0] if pids else elder
        sample(samples, time.monotonic() - began, ports)
        with contextlib.suppress(hr.StateError):
            disturb(job, chance, elder)
    left = left_in_emptied_pool(job, elder, orders) if seconds >= LONG_SECONDS else None
    job.stop()
    result = job.wait()
    lives = [(process.pid, figures) for process, figures in samples.items()]
    ended = {"status": result.status, "history": result.history, "samples": lives}
    ended |= {"checkpoint": result.checkpoint, "elder": elder, "left_in_pool": left}
    Path(result_file).write_text(json.dumps(ended))


if __name__ == "__main__":
    main(*sys.argv[1:])

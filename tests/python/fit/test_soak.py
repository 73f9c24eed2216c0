"""One run on S3 through random kills, resizes and storage faults. `make soak` makes it long."""

import io
import itertools
import json
import random
import statistics
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch

import soak
from s3_proxy import FAULTS

pytest_plugins = ["s3_fixtures"]

MAX_GROWTH_BYTES = 16 * 2**20
MAX_EXTRA_DESCRIPTORS = 8


def plain_training(folder, steps):
    """The model after so many steps, and its first weight after each epoch."""
    model, optimizer = soak.prepare()
    loader, weights = soak.loader_for(folder), []
    batches = itertools.chain.from_iterable(itertools.repeat(loader))
    for step, batch in enumerate(itertools.islice(batches, steps)):
        optimizer.zero_grad()
        model(batch, step).backward()
        optimizer.step()
        if batch.step + 1 == len(loader):
            weights.append(model.weight[0].item())
    return model, weights


def assert_flat(samples, seconds):
    """In each process that lived long, from the second quarter of its life to the last."""
    lasting = [(pid, it) for pid, it in samples if it[-1][0] - it[0][0] > seconds / 3]
    assert len(lasting) >= 3, "the driver, the fork server and a worker"
    for pid, figures in lasting:
        quarters = np.array_split(np.array(figures), 4)
        (_, memory, files), (_, later_memory, later_files) = (
            [statistics.median(column) for column in quarters[i].T] for i in (1, 3)
        )
        print(
            f"process {pid}: {memory / 1e6:.1f} to {later_memory / 1e6:.1f} MB, "
            f"{files:.0f} to {later_files:.0f} descriptors"
        )
        assert later_memory - memory < MAX_GROWTH_BYTES
        assert later_files - files <= MAX_EXTRA_DESCRIPTORS


@pytest.mark.timeout(0)
def test_the_weights_are_exact_and_nothing_grows(store, proxy, tmp_path, request):
    seconds = 60 * request.config.getoption("soak_minutes")
    values = np.random.default_rng(0).standard_normal((4, soak.ROWS))
    table = pa.table(dict(zip("abcy", values, strict=True)))
    (tmp_path / "data").mkdir()
    pq.write_table(table, tmp_path / "data" / "rows.parquet", row_group_size=500)
    store.put("data/rows.parquet", (tmp_path / "data" / "rows.parquet").read_bytes())
    chance = random.Random(0)

    def random_fault(_request):
        proxy.forget()
        return FAULTS[chance.choice(["503", "500", "reset"])] if chance.random() < 0.05 else None

    proxy.fault = random_fault
    arguments = [f"{store.url}/data", f"{store.url}/run", str(seconds), tmp_path / "result.json"]
    subprocess.run([sys.executable, soak.__file__, *arguments], check=True, timeout=seconds + 140)
    ended = json.loads((tmp_path / "result.json").read_text())
    status = ended["status"]
    resizes = sum(recovery["planned"] for recovery in status["recoveries"])
    print(
        f"{status['steps']} steps, {status['failures']} failures, {resizes} resizes, "
        f"{proxy.faults} S3 faults"
    )
    assert min(status["failures"] + resizes, proxy.faults) > 0

    stored = ended["checkpoint"].removeprefix("s3://")
    with store.files.open_input_stream(f"{stored}/state.pt") as file:
        state = torch.load(io.BytesIO(file.read()))
    model, weights = plain_training(tmp_path / "data", status["steps"])
    torch.testing.assert_close(state["model"], model.state_dict(), rtol=0, atol=1e-10)
    reported = [report["weight"] for report in ended["history"]]
    assert len(weights) - len(reported) in (0, 1), "it may have stopped just before a report"
    np.testing.assert_allclose(reported, weights[: len(reported)], rtol=0, atol=1e-10)
    if seconds >= 120:
        assert min(status["failures"], resizes) > 0
        assert_flat(ended["samples"], seconds)

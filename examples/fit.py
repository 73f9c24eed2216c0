"""Fits a line on two workers, and kills one of them on the way: python examples/fit.py"""

import tempfile
import time

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch

import headrace as hr


def train(ctx: hr.Context) -> float:
    model = torch.nn.Linear(1, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=ctx.config["lr"])
    ctx.attach(model=model, optimizer=optimizer)
    for _ in ctx.epochs(3):
        for batch in ctx.data["train"]:
            loss = torch.nn.functional.mse_loss(model(batch["x"]).squeeze(1), batch["y"])
            loss.backward()
            ctx.log(loss=loss)
            ctx.step()
        ctx.report()
    return model.weight.item()


with tempfile.TemporaryDirectory() as folder:
    x = np.random.default_rng(0).standard_normal(100_000, dtype=np.float32)
    pq.write_table(pa.table({"x": x, "y": 3 * x + 1}), f"{folder}/line.parquet")
    rows = hr.read_parquet(folder).stack("x", ["x"])
    loader = hr.Loader(rows, global_batch_size=50, shuffle=True, output="torch")

    job = hr.start(train, config={"lr": 0.01}, data={"train": loader}, workers=(1, 2))
    while job.status()["steps"] == 0:
        time.sleep(0.01)
    job.kill_worker(0)
    result = job.wait()
    print(f"slope {result.value:.3f}, from {result.status['rows']:,} rows in 3 epochs")

"""Fits a linear model to a Parquet table of numbers with plain DistributedDataParallel.

torchrun --nproc-per-node 2 examples/ddp.py TABLE --label COLUMN
"""

import argparse

import torch
import torch.distributed as dist

# PyTorch would import this later, and its default arguments would then keep the process group. The
# group's threads would outlive `destroy_process_group`, and now and then abort the process's exit.
import torch.distributed.nn
from torch.nn.parallel import DistributedDataParallel

import headrace as hr


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", help="a Parquet file, folder or glob")
    parser.add_argument("--label", default="label", help="the column to predict from the others")
    parser.add_argument("--global-batch-size", type=int, default=256)
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--lr", type=float, default=0.05)
    options = parser.parse_args()
    dist.init_process_group("gloo")

    table = hr.read_parquet(options.table)
    features = [name for name in table.schema if name != options.label]
    table = table.stack("x", features, dtype="float32").cast(options.label, "float32")
    # There is no sampler to set up: the loader takes its rank from the process group.
    loader = hr.Loader(
        table, global_batch_size=options.global_batch_size, shuffle="global", output="torch"
    )

    linear = torch.nn.Linear(len(features), 1)
    for parameter in linear.parameters():
        torch.nn.init.zeros_(parameter)
    model = DistributedDataParallel(linear)
    optimizer = torch.optim.SGD(model.parameters(), lr=options.lr)

    for epoch in range(options.epochs):
        total = torch.zeros(())
        for batch in loader:
            loss = (model(batch["x"]).squeeze(1) - batch[options.label]).square().sum()
            # DDP averages over ranks. This makes it the mean over rows, for slices of any size.
            (loss * loader.world_size / batch.global_rows).backward()
            optimizer.step()
            optimizer.zero_grad()
            total += loss.detach()
        dist.all_reduce(total)
        if loader.rank == 0:
            print(f"epoch {epoch}: loss {total.item() / len(table):.6g}")
    # DDP would otherwise end the group later, and wait with the GIL for a thread that may need it.
    del model
    dist.destroy_process_group()


if __name__ == "__main__":
    main()

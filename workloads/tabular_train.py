"""Trains a binary classifier on a Parquet table that may be far larger than memory."""

import functools
import math
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

sys.path.append(str(Path(__file__).resolve().parents[1]))

import headrace as hr
from workloads import files, learnable_table, program
from workloads.program import Figures, Flags, InputError, whole
from workloads.stopwatch import Stopwatch

WIDTH = 50
HIDDEN_LAYERS = 3
DROPOUT_EVERY = 5
MAX_LANES_PER_WORKER = 8
SMOKE_TEST = {"num_rows": 60_000, "num_files": 4, "batch_size": 250, "num_epochs": 2}


def parse_flags() -> Flags:
    parser = program.new_parser(__doc__)
    add = parser.add_argument
    add("--data-root", help="a folder of Parquet files, local or s3://; else a table is generated")
    add("--num-workers", type=whole(1), default=2, help="training processes")
    add("--num-epochs", type=whole(1), default=4, help="passes over the training files")
    add("--num-windows", type=whole(1), default=64, help="shuffle windows an epoch; 1 is global")
    add("--batch-size", type=whole(1), default=50_000, help="rows per worker")
    add("--memory", help="each loader's budget, such as 4GiB; else half of the host's")
    add("--generate", action="store_true", help="first fill the empty --data-root with a table")
    add("--num-rows", type=whole(2), default=8_000_000, help="of a generated table")
    add("--num-files", type=whole(2), default=8, help="of a generated table")
    add("--num-features", type=whole(1), default=20, help="of a generated table")
    flags = program.parse(parser, SMOKE_TEST)
    if flags.num_rows < flags.num_files:
        parser.error("--num-rows must be at least --num-files")
    return flags


def classifier(features: int) -> nn.Module:
    layers: list[nn.Module] = [nn.Linear(features, WIDTH), nn.ReLU()]
    for index in range(HIDDEN_LAYERS):
        layers += [nn.Linear(WIDTH, WIDTH), nn.ReLU()]
        if index % DROPOUT_EVERY == 0:
            layers.append(nn.Dropout(0.2))
    return nn.Sequential(*layers, nn.Linear(WIDTH, 1), nn.Flatten(0))


def score(model: nn.Module, batch: hr.Batch) -> tuple[torch.Tensor, torch.Tensor]:
    """The batch's mean loss and accuracy."""
    logits, label = model(batch["features"]), batch["label"]
    accuracy = ((logits > 0) == (label > 0.5)).float().mean()
    return F.binary_cross_entropy_with_logits(logits, label), accuracy


def test(ctx: hr.Context, model: nn.Module) -> dict[str, float]:
    model.eval()
    totals = np.zeros(2)
    with torch.no_grad():
        for batch in ctx.data["test"]:
            totals += [float(mean) * batch.rows for mean in score(model, batch)]
    model.train()
    loss, accuracy = ctx.sum(totals) / len(ctx.data["test"].dataset)
    return {"test_loss": loss, "test_accuracy": accuracy}


def train(ctx: hr.Context, launch: float) -> nn.Module:
    torch.manual_seed(0)
    (features,) = ctx.data["train"].dataset.schema["features"].shape
    model = classifier(features).to(ctx.device)
    optimizer = torch.optim.Adam(model.parameters(), weight_decay=1e-4)
    stopwatch = Stopwatch(ctx, launch)
    ctx.attach(model=model, optimizer=optimizer, stopwatch=stopwatch)
    for epoch in ctx.epochs(ctx.config.num_epochs):
        for batch in stopwatch.watch(ctx.data["train"]):
            loss, accuracy = score(model, batch)
            loss.backward()
            ctx.log(train_loss=loss, train_accuracy=accuracy)
            ctx.step()
        figures = {**stopwatch.end_lap(), **test(ctx, model)}
        ctx.report(figures)
        if ctx.rank == 0:
            print(
                f"epoch {epoch}: test accuracy {figures['test_accuracy']:.1%}; waited "
                f"{figures['wait_seconds']:.2f} s, trained {figures['train_seconds']:.2f} s"
            )
    return model.cpu()


def table_files(flags: Flags, scratch: Path) -> list[str]:
    root = flags.data_root or str(scratch)
    if flags.generate or not flags.data_root:
        if files.under(root, missing_ok=True):
            raise InputError(f"--generate needs an empty folder, but {root} holds files")
        learnable_table.write(root, flags.num_rows, flags.num_files, flags.num_features)
    found = [file.address for file in files.under(root) if _is_data(file.name)]
    if len(found) < 2:
        raise InputError(
            f"{root} must hold a test file and at least one more, but has {len(found)} in all"
        )
    return found


def _is_data(name: str) -> bool:
    """Applies the rule by which `read_parquet` picks the files of a folder."""
    return not any(
        part.startswith(".") or (part.startswith("_") and "=" not in part)
        for part in name.split("/")
    )


def loaders(flags: Flags, paths: list[str]) -> dict[str, hr.Loader]:
    test_table, train_table = hr.read_parquet(paths[0]), hr.read_parquet(paths[1:])
    names = [name for name in test_table.schema if name != "label"]
    if "label" not in test_table.schema or not names:
        raise InputError(f"{paths[0]} needs a column 'label' and others: it has {test_table!r}")

    def loader(table: hr.Dataset, **order: Any) -> hr.Loader:
        rows = table.stack("features", names, dtype="float32").cast("label", "float32")
        return hr.Loader(
            rows.select(["features", "label"]),
            batch_size=flags.batch_size,
            output="torch",
            memory=flags.memory,
            epochs=flags.num_epochs,
            **order,
        )

    # Lanes that divide the batch evenly among the workers are each read by only one of them.
    lanes = flags.num_workers * math.gcd(flags.batch_size, MAX_LANES_PER_WORKER)
    window_rows = math.ceil(len(train_table) / (flags.num_windows * lanes))
    windows = {"shuffle": "window", "lanes": lanes, "window_rows": window_rows}
    return {
        "train": loader(train_table, **({"shuffle": True} if flags.num_windows == 1 else windows)),
        "test": loader(test_table, shuffle="blocks", lanes=flags.num_workers),
    }


def work(flags: Flags, scratch: Path) -> Figures:
    paths = table_files(flags, scratch)
    launch = time.time()
    result = hr.fit(
        functools.partial(train, launch=launch),
        config=flags,
        data=loaders(flags, paths),
        workers=flags.num_workers,
        use_gpu=flags.use_gpu,
        storage=flags.storage,
        cluster=flags.address,
    )
    return {
        "time": time.time() - launch,
        "model_parameters": sum(parameter.numel() for parameter in result.value.parameters()),
        "failures": result.status["failures"],
        "epochs": result.history,
    }


if __name__ == "__main__":
    program.run(work, parse_flags())

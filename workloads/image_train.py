"""Trains ResNet-50 from scratch on class folders, Parquet or MDS, and measures the throughput."""

import argparse
import functools
import statistics
import sys
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

sys.path.append(str(Path(__file__).resolve().parents[1]))

import numpy as np

import headrace as hr
from workloads import image_classifier, image_inputs, photo_packing, photos, program
from workloads.foreign_batches import ForeignBatches
from workloads.image_classifier import Architecture, Batch, Classifier
from workloads.program import Figures, Flags, positive, whole
from workloads.stopwatch import Stopwatch

SMOKE_TEST = {
    "num_photos": 200,
    "image_size": 64,
    "model": "small",
    "num_epochs": 2,
    "synthetic_steps": 20,
    "target_max_block_size_mb": 2,
}
HEADRACE_ONLY = ("cache_input_ds", "cache_output_ds", "local_shuffle_buffer_size", "split_input")


def add_format_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--file-type", choices=["image", "parquet"], default="image", help="image: class folders")
    layouts = list(photo_packing.PARQUET_LAYOUTS)
    add(
        "--parquet-layout", choices=layouts, default="encoded", help="of generated Parquet's images"
    )
    add("--num-classes", type=whole(1), help="of integer labels; else the labels are read first")
    add("--use-mosaic", action="store_true", help="the data is Mosaic's MDS")
    add("--mosaic-cache-limit-gb", type=positive(), help="in place of $HEADRACE_CACHE_SIZE")
    add("--mosaic-epoch-size", type=whole(1), help="rows in an epoch, by sampling or repeating")


def check_format_flags(parser: argparse.ArgumentParser, flags: Flags) -> None:
    parquet = flags.file_type == "parquet"
    if parquet and flags.use_mosaic:
        parser.error("--use-mosaic reads MDS, so it does not go with --file-type parquet")
    if flags.use_torch and (parquet or flags.use_mosaic):
        parser.error("--use-torch needs class folders, as PyTorch has no reader of Parquet or MDS")
    if flags.use_synthetic_data and flags.use_mosaic:
        parser.error("--use-synthetic-data reads nothing, so it does not go with --use-mosaic")
    if flags.num_classes and not (parquet or flags.use_mosaic):
        parser.error("--num-classes is for Parquet and MDS; class folders give their own number")
    if (flags.mosaic_cache_limit_gb or flags.mosaic_epoch_size) and not flags.use_mosaic:
        parser.error("--mosaic-cache-limit-gb and --mosaic-epoch-size need --use-mosaic")


def usable_cpus() -> int:
    """As many as a Headrace loader in this process takes, by its affinity and its quota."""
    with hr.Loader(hr.from_numpy(row=np.arange(1)), batch_size=1, rank=0, world_size=1) as loader:
        next(iter(loader))
        return int(loader.stats()["threads"])


def parse_flags() -> Flags:
    parser = program.new_parser(__doc__)
    photos.add_flags(parser)
    image_classifier.add_flags(parser)
    add_format_flags(parser)
    add = parser.add_argument
    add("--num-workers", type=whole(1), default=2, help="training processes")
    add("--num-epochs", type=whole(1), default=5, help="passes over the data")
    add("--num-retries", type=whole(0), default=3, help="failures that the run outlives")
    add("--repeat-ds", type=whole(1), default=1, help="copies of the data in an epoch")
    add(
        "--target-worker-gb",
        type=positive(or_all=True),
        default=10,
        help="keep an even sample of about this size for each worker; -1 for all",
    )
    add("--batch-size", type=whole(1, or_all=True), default=32, help="per worker; -1 for a block")
    add("--target-max-block-size-mb", type=positive(), default=128, help="a block's float32 pixels")
    add("--prefetch-batches", type=whole(0), help="batches made ahead; else the loader's default")
    add("--local-shuffle-buffer-size", type=whole(1), help="shuffle in windows of so many rows")
    add("--preserve-order", action="store_true", help="has no effect: the order is always kept")
    add("--split-input", action="store_true", help="each worker reads its own part of the files")
    add("--skip-train-model", action="store_true", help="the workers only consume the batches")
    add("--skip-ray-trainer", action="store_true", help="only consume them, in this process")
    add("--torch-num-workers", type=whole(0), help="DataLoader processes a worker; else its CPUs")
    add("--synthetic-steps", type=whole(1), default=1000, help="in an epoch of synthetic data")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--cache-input-ds", action="store_true", help="keep the decoded images")
    add("--cache-output-ds", action="store_true", help="keep them transformed, with fixed crops")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--use-torch", action="store_true", help="load with PyTorch's DataLoader")
    add("--use-synthetic-data", action="store_true", help="repeat one batch: the ceiling")

    flags = program.parse(parser, SMOKE_TEST)
    check_format_flags(parser, flags)
    for name in HEADRACE_ONLY:
        if getattr(flags, name) and (flags.use_torch or flags.use_synthetic_data):
            flag = name.replace("_", "-")
            parser.error(f"--{flag} does not go with --use-torch or --use-synthetic-data")
    if flags.skip_ray_trainer:
        if flags.use_gpu or flags.address:
            parser.error("--skip-ray-trainer starts no worker for --use-gpu or --address")
        flags.num_workers = 1
        if flags.torch_num_workers is None:
            flags.torch_num_workers = usable_cpus()
    return flags


def batches_of(ctx: hr.Context, name: str) -> Iterable[Batch]:
    source = ctx.data[name]
    if not isinstance(source, ForeignBatches):
        loader: Iterable[Batch] = source
        return loader
    committed = ctx.steps - ctx.epoch * len(source) if name == "train" else 0
    return source.slices(ctx.rank, ctx.world_size, ctx.epoch, committed)


def train(ctx: hr.Context, make: Architecture | None, classes: int, launch: float) -> list[Figures]:
    """Returns each worker's loader statistics."""
    classifier = Classifier(ctx, make, classes) if make else None
    stopwatch = Stopwatch(ctx, launch)
    ctx.attach(stopwatch=stopwatch, **(classifier.parts if classifier else {}))
    for epoch in ctx.epochs(ctx.config.num_epochs):
        for batch in stopwatch.watch(batches_of(ctx, "train")):
            if classifier:
                classifier.backward(batch)
            stopwatch.count_own_rows(len(batch["image"]))
            ctx.step(rows=len(batch["image"]))
        figures = {**stopwatch.end_lap(), "workers": stopwatch.end_shares()}
        if classifier:
            figures |= classifier.validate(batches_of(ctx, "validation"))
        ctx.report(figures)
        if ctx.rank == 0:
            print(f"epoch {epoch}: {figures['rows']:,} images in {figures['seconds']:.2f} s")
    return ctx.gather(loader_stats(ctx.data))


def loader_stats(data: Mapping[str, Any]) -> Figures:
    return {name: source.stats() for name, source in data.items()}


def consume_here(source: image_inputs.Source, epoch: int) -> dict[str, Any]:
    start = time.perf_counter()
    batches = source.slices(0, 1, epoch, 0) if isinstance(source, ForeignBatches) else source
    sizes = [len(batch["image"]) for batch in batches]
    rows, seconds = sum(sizes), time.perf_counter() - start
    return {"epoch": epoch, "rows": rows, "seconds": seconds, "throughput": rows / seconds}


def work(flags: Flags, scratch: Path) -> Figures:
    inputs = image_inputs.inputs_for(flags, scratch)
    make = image_classifier.architecture(flags.model) if inputs.classes else None
    launch = time.time()
    failures = 0
    if flags.skip_ray_trainer:
        epochs = [consume_here(inputs.data["train"], epoch) for epoch in range(flags.num_epochs)]
        loaders = [loader_stats(inputs.data)]
    else:
        result = hr.fit(
            functools.partial(train, make=make, classes=inputs.classes, launch=launch),
            config=flags,
            data=inputs.data,
            workers=flags.num_workers,
            use_gpu=flags.use_gpu,
            storage=flags.storage,
            cluster=flags.address,
            max_failures=flags.num_retries,
        )
        epochs, loaders, failures = result.history, result.value, result.status["failures"]
    rates = [epoch["throughput"] for epoch in epochs[1:] or epochs if epoch["throughput"]]
    return {
        "time": time.time() - launch,
        "accuracy": epochs[-1].get("accuracy"),
        "throughput": statistics.mean(rates) if rates else None,
        "batch_size": image_inputs.batch_size(flags),
        "dataset_rows": inputs.dataset_rows,
        "kept_rows": inputs.kept_rows,
        "failures": failures,
        "epochs": epochs,
        "loader_stats": loaders,
    }


if __name__ == "__main__":
    program.run(work, parse_flags())

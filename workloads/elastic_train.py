"""Trains an image classifier while capacity comes and goes, and workers are killed."""

import argparse
import functools
import io
import sys
import time
from pathlib import Path

import torch

sys.path.append(str(Path(__file__).resolve().parents[1]))

import headrace as hr
from workloads import capacity_walk, files, image_classifier, photos, program
from workloads.capacity_walk import Event
from workloads.disturbance import Disturbance
from workloads.image_classifier import Architecture, Classifier
from workloads.program import Figures, Flags, positive, whole
from workloads.stopwatch import Lap, Stopwatch, lap_of

ROWS_PER_WORKER = 32
SMOKE_TEST = {
    "num_photos": 200,
    "image_size": 64,
    "model": "small",
    "interval": 1,
    "duration": 6,
    "seed": 15,
}


def rising_levels(text: str) -> list[int]:
    levels = [whole(0)(part) for part in text.split(",")]
    if levels != sorted(set(levels)):
        raise argparse.ArgumentTypeError(f"must rise from one to the next, unlike {text}")
    return levels


def parse_flags() -> Flags:
    parser = program.new_parser(__doc__)
    photos.add_flags(parser)
    image_classifier.add_flags(parser)
    add = parser.add_argument
    add("--levels", type=rising_levels, help="such as 4,8,16,32; else doubling from min to max")
    add(
        "--min-workers", type=whole(1), help="below this the job waits; else the lowest level, or 1"
    )
    add("--max-workers", type=whole(1), help="else the top level, or twice the minimum")
    add("--num-workers", type=whole(1), help="a fixed number, with no events")
    add("--cpus-per-worker", type=positive(), help="else the CPUs are shared among the workers")
    add("--interval", type=positive(), default=30, help="seconds between events")
    add("--duration", type=positive(), default=300, help="seconds from the first step to the last")
    add("--seed", type=whole(0), default=777777, help="of the walk and its victims")
    add("--num-epochs", type=whole(1), help="train so many, instead of for --duration")
    add("--global-batch-size", type=whole(1), help=f"else {ROWS_PER_WORKER} times --max-workers")
    add("--limit-training-rows", type=whole(1, or_all=True), default=-1, help="the first so many")
    add("--limit-validation-rows", type=whole(1, or_all=True), default=-1, help="likewise")
    add("--validate-every-n-steps", type=whole(1, or_all=True), default=-1, help="-1: each epoch")
    add("--checkpoint-every-n-steps", type=whole(1, or_all=True), default=-1, help="likewise")
    add("--skip-train-step", action="store_true", help="only consume the batches")
    flags = program.parse(parser, SMOKE_TEST)

    if flags.num_workers:
        if flags.levels or flags.min_workers or flags.max_workers:
            parser.error("--num-workers excludes --levels, --min-workers and --max-workers")
        flags.levels = [flags.num_workers]
    flags.levels = flags.levels or doubling(flags.min_workers or 1, flags.max_workers)
    flags.min_workers = flags.min_workers or max(flags.levels[0], 1)
    flags.max_workers = flags.max_workers or flags.levels[-1]
    if min(flags.max_workers, flags.levels[-1]) < flags.min_workers:
        parser.error(f"--max-workers and the top level must be at least {flags.min_workers}")
    flags.global_batch_size = flags.global_batch_size or ROWS_PER_WORKER * flags.max_workers
    return flags


def doubling(minimum: int, maximum: int | None) -> list[int]:
    maximum = maximum or 2 * minimum
    return [minimum << n for n in range(maximum.bit_length()) if minimum << n < maximum] + [maximum]


def is_due(every: int, steps: int) -> bool:
    return every > 0 and steps > 0 and steps % every == 0


def train(ctx: hr.Context, make: Architecture | None, classes: int, launch: float) -> Lap:
    flags = ctx.config
    classifier = Classifier(ctx, make, classes) if make else None
    stopwatch = Stopwatch(ctx, launch)
    ctx.attach(stopwatch=stopwatch, **(classifier.parts if classifier else {}))

    def validate() -> None:
        if classifier:
            with stopwatch.validating():
                ctx.report(classifier.validate(ctx.data["validation"]), checkpoint=False)

    for _ in ctx.epochs(flags.num_epochs or sys.maxsize):
        for batch in stopwatch.watch(ctx.data["train"]):
            # Before the step, since what follows a commit is not run again after a failure.
            if is_due(flags.validate_every_n_steps, ctx.steps):
                validate()
            if classifier:
                classifier.backward(batch)
            ctx.step()
            if is_due(flags.checkpoint_every_n_steps, ctx.steps):
                stopwatch.checkpoint()
        if flags.validate_every_n_steps == -1:
            validate()
        if flags.checkpoint_every_n_steps == -1:
            stopwatch.checkpoint()
    return stopwatch.last_lap()


def loaders(flags: Flags, folder: hr.Dataset, validating: bool) -> dict[str, hr.Loader]:
    def first(rows: int, dataset: hr.Dataset) -> hr.Dataset:
        return dataset if rows == -1 else dataset.limit(rows)

    loader = functools.partial(hr.Loader, global_batch_size=flags.global_batch_size, output="torch")
    subset = first(flags.limit_training_rows, folder)
    data = {"train": loader(photos.for_training(subset, flags.image_size), shuffle=True)}
    if validating:
        rows = first(flags.limit_validation_rows, photos.validation_files(flags, subset))
        data["validation"] = loader(photos.for_validation(rows, flags.image_size))
    return data


def final_lap(result: hr.Result, launch: float) -> Lap:
    """A run that is stopped returns no value, so its lap comes from the last checkpoint."""
    if isinstance(result.value, Lap):
        return result.value
    if result.checkpoint is None:
        return Lap()
    saved = io.BytesIO(files.read(f"{result.checkpoint}/state.pt"))
    return lap_of(torch.load(saved, map_location="cpu", weights_only=True)["stopwatch"], launch)


def figures_of(lap: Lap, e2e_seconds: float) -> Figures:
    figures: Figures = {
        "e2e_time": e2e_seconds,
        "e2e_throughput": lap.rows / e2e_seconds,
        "train/rows_processed-total": lap.rows,
        "train/time": lap.seconds,
        "train/throughput": lap.rows / lap.seconds if lap.seconds else None,
    }
    for name, seconds, count in (
        ("train/step", lap.step_seconds, lap.steps),
        ("train/batch_wait", lap.wait_seconds, lap.steps),
        ("checkpoint/pause", lap.checkpoint_seconds, lap.checkpoints),
        ("validation/pass", lap.validation_seconds, lap.validations),
    ):
        mean = seconds / count if count else None
        figures |= {f"{name}-total": seconds, f"{name}-count": count, f"{name}-avg": mean}
    return figures


def work(flags: Flags, scratch: Path) -> Figures:
    folder = hr.read_images(photos.root(flags, scratch))
    training = bool(folder.classes) and not flags.skip_train_step
    make = image_classifier.architecture(flags.model) if training else None
    walk = capacity_walk.walk(flags.levels, flags.interval, flags.duration, flags.seed)
    if flags.num_workers:
        walk = walk[:1]
    elif not flags.num_epochs:
        # The last event only lets a run finish its epochs.
        walk.pop()

    launch = time.time()
    job = hr.start(
        functools.partial(train, make=make, classes=len(folder.classes), launch=launch),
        config=flags,
        data=loaders(flags, folder, training),
        workers=(flags.min_workers, flags.max_workers),
        capacity=walk[0].capacity,
        cpus_per_worker=flags.cpus_per_worker,
        use_gpu=flags.use_gpu,
        storage=flags.storage,
        cluster=flags.address,
        max_failures=len(walk) - 1,
    )
    disturbance = Disturbance(job, flags.seed)
    disturbance.play(walk, flags.min_workers)
    if not flags.num_epochs and disturbance.wait_until(flags.duration):
        job.stop()
    result = job.wait()
    e2e_seconds = time.time() - launch

    timeline = [Event(event["seconds"], event["capacity"]) for event in disturbance.events]
    timeline.append(Event(disturbance.seconds(), 0))
    accuracies = [report["accuracy"] for report in result.history if "accuracy" in report]
    return {
        **figures_of(final_lap(result, launch), e2e_seconds),
        "accuracy": accuracies[-1] if accuracies else None,
        "capacity_seconds": capacity_walk.seconds_at(timeline),
        "events": disturbance.events[1:],
        "failures": result.status["failures"],
        "recoveries": result.status["recoveries"],
    }


if __name__ == "__main__":
    program.run(work, parse_flags())

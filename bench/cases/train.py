"""A small model on two workers. Cases take their figures from the same runs where they can."""

import dataclasses

from bench import fashion_files
from bench.case import Arguments, Case, Contestant, NothingRedone, OverheadLimit, Speedup
from bench.contest import describe
from bench.contestants.train_plan import GLOBAL_BATCH_ROWS, KILLED_RANK, WORKERS, Plan
from bench.inputs import Inputs

# This cap puts all gradients in one bucket, which Gloo all-reduces faster than the usual two.
_DDP = {"gradient_as_bucket_view": True, "static_graph": True, "bucket_cap_mb": 25}


def start(inputs: Inputs) -> Case:
    headrace, ray = _headrace(inputs, "start"), _ray_train(inputs, "start")
    with_init = dataclasses.replace(ray, name="Ray Train, with ray.init", figure="start with init")
    return Case(
        work=f"{_work(inputs)} From the call to the end of the first step on both workers, which "
        "includes reading the data. The calls are `hr.fit` in a new process, whose fork server has "
        "yet to start and import PyTorch; `trainer.fit()` on a Ray instance that is running; and "
        "the `torchrun` command, whose own imports count. The other callers' imports do not.",
        unit="start",
        rows_per_epoch=1,
        contestants=[headrace, ray, with_init, _torchrun(inputs, "start")],
        targets=[Speedup(headrace, ray, 3)],
        as_time=True,
    )


def steps(inputs: Inputs) -> Case:
    plan = Plan(_rows(inputs), kill=False)
    headrace = _headrace(inputs, "steps")
    gloo = _headrace(inputs, "steps", "Headrace over Gloo", backend="gloo", kill=False)
    torchrun, ray = _torchrun(inputs, "steps"), _ray_train(inputs, "steps")
    return Case(
        work=f"{_work(inputs)} The mean of one epoch's {plan.epoch_steps} steps, with one "
        f"checkpoint among them, after {plan.warm_up_steps} that are not timed. Headrace's batches "
        "come from its loader; the peers slice tensors in memory, and use DDP over Gloo with "
        f"{describe(_DDP)}.",
        unit="step",
        rows_per_epoch=plan.epoch_steps,
        contestants=[headrace, gloo, torchrun, ray],
        targets=[OverheadLimit(headrace, torchrun, 0.05), Speedup(headrace, ray, 1.5)],
        as_time=True,
    )


def recovery(inputs: Inputs) -> Case:
    headrace, ray = _headrace(inputs, "recovery"), _ray_train(inputs, "recovery")
    elastic = _headrace(inputs, "recovery", f"Headrace, workers=(1, {WORKERS})", min_workers=1)
    return Case(
        work=f"{_work(inputs)} Rank {KILLED_RANK} gets a SIGKILL after a forward pass, in the "
        "middle of the second epoch. From then to the end of the next committed step, even if it "
        "is one that is redone. All but the elastic Headrace wait for a second worker.",
        unit="recovery",
        rows_per_epoch=1,
        contestants=[headrace, elastic, ray, _torchrun(inputs, "recovery")],
        targets=[Speedup(headrace, ray, 20), NothingRedone(headrace)],
        as_time=True,
    )


def _rows(inputs: Inputs) -> int:
    return 12_000 if inputs.quick else 60_000


def _work(inputs: Inputs) -> str:
    origin = "Fashion-MNIST" if fashion_files.is_installed() else "noise in Fashion-MNIST's shape"
    return (
        f"{_rows(inputs):,} shuffled images of {origin} through layers of 784, 512, 512 and 10, "
        f"with SGD on {WORKERS} workers, a global batch of {GLOBAL_BATCH_ROWS} and a checkpoint "
        "after each epoch."
    )


def _run(inputs: Inputs, kill: bool) -> Arguments:
    return {"folder": str(inputs.fashion_mnist(_rows(inputs))), "rows": _rows(inputs), "kill": kill}


def _headrace(inputs: Inputs, figure: str, name: str = "Headrace", **changes: object) -> Contestant:
    defaults = {**_run(inputs, kill=True), "backend": "shared_memory", "min_workers": WORKERS}
    return Contestant(name, "headrace_train.fit", {**defaults, **changes}, figure=figure)


def _ray_train(inputs: Inputs, figure: str) -> Contestant:
    """Frequent polls find a failure sooner but slow the steps, so recovery runs apart."""
    kill = figure == "recovery"
    settings = {"health_check_seconds": 0.05 if kill else 2}
    arguments = {**_run(inputs, kill), "ddp": _DDP}
    return Contestant("Ray Train", "ray_train.fit", arguments, [settings], figure=figure)


def _torchrun(inputs: Inputs, figure: str) -> Contestant:
    """Its polling is set as Ray Train's is, for the same reason."""
    kill = figure == "recovery"
    settings = {"monitor_seconds": 0.01 if kill else 1}
    arguments = {**_run(inputs, kill), "ddp": _DDP}
    return Contestant("torchrun, DDP", "torchrun_train.run", arguments, [settings], figure=figure)

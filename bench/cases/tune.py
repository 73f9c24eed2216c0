"""What a search costs beyond the training in it, in time and in memory."""

import math

from bench import fashion_files
from bench.case import Case, Contestant, MemoryRatio, OverheadLimit, ReadOnce, Speedup
from bench.contestants.table_work import BATCH_ROWS
from bench.contestants.train_plan import GLOBAL_BATCH_ROWS
from bench.inputs import Inputs

_TRIALS = 8
# Less than the batches' 80, as the loader stores a matrix of small integers narrow.
_STORED_ROW_BYTES = 38


def empty(inputs: Inputs) -> Case:
    trials = 20 if inputs.quick else 200
    few = (2 if inputs.quick else 8) * inputs.cores
    headrace = Contestant("Headrace", "headrace_tune.empty", {"trials": trials})
    warm = Contestant(
        "Headrace, reuse_workers", "headrace_tune.empty", {"trials": trials, "reuse_workers": True}
    )
    defaults = Contestant(
        "Ray Tune", "ray_tune.empty_at_defaults", {"trials": few}, rows_per_epoch=few - 1
    )
    reusing = Contestant(
        "Ray Tune, reuse_actors",
        "ray_tune.empty_reusing_actors",
        {"trials": trials},
        variants=[{"max_concurrent_trials": count} for count in (None, inputs.cores, 1)],
    )
    return Case(
        work=f"{trials} trials on one worker each, which report one number, from the call to its "
        "end. Headrace's fork server starts within that time; Ray is running before it. With "
        f"`reuse_actors`, Ray Tune's output and file loggers are off. At its defaults it runs only "
        f"{few} trials, timed from the end of the first to the end of the last, so that it is "
        "charged nothing for starting or ending the search.",
        unit="trials",
        rows_per_epoch=trials,
        contestants=[headrace, warm, defaults, reusing],
        targets=[Speedup(headrace, defaults, 30), Speedup(warm, reusing, 1)],
    )


def against_training(inputs: Inputs) -> Case:
    rows, epochs = (6_000, 1) if inputs.quick else (60_000, 2)
    arguments = {
        "folder": str(inputs.fashion_mnist(rows)),
        "steps": epochs * math.ceil(rows / GLOBAL_BATCH_ROWS),
        "epochs": epochs,
        "cores": inputs.cores,
        "trials": _TRIALS,
    }

    def headrace(name: str, figure: str) -> Contestant:
        return Contestant(name, "headrace_fashion.train_and_tune", arguments, figure=figure)

    def ray(name: str, figure: str) -> Contestant:
        function = "ray_fashion.train_and_tune"
        return Contestant(name, function, arguments, only_once=True, figure=figure)

    one_run = headrace("hr.fit", "one run")
    one_wave = headrace("hr.tune, a trial a core", "one wave")
    all_trials = headrace(f"hr.tune, {_TRIALS} trials", "all trials")
    origin = "Fashion-MNIST" if fashion_files.is_installed() else "noise in Fashion-MNIST's shape"
    return Case(
        work=f"The training of `workloads/tune_vs_train.py` on {rows:,} images of {origin}, cut "
        f"from 20 epochs to {epochs}, which makes fixed costs weigh more. Each run and trial has "
        "one worker with one thread, and a test loss and a checkpoint after each epoch. A wave is "
        f"as many trials as cores: the time of {_TRIALS} trials is divided by "
        f"{math.ceil(_TRIALS / inputs.cores)}. Headrace's fork server and Ray are running, and "
        "each has done a short search. Ray's workers slice tensors in memory; Ray Tune runs plain "
        "functions, with `reuse_actors` and without output or file loggers. Busy cores slow each "
        "other, so the independent runs on all cores at once are the limit for any tuner.",
        unit="wave",
        rows_per_epoch=1,
        contestants=[
            one_run,
            one_wave,
            all_trials,
            headrace("hr.fit on each core (limit)", "runs at once"),
            ray("Ray Train", "one run"),
            ray("Ray Tune, a trial a core", "one wave"),
            ray(f"Ray Tune, {_TRIALS} trials", "all trials"),
        ],
        targets=[OverheadLimit(one_wave, one_run, 0.1), OverheadLimit(all_trials, one_run, 0.1)],
        as_time=True,
    )


def memory(inputs: Inputs) -> Case:
    rows, files = (400_000, 8) if inputs.quick else (27_000_000, 27)
    stored_bytes = rows * _STORED_ROW_BYTES
    arguments = {
        "folder": str(inputs.table(rows, files)),
        "cpus_per_worker": min(1, inputs.cores / _TRIALS),
        "min_bytes": stored_bytes,
    }
    function = "headrace_trials.share_a_table"
    many = Contestant(f"{_TRIALS} trials", function, {**arguments, "trials": _TRIALS})
    one = Contestant("1 trial", function, {**arguments, "trials": 1})
    return Case(
        work=f"{rows:,} rows in {files} Parquet files, {stored_bytes / 1e6:,.0f} MB as the loader "
        "stores them. The trials all run at once from an empty cache, and each takes a whole "
        f"epoch, shuffled globally, in batches of {BATCH_ROWS:,}. Memory is the PSS of the driver "
        "and all its descendants after that epoch, with every loader open and a batch held, less "
        "the same when the trials had started but opened nothing. Each must have the whole row "
        "store resident. The rates are of that epoch, over all trials.",
        unit="rows",
        rows_per_epoch=rows,
        contestants=[many, one],
        targets=[ReadOnce(many, rows), MemoryRatio(many, one, 1.3)],
    )

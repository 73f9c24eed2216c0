"""Times a training run and then a search, to show that tuning costs no more than its training."""

import math
import statistics
import sys
import time
from pathlib import Path
from typing import NamedTuple

import torch

sys.path.append(str(Path(__file__).resolve().parents[1]))

import headrace as hr
from workloads import fashion_classifier, fashion_images, program
from workloads.fashion_runs import FashionRuns
from workloads.program import Figures, Flags, positive, whole

CPUS_PER_WORKER = 2
SMOKE_TEST = {"num_rows": 12_000, "num_epochs": 2, "num_trials": 2, "num_workers": 2}


class Host(NamedTuple):
    cpus: int
    gpus: int


def parse_flags() -> Flags:
    parser = program.new_parser(__doc__, storage="a path or s3:// address for the runs' folders")
    add = parser.add_argument
    add("--data-root", help="a folder of the four IDX files, local or s3://; else generated ones")
    add("--num-runs", type=whole(1), default=1, help="times that both are measured")
    add("--num-trials", type=whole(1), default=8, help="of each search")
    add("--num-workers", type=whole(1), default=4, help="of the training run, and of each trial")
    add("--num-epochs", type=whole(1), default=20, help="likewise")
    add("--cpus-per-worker", type=positive(), help=f"else {CPUS_PER_WORKER}, or as many as fit")
    add("--max-ratio", type=positive(), default=1.35, help="of a wave's time to the training run's")
    add("--num-rows", type=whole(1), default=60_000, help="generated training images")
    return program.parse(parser, SMOKE_TEST)


def usable_cpus(dataset: hr.Dataset) -> int:
    """As Headrace counts them, a container's quota included: a lone loader's threads."""
    with hr.Loader(dataset, batch_size=1, rank=0, world_size=1) as loader:
        next(iter(loader), None)
        return int(loader.stats()["threads"])


def hosts_of(address: str | None, dataset: hr.Dataset) -> list[Host]:
    if address is None:
        return [Host(usable_cpus(dataset), torch.cuda.device_count())]
    import ray

    if not ray.is_initialized():
        ray.init(address="auto" if address == "ray" else address, logging_level="WARNING")
    living = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    return [Host(int(node.get("CPU", 0)), int(node.get("GPU", 0))) for node in living]


def fitting_share(cpus: int, workers: int) -> float:
    share = min(CPUS_PER_WORKER, cpus // workers) or cpus / workers
    if share < CPUS_PER_WORKER:
        print(
            f"Each worker gets {share:.3g} CPUs instead of {CPUS_PER_WORKER}, as {workers} must "
            f"fit into {cpus}; --cpus-per-worker sets that",
            file=sys.stderr,
        )
    return share


def trials_at_once(runs: FashionRuns, hosts: list[Host]) -> int:
    workers = 0
    for host in hosts:
        # The margin keeps a share such as 2/3 from rounding a whole trial away.
        fitting = math.floor(host.cpus / runs.cpus_per_worker + 1e-6)
        workers += min(fitting, host.gpus) if runs.use_gpu else fitting
    return max(1, workers // runs.workers)


def summary(name: str, times: list[float]) -> Figures:
    return {
        f"{name}_times": times,
        f"{name}_mean": statistics.fmean(times),
        f"{name}_sd": statistics.pstdev(times),
    }


def measure(runs: FashionRuns, repeats: int, trials: int) -> Figures:
    """The two take turns, so that a machine's drift falls on both."""
    train_times, tune_times = [], []
    for _ in range(repeats):
        start = time.perf_counter()
        trained = runs.start().wait()
        between = time.perf_counter()
        search = runs.search(trials)
        tune_times.append(time.perf_counter() - between)
        train_times.append(between - start)
    return {
        **summary("train", train_times),
        **summary("tune", tune_times),
        "train_loss": trained.metrics["loss"],
        "train_steps": trained.metrics["step"],
        "trial_steps": [trial.metrics["step"] for trial in search.trials],
        "best_loss": search.best.score,
        "best_lr": search.best.config["lr"],
    }


def verdict(ratio: float, waves: int, max_ratio: float) -> Figures:
    figures: Figures = {"ratio": ratio, "waves": waves, "ratio_per_wave": ratio / waves}
    if ratio / waves > max_ratio:
        figures["success"] = False
        figures["error"] = (
            f"tuning took {ratio:.2f} times as long as training, which is over {max_ratio:g} for "
            f"each of its waves ({waves})"
        )
    return figures


def work(flags: Flags, scratch: Path) -> Figures:
    if not flags.data_root:
        fashion_images.write(scratch, flags.num_rows)
    data = fashion_classifier.loaders(flags.data_root or str(scratch))
    hosts = hosts_of(flags.address, data["test"].dataset)
    cpus = max(host.cpus for host in hosts) or CPUS_PER_WORKER * flags.num_workers
    runs = FashionRuns(
        data,
        storage=flags.storage or str(scratch / "runs"),
        epochs=flags.num_epochs,
        workers=flags.num_workers,
        cpus_per_worker=flags.cpus_per_worker or fitting_share(cpus, flags.num_workers),
        use_gpu=flags.use_gpu,
        cluster=flags.address,
    )
    runs.warm_up()
    figures = measure(runs, flags.num_runs, flags.num_trials)
    at_once = min(
        flags.num_trials, trials_at_once(runs, hosts_of(flags.address, data["test"].dataset))
    )
    waves = math.ceil(flags.num_trials / at_once)
    return {
        **figures,
        "cpus_per_worker": runs.cpus_per_worker,
        "trials_at_once": at_once,
        **verdict(figures["tune_mean"] / figures["train_mean"], waves, flags.max_ratio),
    }


if __name__ == "__main__":
    program.run(work, parse_flags())

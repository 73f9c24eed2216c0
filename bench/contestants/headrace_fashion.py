"""The training run and the searches of workloads/tune_vs_train.py, on one worker each."""

import math
import tempfile

from bench.case import Figures
from bench.meters import timed
from workloads import fashion_classifier
from workloads.fashion_runs import FashionRuns


def train_and_tune(folder: str, steps: int, epochs: int, cores: int, trials: int) -> Figures:
    """Each figure counts waves. Every run and trial must have taken `steps` steps."""
    with tempfile.TemporaryDirectory() as storage:
        data = fashion_classifier.loaders(folder)
        runs = FashionRuns(data, storage, epochs, workers=1, cpus_per_worker=1)

        def train(copies: int) -> int:
            jobs = [runs.start() for _ in range(copies)]
            taken = [job.wait().metrics["step"] for job in jobs]
            assert taken == copies * [steps], taken
            return 1

        def search(count: int) -> int:
            taken = [trial.metrics["step"] for trial in runs.search(count).trials]
            assert taken == count * [steps], taken
            return math.ceil(count / cores)

        runs.warm_up()
        return {
            "one run": timed(lambda: train(1)),
            "one wave": timed(lambda: search(cores)),
            "runs at once": timed(lambda: train(cores)),
            "all trials": timed(lambda: search(trials)),
        }

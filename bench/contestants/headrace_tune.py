"""`hr.tune` on trials that do nothing."""

import tempfile

import headrace as hr
from bench.case import Measurement
from bench.meters import timed


def empty(trials: int, reuse_workers: bool = False) -> Measurement:
    with tempfile.TemporaryDirectory() as folder:

        def search() -> int:
            result = hr.tune(
                _train,
                space={"lr": hr.loguniform(1e-4, 1e-1)},
                trials=trials,
                metric="loss",
                mode="min",
                workers=1,
                reuse_workers=reuse_workers,
                storage=folder,
            )
            return sum(trial.state == "finished" for trial in result.trials)

        return timed(search)


def _train(ctx: hr.Context) -> None:
    ctx.report(loss=ctx.config["lr"])

"""Ray Tune on trials that do nothing."""

import os
import tempfile
import time
from typing import Any

from bench.case import Arguments, Measurement
from bench.contestants.ray_instance import local_ray
from bench.meters import timed


def empty_at_defaults(trials: int) -> Measurement:
    """Leaves out the first trial and the search's own start and end, which few trials magnify."""
    ends: list[float] = []
    with tempfile.TemporaryDirectory() as folder, local_ray():
        from ray import tune

        class Clock(tune.Callback):  # type: ignore[misc]
            def on_trial_complete(self, *_: object, **__: object) -> None:
                ends.append(time.perf_counter())

        finished = _search(_tuner(folder, trials, search={}, run={"callbacks": [Clock()]}))
    assert finished == len(ends) == trials, (finished, len(ends))
    return Measurement(trials - 1, ends[-1] - ends[0])


def empty_reusing_actors(trials: int, max_concurrent_trials: int | None) -> Measurement:
    os.environ["TUNE_DISABLE_AUTO_CALLBACK_LOGGERS"] = "1"
    search = {"reuse_actors": True, "max_concurrent_trials": max_concurrent_trials}
    with tempfile.TemporaryDirectory() as folder, local_ray():
        tuner = _tuner(folder, trials, search, run={"verbose": 0})
        return timed(lambda: _search(tuner))


def _tuner(folder: str, trials: int, search: Arguments, run: Arguments) -> Any:
    from ray import tune

    return tune.Tuner(
        _train,
        param_space={"lr": tune.loguniform(1e-4, 1e-1)},
        tune_config=tune.TuneConfig(num_samples=trials, metric="loss", mode="min", **search),
        run_config=tune.RunConfig(storage_path=folder, **run),
    )


def _search(tuner: Any) -> int:
    """The trials that finished with their number."""
    return sum(not result.error and "loss" in result.metrics for result in tuner.fit())


def _train(config: dict[str, float]) -> None:
    from ray import tune

    tune.report({"loss": config["lr"]})

"""Searches whose trials do nothing, which shows what a trial itself costs."""

from bench.case import Case, Contestant, Speedup
from bench.inputs import Inputs


def empty(inputs: Inputs) -> Case:
    trials = 20 if inputs.quick else 200
    few = (2 if inputs.quick else 8) * inputs.cores
    headrace = Contestant("Headrace", "headrace_tune.empty", {"trials": trials})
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
        contestants=[headrace, defaults, reusing],
        targets=[Speedup(headrace, defaults, 30), Speedup(headrace, reusing, 1)],
    )

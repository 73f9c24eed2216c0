"""Training while capacity comes and goes, against undisturbed runs at the same capacities."""

import itertools

from bench.case import Case, Contestant, Speedup
from bench.cases.photos import photos_for
from bench.contestants.elastic_workload import GLOBAL_BATCH_ROWS
from bench.inputs import Inputs
from workloads import capacity_walk

_LEVELS = (1, 2)
_IMAGE_SIZE = 128
# With this seed each of the first six events changes the capacity, which is the hardest walk.
_SEED = 15


def walk(inputs: Inputs) -> Case:
    photos = photos_for(inputs)
    interval, duration = (2, 6) if inputs.quick else (10, 70)
    events = capacity_walk.walk(_LEVELS, interval, duration, _SEED)
    # A run for the duration stops at the last event.
    moves = [after.capacity - before.capacity for before, after in itertools.pairwise(events[:-1])]
    falls, rises = sum(move < 0 for move in moves), sum(move > 0 for move in moves)
    stays = capacity_walk.seconds_at(events)

    arguments = {
        "folder": str(photos.folder),
        "flags": [
            "--model=small",
            f"--image-size={_IMAGE_SIZE}",
            f"--cpus-per-worker={inputs.cores / _LEVELS[-1]}",
            f"--limit-validation-rows={GLOBAL_BATCH_ROWS}",
        ],
    }
    walk_flags = [
        f"--levels={','.join(map(str, _LEVELS))}",
        *(f"--interval={interval}", f"--duration={duration}", f"--seed={_SEED}"),
    ]
    disturbed = Contestant(
        "Headrace under the walk",
        "elastic_workload.disturbed",
        {**arguments, "walk": walk_flags, "kills": falls},
    )
    undisturbed = Contestant(
        "Headrace undisturbed",
        "elastic_workload.undisturbed",
        {**arguments, "stays": list(stays.items())},
    )
    lengths = " and ".join(f"{seconds:g} s at {level}" for level, seconds in stays.items())
    return Case(
        work=f"{photos.describe()}, cropped to {_IMAGE_SIZE} pixels, train a small CNN for "
        f"{duration} s, with an event every {interval} s. Capacity rises {rises}x and falls "
        f"{falls}x, and each fall kills a worker. The undisturbed runs last as long at each number "
        f"of workers: {lengths}. All are timed from their first committed step.",
        unit="images",
        # The runs end by the clock, anywhere in an epoch.
        rows_per_epoch=1,
        contestants=[disturbed, undisturbed],
        targets=[Speedup(disturbed, undisturbed, 0.9)],
    )

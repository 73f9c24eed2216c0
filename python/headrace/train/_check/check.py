"""The entry point of a rehearsal."""

import pickle
import time
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

from headrace import _pickling
from headrace.train import _options
from headrace.train._check.examination import Examination
from headrace.train._check.result import CheckResult
from headrace.train._check.sizing import SHORTEST, first_run
from headrace.train._check.stage import Stage
from headrace.train._check.world_sizes import WorldSizes, ranks_per_slice_of
from headrace.train._program import Data, Packer, named_data
from headrace.train.context import Context

if TYPE_CHECKING:
    from typing_extensions import Unpack

# The other options say where a run is kept, whom it tells, and how it meets real failures.
_OPTIONS_THAT_APPLY = (
    "use_gpu",
    "gpus_per_worker",
    "cpus_per_worker",
    "backend",
    "shard_size",
    "shard_copies",
    "ranks_per_slice",
    "save_frozen",
    "heartbeat_timeout",
    "progress_timeout",
)

_RECOVERY_SECONDS = 60


def check(
    train: Callable[[Context], Any],
    *,
    config: Any = None,
    data: Data | Callable[[Any], Data] = None,
    **options: "Unpack[_options.Options]",
) -> CheckResult:
    """Rehearses `train` on a few steps of its data, with a kill at each kind of point, and compares
    the attached state, the reports and the returned value with an undisturbed run's, bit for bit.

    It takes the arguments of `fit`, but runs on this machine, by default on two workers, or on two
    groups of `shard_size` or `ranks_per_slice`. It leaves `storage` alone, does not call
    `on_start` or `on_report`, and prints nothing. The function runs about 25 times, and so does
    whatever else it does, such as writing files.

    Raises:
        TrainingError: The function fails even without a fault.
    """
    if options.get("workers") is None or _options.in_process(options):
        options.pop("workers", None)
    _options.to_native({**options, "use_gpu": False})
    Packer(train, data, on_cluster=False).close()
    started = time.monotonic()
    function, loaders = cast(Any, _Pickled(train)), cast(Any, _Pickled(data))

    def stage_for(ranks_per_slice: int) -> Stage:
        if options.get("ranks_per_slice") in (None, 1):
            options["ranks_per_slice"] = ranks_per_slice
        given = {name: value for name, value in options.items() if name in _OPTIONS_THAT_APPLY}
        world_size = WorldSizes.of(options).first
        return Stage(function, loaders, config, world_size, SHORTEST, given, follows_lines=True)

    stage = stage_for(1 if callable(data) else ranks_per_slice_of(named_data(data)))
    undisturbed = stage.undisturbed()
    if stage.ranks_per_slice == 1 and undisturbed.ranks_per_slice > 1:
        # Only a worker calls a function that makes the loaders.
        stage = stage_for(undisturbed.ranks_per_slice)
        undisturbed = stage.undisturbed()
    stage, undisturbed = first_run(stage, undisturbed)
    stage = replace(stage, timeout_seconds=_RECOVERY_SECONDS + 10 * (time.monotonic() - started))
    gaps = ["the cluster; the rehearsal ran on this machine"] if options.get("cluster") else []
    return Examination(stage, undisturbed, gaps).verdict(WorldSizes.of(options))


class _Pickled:
    """It arrives in a worker as the value itself. Large data is then pickled once for all runs."""

    def __init__(self, value: object) -> None:
        self._leases: list[object] = []
        self._bytes = _pickling.dumps(value, self._leases)

    def __reduce__(self) -> tuple[Any, ...]:
        return pickle.loads, (self._bytes,)

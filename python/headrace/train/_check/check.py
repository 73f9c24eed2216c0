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
from headrace.train._program import Data, Packer
from headrace.train.context import Context

if TYPE_CHECKING:
    from typing_extensions import Unpack

# The other options say where a run is kept, whom it tells, and how it meets real failures.
_OPTIONS_THAT_APPLY = (
    "use_gpu",
    "gpus_per_worker",
    "cpus_per_worker",
    "backend",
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

    It takes the arguments of `fit`, but runs on this machine, by default on two workers. It leaves
    `storage` alone, does not call `on_report`, and prints nothing. The function runs about 25
    times, and so does whatever else it does, such as writing files.

    Raises:
        TrainingError: The function fails even without a fault.
    """
    if options.get("workers") is None or _options.in_process(options):
        options["workers"] = 2
    _options.to_native({**options, "use_gpu": False})
    Packer(train, data, on_cluster=False).close()
    fewest, most = _options._worker_range(options["workers"])
    given = {name: value for name, value in options.items() if name in _OPTIONS_THAT_APPLY}
    started = time.monotonic()
    function, loaders = cast(Any, _Pickled(train)), cast(Any, _Pickled(data))
    world_size = min(max(fewest, 2), most)
    stage = Stage(function, loaders, config, world_size, SHORTEST, given, follows_lines=True)
    stage, undisturbed = first_run(stage)
    stage = replace(stage, timeout_seconds=_RECOVERY_SECONDS + 10 * (time.monotonic() - started))
    gaps = ["the cluster; the rehearsal ran on this machine"] if options.get("cluster") else []
    return Examination(stage, undisturbed, gaps).verdict(elastic=fewest < most)


class _Pickled:
    """It arrives in a worker as the value itself. Large data is then pickled once for all runs."""

    def __init__(self, value: object) -> None:
        self._leases: list[object] = []
        self._bytes = _pickling.dumps(value, self._leases)

    def __reduce__(self) -> tuple[Any, ...]:
        return pickle.loads, (self._bytes,)

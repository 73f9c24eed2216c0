"""Runs a search."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from headrace import _arguments as arguments
from headrace import _native
from headrace.train import _config, _options
from headrace.train._fork_server import shared_server
from headrace.train._notices import Listener, terminal_columns
from headrace.train._program import Data, Packer, named_data
from headrace.train._supervision import unwinding_on_sigterm
from headrace.train.context import Context
from headrace.tuning import _samplers, schedulers
from headrace.tuning.results import SearchResult
from headrace.tuning.space import Template

if TYPE_CHECKING:
    from typing_extensions import Unpack


def tune(
    train: Callable[[Context], Any],
    *,
    space: Mapping[str, Any],
    trials: int | None = None,
    config: Mapping[str, Any] | None = None,
    data: Data | Callable[[Any], Data] = None,
    scheduler: schedulers.Scheduler | str | None = None,
    sampler: Any = "random",
    seed: int = 0,
    max_concurrent: int | None = None,
    reuse_workers: bool = False,
    retry_failed: bool = False,
    time_budget: float | None = None,
    **options: "Unpack[_options.Options]",
) -> SearchResult:
    """Runs `fit` for each of several configs, as many at once as fit, and waits for the end.

    It takes `fit`'s options for each trial; `metric` is needed, and `cpus_per_worker` is by default
    one. The same `storage` resumes the search, unless `resume` is False. Ctrl-C and SIGTERM
    checkpoint the running trials. `on_start` and `on_report` are called on this thread, with the
    trial's index first. `on_start` comes each time that a trial starts or goes on.

    Args:
        space: A config, nested or not, in which some values are domains such as `loguniform`'s.
        trials: How many. It is rounded up so that each point of a grid is tried as often, by
            default once.
        config: The values that the space does not give.
        scheduler: `FIFO` (the default), `ASHA`, `MedianStopping` or `PBT`; or "fifo", "asha",
            "median" or "pbt" for one at its defaults.
        sampler: "random", "quasi-random", or an Optuna sampler.
        seed: Of the first two samplers, and of `PBT`.
        max_concurrent: A limit on trials at a time. By default as many as the CPUs and GPUs hold.
        reuse_workers: Gives a trial the processes of one that has ended well, instead of new
            ones. That avoids imports and CUDA's initialisation, but module state carries over.
        retry_failed: Whether a resumed search runs its failed trials again.
        time_budget: Seconds after which this call starts no more trials, checkpoints and stops
            those that run, and returns. They are "unfinished", count with their last report, and
            go on when the search is resumed, with a whole new budget. Without `trials`, a space
            that has no grid is drawn from until the time is up, except under `PBT`. A later
            call with neither then finishes the trials that were drawn.
    """
    template = Template(space, {} if config is None else config)
    search = _native.SearchOptions()
    search.fit = _options.to_native(options)
    for name, domain in template.dimensions:
        search.add_dimension(name, domain._handle)
    if trials is not None:
        search.trials = arguments.whole("trials", trials)
    if max_concurrent is not None:
        search.max_concurrent = arguments.whole("max_concurrent", max_concurrent)
    if time_budget is not None:
        search.time_budget = arguments.real("time_budget", time_budget)
    search.seed = arguments.whole("seed", seed, maximum=2**64 - 1) % 2**64
    search.reuse_workers = bool(reuse_workers)
    search.retry_failed = bool(retry_failed)
    search.set_sampler(_samplers.to_native(sampler, template, search.fit.mode))
    if (native_scheduler := schedulers.to_native(scheduler)) is not None:
        search.set_scheduler(native_scheduler)
    if columns := terminal_columns():
        search.terminal_columns = columns
    listener = Listener(options.get("on_report"), options.get("on_start"))
    cluster = options.get("cluster")
    packer = Packer(train, data, cluster is not None, orders_gpus=search.fit.use_gpu)
    _options.describe_program(search.fit, train, template.fixed)
    if options.get("storage") is not None:
        search.set_data(_config.flatten({"function": data} if callable(data) else named_data(data)))

    def program_for(point: list[float], index: int) -> bytes:
        return packer.pack(template.fill(point), index)

    with unwinding_on_sigterm(), _place_for(cluster, search.fit) as place:
        ended = _native.run_search(place, program_for, search, listener)
    return SearchResult(ended, template)


@contextlib.contextmanager
def _place_for(
    cluster: str | None, options: _native.FitOptions
) -> Iterator[_native.ForkServer | _native.Cluster]:
    if cluster is None:
        yield shared_server()
        return
    from headrace.cluster._placement_groups import PlacementGroups

    with contextlib.closing(PlacementGroups(cluster, options)) as groups:
        yield groups.native

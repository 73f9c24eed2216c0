"""The arguments of `fit`, as the native module takes them."""

from collections.abc import Callable, Mapping
from typing import Any, TypedDict

from headrace import _arguments as arguments
from headrace import _native, _storage
from headrace.errors import ArgumentError
from headrace.train import _metrics
from headrace.train._notices import terminal_columns
from headrace.train._reported_names import may_spell, reported_names


class Options(TypedDict, total=False):
    """What `fit` and `start` take besides the function, `config` and `data`."""

    workers: int | tuple[int, int]
    capacity: int | None
    use_gpu: bool
    gpus_per_worker: float | None
    cpus_per_worker: float | None
    placement: str
    cluster: str | None
    backend: str
    shard_size: int | None
    shard_copies: int
    ranks_per_slice: int
    max_failures: int
    heartbeat_timeout: float
    progress_timeout: float | None
    grace_period: float
    storage: arguments.Path | None
    storage_options: _storage.StorageOptions | None
    resume: bool
    checkpoint_interval: float
    keep_last: int
    keep_best: int
    save_frozen: bool
    metric: str | None
    mode: str
    on_start: Callable[..., object] | None
    on_report: Callable[..., object] | None
    private_files: bool


_HANDLED_IN_PYTHON = {"workers", "cluster", "on_start", "on_report", "storage_options"}


def to_native(given: Mapping[str, Any]) -> _native.FitOptions:
    """The native module checks each value by the type of its field. None keeps the default."""
    arguments.refuse_unknown_options(given, Options.__annotations__)
    given = {name: value for name, value in given.items() if value is not None}
    given.setdefault("use_gpu", uses_gpus(given))
    options = _native.FitOptions()
    for name in sorted(given.keys() - _HANDLED_IN_PYTHON):
        options.set(name, given[name])
    if "workers" in given:
        if in_process(given):
            raise ArgumentError(
                "workers must be at least 1 here: only hr.fit without a cluster takes workers=0, "
                "which runs the function in the calling process"
            )
        min_workers, max_workers = _worker_range(given["workers"])
        options.set("min_workers", min_workers)
        options.set("max_workers", max_workers)
    if "storage" in given:
        options.set("storage_options", _storage.flatten_options(given.get("storage_options")))
    options.set("tell_start", "on_start" in given)
    options.set("tell_reports", "on_report" in given)
    options.set("confirm_reports", True)
    options.set("terminal", terminal_columns() is not None)
    if options.use_gpu and "cluster" not in given:
        import torch

        options.set("gpus", torch.cuda.device_count())
    return options


def uses_gpus(given: Mapping[str, Any]) -> bool:
    use_gpu = given.get("use_gpu")
    return given.get("gpus_per_worker") is not None if use_gpu is None else bool(use_gpu)


def in_process(given: Mapping[str, Any]) -> bool:
    workers = given.get("workers")
    return workers is not None and _worker_range(workers) == (0, 0)


def describe_program(options: _native.FitOptions, function: Any, config: _metrics.Native) -> None:
    """Tells the driver what it cannot read from a pickle."""
    options.set_config(config)
    if options.metric is not None:
        spelled = may_spell(function, options.metric, config.values())
        options.set_metric_hints(reported_names(function), spelled)


def _worker_range(workers: Any) -> tuple[int, int]:
    bounds = workers if isinstance(workers, tuple | list) else (workers, workers)
    if len(bounds) != 2:
        raise ArgumentError(f"workers must be a number or (min, max), not {workers!r}")
    return arguments.whole("workers", bounds[0]), arguments.whole("workers", bounds[1])

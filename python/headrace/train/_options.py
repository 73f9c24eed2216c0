"""The arguments of `fit`, as the native module takes them."""

from collections.abc import Callable, Mapping
from typing import Any, TypedDict

from headrace import _arguments as arguments
from headrace import _native, _storage
from headrace.errors import ArgumentError
from headrace.train._notices import terminal_columns


class Options(TypedDict, total=False):
    """What `fit` and `start` take besides the function, `config` and `data`."""

    workers: int | tuple[int, int]
    capacity: int | None
    use_gpu: bool
    cpus_per_worker: float | None
    placement: str
    cluster: str | None
    backend: str
    max_failures: int
    heartbeat_timeout: float
    progress_timeout: float | None
    grace_period: float
    storage: arguments.Path | None
    storage_options: _storage.StorageOptions | None
    checkpoint_interval: float
    keep_last: int
    keep_best: int
    metric: str | None
    mode: str
    on_report: Callable[..., object] | None
    private_files: bool


_COUNTS = ("capacity", "max_failures", "keep_last", "keep_best")
_AMOUNTS = (
    *("cpus_per_worker", "heartbeat_timeout", "progress_timeout"),
    *("grace_period", "checkpoint_interval"),
)
_CHOICES: dict[str, Any] = {
    "backend": _native.Backend,
    "mode": _native.Mode,
    "placement": _native.Packing,
}


def to_native(given: Mapping[str, Any]) -> _native.FitOptions:
    """Options that are left out, or None, keep the native defaults."""
    if unknown := given.keys() - Options.__optional_keys__:
        known = ", ".join(Options.__annotations__)
        raise ArgumentError(f"there is no option '{min(unknown)}'; there are {known}")
    given = {name: value for name, value in given.items() if value is not None}
    options = _native.FitOptions()
    for name in given.keys() & _COUNTS:
        setattr(options, name, arguments.whole(name, given[name]))
    for name in given.keys() & _AMOUNTS:
        setattr(options, name, arguments.real(name, given[name]))
    for name, kind in _CHOICES.items():
        if name in given:
            setattr(options, name, arguments.choice(name, given[name], kind.__members__))
    if "workers" in given:
        options.min_workers, options.max_workers = _worker_range(given["workers"])
    if "metric" in given:
        options.metric = arguments.text("metric", given["metric"])
    if "storage" in given:
        settings = _storage.flatten_options(given.get("storage_options"))
        options.set_storage(arguments.path("storage", given["storage"]), settings)
    options.private_files = bool(given.get("private_files", options.private_files))
    options.tell_reports = "on_report" in given
    options.terminal = terminal_columns() is not None
    options.use_gpu = bool(given.get("use_gpu"))
    if options.use_gpu and "cluster" not in given:
        import torch

        options.gpus = torch.cuda.device_count()
    return options


def _worker_range(workers: Any) -> tuple[int, int]:
    bounds = workers if isinstance(workers, tuple | list) else (workers, workers)
    if len(bounds) != 2:
        raise ArgumentError(f"workers must be a number or (min, max), not {workers!r}")
    return arguments.whole("workers", bounds[0]), arguments.whole("workers", bounds[1])

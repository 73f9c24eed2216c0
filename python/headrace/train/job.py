"""A training run, as its driver sees it."""

import contextlib
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from headrace import _arguments as arguments
from headrace import _native
from headrace.errors import TrainingError
from headrace.train import _metrics, _portable
from headrace.train._notices import Listener
from headrace.train._recorded_config import nested
from headrace.train._supervision import Supervision


@dataclass(frozen=True)
class Result:
    """The outcome of a run, from `fit`, `Job.wait` or `load`.

    Local paths are `Path`s, and remote ones are strings.
    """

    value: Any = field(repr=False)
    """What rank 0 returned, with its tensors on the CPU. A stopped or loaded run has None."""

    metrics: dict[str, Any]
    """The last report."""

    history: list[dict[str, Any]] = field(repr=False)
    """Every report exactly once, including those from before the run was resumed."""

    checkpoint: Path | str | None
    """The latest checkpoint's folder. The attached state is in its file `state.pt` or, if it is
    sharded, in the files of `torch.distributed.checkpoint`."""

    best_checkpoint: Path | str | None
    """The folder of the checkpoint with the best `metric` of any report that has one, which need
    not be the last. It is None if no metric was given."""

    storage: Path | str
    """The run's folder."""

    status: dict[str, Any] = field(repr=False)
    """As `Job.status()` would give it."""

    configs: list[dict[str, Any] | None] = field(repr=False, default_factory=list)
    """For each report of `history`, the config that made it, with keys such as "optimizer/lr".
    It is None where the run's folder has no record."""

    config: Any = field(repr=False, default=None)
    """The config that made the last report, as the run's folder records it: nested dicts and lists
    of plain values, with secrets hidden. It is None where the folder has no record."""

    run_id: str | None = None
    """32 hexadecimal digits that name the run. They stay the same through recoveries and
    resumptions, and a fresh start gets new ones. A folder from before there were ids has None until
    its run is resumed."""


class Job:
    """A run that `start` has begun. Any thread may call it."""

    def __init__(
        self, job: _native.Job, listener: Listener, at_end: Callable[[], None] = lambda: None
    ) -> None:
        self._job = job
        self._supervision = Supervision(job, listener, at_end)

    @property
    def run_id(self) -> str:
        """The run's id, as `Result.run_id`."""
        return str(self._job.status()["run_id"])

    def set_capacity(self, workers: int) -> None:
        """Resizes the job between two steps. Below its minimum size it checkpoints and waits."""
        self._job.set_capacity(arguments.whole("the capacity", workers))

    def kill_worker(self, rank: int) -> None:
        """Kills a worker without warning, as a crash would. That counts as a failure."""
        self._job.kill_worker(arguments.whole("rank", rank))

    def stop(self) -> None:
        """Checkpoints and ends the run, without waiting. A second call ends it at once."""
        self._job.stop()

    def status(self) -> dict[str, Any]:
        """The keys are "run_id", "state", "world_size", "capacity", "pids", "nodes", "epoch",
        "steps", "rows", "failures", "recoveries", "metrics", "time" and "advice"."""
        return _status(self._job.status())

    def wait(self, timeout: float | None = None) -> Result:
        """Waits for the end. Ctrl-C and SIGTERM make it checkpoint and stop, and are then raised.

        Raises:
            TrainingError: The run has failed.
            TimeoutError: It is still going on after `timeout` seconds.
        """
        try:
            return to_result(self._supervision.wait(timeout))
        except TrainingError as error:
            raise error.with_traceback(None) from cause_of(error._pickled_cause)


def cause_of(pickled: bytes) -> BaseException | None:
    """Returns the worker's exception, or None if it cannot be unpickled in this process."""
    with contextlib.suppress(Exception):
        cause = _portable.loads(pickled)
        if isinstance(cause, BaseException):
            return cause
    return None


def to_result(ended: Mapping[str, Any]) -> Result:
    history = [_metrics.from_native(report) for report in ended["history"]]
    return Result(
        value=None if ended["value"] is None else _portable.loads(ended["value"]),
        metrics=history[-1] if history else {},
        history=history,
        checkpoint=ended["checkpoint"] and to_location(ended["checkpoint"]),
        best_checkpoint=ended["best_checkpoint"] and to_location(ended["best_checkpoint"]),
        storage=to_location(ended["storage"]),
        status=_status(ended["status"]),
        configs=to_configs(ended["configs"]),
        config=None if ended["config"] is None else nested(ended["config"]),
        run_id=ended["status"]["run_id"],
    )


def to_configs(configs: list[_metrics.Native | None]) -> list[dict[str, Any] | None]:
    """Reports that have the same config share one dict."""
    distinct = {id(config): config for config in configs if config is not None}
    converted = {key: _metrics.from_native(config) for key, config in distinct.items()}
    return [converted.get(id(config)) for config in configs]


def to_location(path: bytes) -> Path | str:
    return os.fsdecode(path) if re.match(rb"\w+://", path) else Path(os.fsdecode(path))


def _status(status: Mapping[str, Any]) -> dict[str, Any]:
    return {**status, "metrics": _metrics.from_native(status["metrics"])}

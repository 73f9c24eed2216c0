"""Schedulers decide which trials continue. They count time in reports of the search's metric."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from headrace import _arguments as arguments
from headrace import _native
from headrace.errors import ArgumentError


@dataclass(frozen=True)
class FIFO:
    """Every trial runs to its end, in turn."""

    def _to_native(self) -> None:
        return None


@dataclass(frozen=True)
class ASHA:
    """Asynchronous successive halving. At each rung, a trial continues only if it is in the best 1
    / `reduction_factor` of the trials that have reached the rung. While fewer than
    `reduction_factor` have reached it, only the best continues."""

    min_reports: int = 1
    """The first rung. Each later one is `reduction_factor` times further."""
    reduction_factor: int = 4
    max_reports: int | None = None

    def _to_native(self) -> _native.Scheduler:
        return _native.asha(
            arguments.whole("min_reports", self.min_reports),
            arguments.whole("reduction_factor", self.reduction_factor),
            None if self.max_reports is None else arguments.whole("max_reports", self.max_reports),
        )


@dataclass(frozen=True)
class MedianStopping:
    """Stops a trial whose best report is worse than the median of the others' means so far."""

    min_reports: int = 1
    min_trials: int = 3
    """The number of other trials that must have made as many reports."""

    def _to_native(self) -> _native.Scheduler:
        return _native.median_stopping(
            arguments.whole("min_reports", self.min_reports),
            arguments.whole("min_trials", self.min_trials),
        )


@dataclass(frozen=True)
class PBT:
    """Population-based training. After each round of `interval` reports, the worst `fraction` of
    the trials go on from the checkpoint of one of the best, with its settings varied."""

    interval: int = 1
    fraction: float = 0.2
    resample_probability: float = 0.25
    """A setting that is not resampled is scaled by 0.8 or 1.2, or moves to an adjacent option."""
    vary: Sequence[str] | None = None
    """Names such as "optimizer/lr". By default the uniform and log-uniform settings."""

    def _to_native(self) -> _native.Scheduler:
        return _native.population_based(
            arguments.whole("interval", self.interval),
            arguments.real("fraction", self.fraction),
            arguments.real("resample_probability", self.resample_probability),
            None if self.vary is None else arguments.names("vary", self.vary),
        )


Scheduler = FIFO | ASHA | MedianStopping | PBT

_BY_NAME: dict[str, Scheduler] = {
    "fifo": FIFO(),
    "asha": ASHA(),
    "median": MedianStopping(),
    "pbt": PBT(),
}


def to_native(scheduler: Any) -> _native.Scheduler | None:
    if scheduler is None or isinstance(scheduler, str):
        scheduler = arguments.choice("scheduler", scheduler or "fifo", _BY_NAME)
    if not isinstance(scheduler, Scheduler):
        raise ArgumentError(f"scheduler must be a name, or such as hr.ASHA(), not {scheduler!r}")
    return scheduler._to_native()

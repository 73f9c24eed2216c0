"""Runs rehearsals on this machine, quietly, each with a storage of its own."""

import contextlib
import math
import shutil
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from headrace import _native
from headrace.errors import TrainingError
from headrace.train import _options
from headrace.train._check.faults import AFTER_INTERVAL, Kill
from headrace.train._check.rehearsal import Rehearsal
from headrace.train._check.shortening import Length, ShortData
from headrace.train._check.trace import (
    Attempt,
    Ended,
    Sharded,
    events_of,
    read_attempts,
    read_ranks_per_slice,
)
from headrace.train._fork_server import shared_server
from headrace.train._notices import Listener
from headrace.train._program import Data, Packer
from headrace.train.context import Context
from headrace.train.job import Job

# The driver's warning that begins so is about the kill, and not about the function.
_LOST_SHARD = "no worker that is left has one of the shards"


@dataclass
class Run:
    attempts: list[Attempt] = field(default_factory=list)
    history: list[dict[str, Any]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    error: TrainingError | None = None
    lost_shard: bool = False
    """Whether it went back to an earlier step, since no survivor had some shard."""
    ranks_per_slice: int = 1
    """What its loaders asked for."""

    @property
    def sharded(self) -> bool:
        return bool(events_of(self.attempts, Sharded))

    def of_rank(self, rank: int) -> list[Attempt]:
        return [it for it in self.attempts if it.rank == rank]

    @property
    def ended(self) -> Ended:
        """How rank 0's last attempt ended. A run with an error may have no end."""
        return events_of(self.of_rank(0), Ended)[-1]


@dataclass(frozen=True)
class Stage:
    function: Callable[[Context], Any]
    data: Data | Callable[[Any], Data]
    config: Any
    world_size: int
    length: Length
    options: Mapping[str, Any] = field(default_factory=dict)
    """Further options of `fit`."""
    timeout_seconds: float | None = None
    follows_lines: bool = False

    @property
    def ranks_per_slice(self) -> int:
        return int(self.options.get("ranks_per_slice") or 1)

    def undisturbed(self, pause_seconds: float = 0) -> Run:
        return self._run(None, [{"max_failures": 0}], pause_seconds)

    def killed(self, kill: Kill) -> Run:
        often = kill.kind == AFTER_INTERVAL
        return self._run(kill, [{"checkpoint_interval": 1e-6} if often else {}])

    def resized(self, kill: Kill, world_size: int) -> Run:
        """The kill ends the first job, and a second one resumes it at the other size. A change of
        capacity could come too late for so short a run."""
        first = {"max_failures": 0, "checkpoint_interval": 1e-6 if kill.awaits_checkpoint else None}
        return self._run(kill, [first, {"max_failures": 0, "workers": world_size}])

    def _run(self, kill: Kill | None, jobs: list[dict[str, Any]], pause_seconds: float = 0) -> Run:
        run, folder = Run(), Path(tempfile.mkdtemp(prefix="headrace-check-"))
        rehearsal = Rehearsal(
            self.function,
            self.length,
            self.world_size,
            folder,
            kill,
            pause_seconds,
            self.follows_lines,
        )
        common = {**self.options, "workers": self.world_size, "storage": folder / "storage"}
        try:
            for options in jobs:
                run.error = None
                try:
                    run.history = self._fit(rehearsal, {**common, **options}, run)
                except TrainingError as error:
                    run.error = error
            run.attempts = read_attempts(folder)
            run.ranks_per_slice = read_ranks_per_slice(folder)
        finally:
            shutil.rmtree(folder, ignore_errors=True)
        return run

    def _fit(self, rehearsal: Rehearsal, options: dict[str, Any], run: Run) -> list[dict[str, Any]]:
        slices = self.world_size // self.ranks_per_slice
        data = ShortData(self.data, self.length, slices, rehearsal.folder)
        packer = Packer(rehearsal, data, False)
        program = packer.pack({} if self.config is None else self.config)
        native = _native.Job(shared_server(), program, _options.to_native(_fitted(options)))
        job = Job(native, _Quiet(run), at_end=packer.close)
        try:
            return job.wait(self.timeout_seconds).history
        except TimeoutError:
            job.stop()
            job.stop()
            with contextlib.suppress(TrainingError):
                job.wait()
            raise TrainingError(f"it had not ended after {self.timeout_seconds:.0f} s") from None


def _fitted(options: dict[str, Any]) -> dict[str, Any]:
    """A rehearsal may have more workers than the machine has GPUs. They then share them."""
    if not _options.uses_gpus(options):
        return options
    import torch

    gpus = torch.cuda.device_count()
    if not 0 < gpus < options["workers"]:
        return options
    share = min(1 / math.ceil(options["workers"] / gpus), options.get("gpus_per_worker") or 1)
    return {**options, "gpus_per_worker": share, "backend": "gloo"}


class _Quiet(Listener):
    """Keeps the warnings, and shows nothing."""

    def __init__(self, run: Run) -> None:
        super().__init__(None)
        self._run = run

    def __call__(self, kind: str, content: Any) -> None:
        if kind == "warning" and content.startswith(_LOST_SHARD):
            self._run.lost_shard = True
        elif kind == "warning":
            self._run.warnings.append(content)

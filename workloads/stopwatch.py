"""Times a training loop in a way that outlives recoveries."""

import contextlib
import dataclasses
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import headrace as hr


@dataclass
class Lap:
    """The committed steps of a period of training, as one worker saw them.

    A step that is run again counts once. What a failure wastes shows only in `seconds`.
    """

    start: float | None = None
    end: float | None = None
    """Both by the wall clock, which all workers share."""
    rows: int = 0
    """Of all workers together."""
    steps: int = 0
    step_seconds: float = 0
    wait_seconds: float = 0
    checkpoints: int = 0
    checkpoint_seconds: float = 0
    validations: int = 0
    validation_seconds: float = 0

    @property
    def seconds(self) -> float:
        return 0 if self.start is None or self.end is None else self.end - self.start


@dataclass
class Share:
    """One worker's own part of a lap, since the lap began or the run last recovered.

    It is no attached state, as every rank would then be given rank 0's.
    """

    rows: int = 0
    start: float | None = None
    end: float | None = None
    wait_seconds: float = 0
    train_seconds: float = 0


class Stopwatch:
    """Attach it, so that new workers get its lap, and a step that is lost leaves the lap too.

    `launch` tells this launch of the program from earlier ones on the same storage, whose laps
    would count the time between the two.
    """

    def __init__(self, ctx: hr.Context, launch: float) -> None:
        self._ctx = ctx
        self._launch = launch
        self._lap = Lap()
        self._share = Share()
        self._restored = False
        self._checkpoint_since: float | None = None

    def state_dict(self) -> dict[str, Any]:
        return {"launch": self._launch, "lap": dataclasses.asdict(self._lap)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._lap = lap_of(state, self._launch)
        self._restored = self._lap.start is not None

    def watch(self, batches: Iterable[Any], loader: Iterable[Any] | None = None) -> Iterator[Any]:
        """Gives the batches to a training loop. Those of `ctx.batches` need their `loader` too."""
        loader = batches if loader is None else loader
        if not (self._restored or self._lap.steps):
            self._lap.start = time.time()
        self._share.start = self._share.start or time.time()
        waited = _loader_wait(loader)
        asked = time.perf_counter()
        for batch in batches:
            given = time.perf_counter()
            before, waited = waited, _loader_wait(loader)
            # A request to the run also copies the state, which is not waiting for data.
            wait = given - asked if before is None or waited is None else waited - before
            self._lap.wait_seconds += wait
            if self._checkpoint_since is not None:
                self._lap.checkpoints += 1
                self._lap.checkpoint_seconds += given - self._checkpoint_since - wait
                self._checkpoint_since = None
                asked = given - wait
            rows, validating = self._ctx.rows, self._lap.validation_seconds

            yield batch

            lap, began, asked = self._lap, asked, time.perf_counter()
            ended = self._checkpoint_since or asked
            step_seconds = ended - began - wait - (lap.validation_seconds - validating)
            lap.step_seconds += step_seconds
            lap.steps += 1
            lap.rows += self._ctx.rows - rows
            lap.end = self._share.end = time.time()
            self._share.wait_seconds += wait
            self._share.train_seconds += step_seconds

    def count_own_rows(self, rows: int) -> None:
        self._share.rows += rows

    def end_shares(self) -> list[dict[str, Any]]:
        """Each rank's own rows and times since the last call. All ranks must call this."""
        share, self._share = self._share, Share()
        return self._ctx.gather({"rank": self._ctx.rank, **dataclasses.asdict(share)})

    @contextlib.contextmanager
    def validating(self) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self._lap.validations += 1
        self._lap.validation_seconds += time.perf_counter() - start

    def checkpoint(self, **metrics: Any) -> None:
        """Reports. Training is held up until its next batch, as the state is copied on the way."""
        self._checkpoint_since = time.perf_counter()
        self._ctx.report(metrics)

    def last_lap(self) -> Lap:
        """Call it right after the loops. It counts a last checkpoint, which no batch follows."""
        if self._checkpoint_since is None:
            return self._lap
        seconds = self._lap.checkpoint_seconds + time.perf_counter() - self._checkpoint_since
        checkpoints = self._lap.checkpoints + 1
        return dataclasses.replace(self._lap, checkpoints=checkpoints, checkpoint_seconds=seconds)

    def end_lap(self) -> dict[str, Any]:
        """The lap's figures over all ranks, which must all call this."""
        laps = self._ctx.gather(self._lap)
        # This start serves only if a failure takes back the next lap's first step.
        self._lap, self._restored = Lap(start=time.time()), False
        timed = [(lap.start, lap.end) for lap in laps if lap.start and lap.end]
        seconds = max(end for _, end in timed) - min(start for start, _ in timed) if timed else 0
        rows = max(lap.rows for lap in laps)
        return {
            "rows": rows,
            "seconds": seconds,
            "throughput": rows / seconds if seconds else None,
            "wait_seconds": sum(lap.wait_seconds for lap in laps) / len(laps),
            "train_seconds": sum(lap.step_seconds for lap in laps) / len(laps),
        }


def lap_of(state: dict[str, Any], launch: float) -> Lap:
    """From a stopwatch's state, such as a checkpoint holds."""
    return Lap(**state["lap"]) if state["launch"] == launch else Lap()


def _loader_wait(batches: Iterable[Any]) -> float | None:
    return batches.stats()["wait_seconds"] if hasattr(batches, "stats") else None

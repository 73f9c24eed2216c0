"""What the workers of a rehearsal write down. The files outlive the workers that are killed."""

import contextlib
import pickle
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeVar

from headrace.train._check.entries import Entries

T = TypeVar("T")

Line = tuple[str, int]
"""A file's name and a line's number."""

Place = Literal[
    "start", "epoch", "batch", "backward", "sync", "optimizer", "update", "committed", "pass end",
    "report", "reported", "loop end", "return",
]  # fmt: skip


@dataclass(frozen=True)
class Point:
    """A moment at which a worker can be killed."""

    place: Place
    steps: int
    pass_number: int | None = None


@dataclass(frozen=True)
class Step:
    number: int
    rows: int
    """The rows of all steps so far, over all ranks."""
    ids: list[tuple[str, int]]
    """The loader and id of each row that this rank gave to the step. Of the ranks that share a
    slice, only the first has them."""
    passes: list[int]
    state: Entries
    """Unless the model is sharded, it is empty on all ranks but the first."""


@dataclass(frozen=True)
class Saved:
    """A report that asked for a checkpoint. Only a folder of the function's own has entries."""

    steps: int
    files: Entries
    contents: Entries


@dataclass(frozen=True)
class Shortened:
    """Something that the real run has more of, as a phrase for the user."""

    what: str


@dataclass(frozen=True)
class RedoesEpochs:
    """The run can resume only at the start of an epoch."""


@dataclass(frozen=True)
class Sharded:
    """Each rank has state that no other may have."""


@dataclass(frozen=True)
class Killed:
    pids: list[int]


@dataclass(frozen=True)
class Ended:
    how: Literal["returned", "cut", "stalled"]
    steps: int
    attached: bool
    state: Entries
    value: Entries
    seconds: float
    """How long the worker was busy after its first step."""


@dataclass(frozen=True)
class Lines:
    ran: set[Line]
    known: set[Line]


@dataclass(frozen=True)
class Attempt:
    """One call of the function in one worker."""

    rank: int
    world_size: int
    pid: int
    resumed: bool
    events: list[object]

    def each(self, kind: type[T]) -> list[T]:
        return [event for event in self.events if isinstance(event, kind)]


class TraceWriter:
    def __init__(self, folder: Path, attempt: Attempt) -> None:
        # The clock is the same in all processes, so the names sort by the attempts' starts.
        self._path = folder / f"{time.monotonic_ns():020}-{attempt.rank}.trace"
        self.write(attempt)

    def write(self, event: object) -> None:
        with self._path.open("ab") as file:
            file.write(pickle.dumps(event))


def read_attempts(folder: Path) -> list[Attempt]:
    """Returns the attempts in the order of their starts."""
    attempts = []
    for path in sorted(folder.glob("*.trace")):
        attempt, *events = list(_records(path)) or [None]
        if isinstance(attempt, Attempt):
            attempt.events.extend(events)
            attempts.append(attempt)
    return attempts


def events_of(attempts: Iterable[Attempt], kind: type[T]) -> list[T]:
    return [event for attempt in attempts for event in attempt.each(kind)]


def note_ranks_per_slice(folder: Path, ranks: int) -> None:
    """Says what the loaders ask for, even if the run then has too few workers for an attempt."""
    (folder / f"{ranks}.ranks-per-slice").touch()


def read_ranks_per_slice(folder: Path) -> int:
    return max((int(path.stem) for path in folder.glob("*.ranks-per-slice")), default=1)


def _records(path: Path) -> Iterator[object]:
    # A kill can leave half a record at the end.
    with path.open("rb") as file, contextlib.suppress(EOFError, pickle.UnpicklingError):
        while True:
            yield pickle.load(file)

"""What a benchmark case consists of."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

Arguments = Mapping[str, object]


@dataclass(frozen=True)
class Measurement:
    """One run of one contestant. `rows` counts the case's unit, and is 1 for a latency."""

    rows: int
    seconds: float
    peak_bytes: int | None = None
    server_cpu_seconds: float | None = None
    """Spent within `seconds`, on the same cores, by a server that stands in for a remote one."""
    redone_steps: int | None = None
    """Training steps that were committed before a failure, and again after it."""
    rows_read: int | None = None
    """From the files and not from a cache, by all of the contestant's processes."""
    bytes_read: int | None = None
    """All that a server of the files has sent."""
    padding: float | None = None
    """The share of the batches' places that hold no real token."""

    @property
    def rate(self) -> float:
        return self.rows / self.seconds


Figures = Mapping[str, Measurement]
"""All that one run measures, by name."""

ONLY_FIGURE = ""


@dataclass(frozen=True)
class Contestant:
    """One way to do a case's work.

    `function` is "module.name" under bench/contestants. A fresh process calls it with `arguments`
    and one of the `variants`, all plain JSON, and it returns a Measurement. Every variant runs
    once; the fastest is repeated and stands for the contestant. The files under an argument called
    "folder" are read into the page cache before each run.
    """

    name: str
    function: str
    arguments: Arguments
    variants: Sequence[Arguments] = field(default_factory=lambda: [{}])
    rows_per_epoch: int | None = None
    """If it differs from the case's."""
    only_once: bool = False
    """Saves the repeats of a slow contestant that no target names, unless they are asked for."""
    figure: str = ONLY_FIGURE
    """Which one counts, if the function returns Figures. Contestants that take figures from equal
    calls share those calls, whatever their cases."""
    optional: bool = False
    """If it is not installed or fails, the report says why, and the benchmark does not fail."""


@dataclass(frozen=True)
class Speedup:
    """The target that `subject`'s median rate is at least `factor` times `peer`'s."""

    subject: Contestant
    peer: Contestant
    factor: float


@dataclass(frozen=True)
class AheadOfAll:
    """The target that `subject`'s median rate is above `factor` times each of `peers` that ran."""

    subject: Contestant
    peers: Sequence[Contestant]
    factor: float = 1


@dataclass(frozen=True)
class MemoryLimit:
    """The target that no run of `subject` reports a higher peak."""

    subject: Contestant
    limit_bytes: int


@dataclass(frozen=True)
class MemoryRatio:
    """The target that `subject`'s highest peak is under `factor` times `peer`'s."""

    subject: Contestant
    peer: Contestant
    factor: float


@dataclass(frozen=True)
class ExtraMemory:
    """The target that `subject`'s highest peak exceeds `peer`'s by at most `copies` of a state."""

    subject: Contestant
    peer: Contestant
    state_bytes: int
    copies: float


@dataclass(frozen=True)
class GrowthLimit:
    """The target that `subject`'s median time per row exceeds `peer`'s by under `fraction`."""

    subject: Contestant
    peer: Contestant
    fraction: float


@dataclass(frozen=True)
class OverheadLimit:
    """The target that `subject`'s median time exceeds `peer`'s by at most `fraction`."""

    subject: Contestant
    peer: Contestant
    fraction: float


@dataclass(frozen=True)
class TimeLimit:
    """The target that `subject`'s median time for one unit is under `seconds`."""

    subject: Contestant
    seconds: float


@dataclass(frozen=True)
class NothingRedone:
    """The target that no run of `subject` commits a step twice."""

    subject: Contestant


@dataclass(frozen=True)
class ReadOnce:
    """The target that every run of `subject` reads exactly `rows` rows from the files."""

    subject: Contestant
    rows: int


@dataclass(frozen=True)
class ReadLimit:
    """The target that no run of `subject` reads `factor` times `data_bytes`, or more."""

    subject: Contestant
    data_bytes: int
    factor: float


@dataclass(frozen=True)
class PaddingLimit:
    """The target that padding is under `fraction` of the batches in every run of `subject`."""

    subject: Contestant
    fraction: float


@dataclass(frozen=True)
class NoMorePadding:
    """The target that `subject`'s batches have no more padding than `peer`'s."""

    subject: Contestant
    peer: Contestant


Target = (
    Speedup
    | AheadOfAll
    | MemoryLimit
    | MemoryRatio
    | ExtraMemory
    | GrowthLimit
    | OverheadLimit
    | TimeLimit
    | NothingRedone
    | ReadOnce
    | ReadLimit
    | PaddingLimit
    | NoMorePadding
)


@dataclass(frozen=True)
class Case:
    """The same work for several contestants. Ratios are the first one's rate over each other's."""

    work: str
    unit: str
    rows_per_epoch: int
    contestants: Sequence[Contestant]
    targets: Sequence[Target]
    as_time: bool = False
    """Shows the time that one `unit` takes, which is then in the singular, instead of a rate."""

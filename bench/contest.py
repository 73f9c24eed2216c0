"""Runs a case's contestants in turn."""

import statistics
import sys
from collections.abc import Callable
from dataclasses import dataclass, field

from bench.case import Arguments, Case, Contestant, Measurement
from bench.fresh_process import ContestantError

Measure = Callable[[str, Arguments], Measurement]


@dataclass
class Standing:
    """A contestant's runs. All of `runs` are of `variant`, the fastest of those `tried`."""

    tried: list[tuple[Arguments, Measurement]] = field(default_factory=list)
    variant: Arguments = field(default_factory=dict)
    runs: list[Measurement] = field(default_factory=list)
    error: str | None = None

    @property
    def rate(self) -> float | None:
        """The median, unless the contestant failed."""
        return None if self.error else statistics.median(run.rate for run in self.runs)

    @property
    def peak_bytes(self) -> int | None:
        peaks = [run.peak_bytes for run in self.runs if run.peak_bytes is not None]
        return None if self.error else max(peaks, default=None)


def describe(variant: Arguments) -> str:
    return ", ".join(f"{name}={value}" for name, value in variant.items())


def hold(case: Case, repeats: int, measure: Measure) -> dict[str, Standing]:
    """The standings by name. A round runs everyone, so a machine's drift falls on all alike."""
    standings = {contestant.name: Standing() for contestant in case.contestants}
    for _ in range(repeats):
        for contestant in case.contestants:
            standing = standings[contestant.name]
            if standing.error:
                continue
            try:
                _take_turn(case, contestant, standing, measure)
            except ContestantError as error:
                standing.error = str(error)
                print(f"  {contestant.name}: {error}", file=sys.stderr)
    return standings


def _take_turn(case: Case, contestant: Contestant, standing: Standing, measure: Measure) -> None:
    def run(variant: Arguments) -> Measurement:
        result = measure(contestant.function, {**contestant.arguments, **variant})
        if result.rows == 0 or result.rows % case.rows_per_epoch != 0:
            raise ContestantError(
                f"delivered {result.rows:,} rows, but an epoch has {case.rows_per_epoch:,}"
            )
        label = f"{contestant.name} ({describe(variant)})" if variant else contestant.name
        print(f"  {label}: {result.rate:,.0f} {case.unit}/s", file=sys.stderr)
        return result

    if standing.runs:
        standing.runs.append(run(standing.variant))
    else:
        standing.tried = [(variant, run(variant)) for variant in contestant.variants]
        standing.variant, fastest = max(standing.tried, key=lambda pair: pair[1].rate)
        standing.runs.append(fastest)

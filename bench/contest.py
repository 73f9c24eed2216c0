"""Runs contestants in turn."""

import statistics
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from bench.case import Arguments, Case, Contestant, Measurement
from bench.fresh_process import ContestantError
from bench.notation import with_unit
from bench.shared_runs import Measure, SharedRuns, may_share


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

    @property
    def redone_steps(self) -> int | None:
        """The maximum over all runs."""
        counts = [run.redone_steps for run in self.runs if run.redone_steps is not None]
        return None if self.error else max(counts, default=None)

    @property
    def padding(self) -> float | None:
        """The maximum over all runs."""
        shares = [run.padding for run in self.runs if run.padding is not None]
        return None if self.error else max(shares, default=None)


def describe(variant: Arguments) -> str:
    return ", ".join(f"{name}={value}" for name, value in variant.items())


def heats(cases: Mapping[str, Case]) -> list[dict[str, Case]]:
    """Groups the cases whose contestants can share runs."""
    groups: list[dict[str, Case]] = []
    for name, case in cases.items():
        for group in groups:
            others = [c for other in group.values() for c in other.contestants]
            if any(may_share(own, other) for own in case.contestants for other in others):
                group[name] = case
                break
        else:
            groups.append({name: case})
    return groups


def hold(
    heat: Mapping[str, Case], repeats: int, measure: Measure, repeat_all: bool
) -> dict[str, dict[str, Standing]]:
    """The standings by case and contestant.

    A round runs everyone, so a machine's drift falls on all alike.
    """
    shared = SharedRuns(measure)
    entrants: list[_Entrant] = []
    standings: dict[str, dict[str, Standing]] = {name: {} for name in heat}
    for name, case in heat.items():
        for contestant in case.contestants:
            entrant = next((e for e in entrants if e.contestant == contestant), None)
            if entrant is None:
                entrant = _Entrant(case, contestant, Standing())
                entrants.append(entrant)
            standings[name][contestant.name] = entrant.standing

    for _ in range(repeats):
        for case, contestant, standing in entrants:
            if standing.error or (standing.runs and contestant.only_once and not repeat_all):
                continue
            try:
                _take_turn(case, contestant, standing, shared)
            except ContestantError as error:
                standing.error = str(error)
                print(f"  {contestant.name}: {error}", file=sys.stderr)
    return standings


class _Entrant(NamedTuple):
    case: Case
    contestant: Contestant
    standing: Standing


def _take_turn(case: Case, contestant: Contestant, standing: Standing, shared: SharedRuns) -> None:
    epoch_rows = contestant.rows_per_epoch or case.rows_per_epoch

    def run(variant: Arguments) -> Measurement:
        result = shared.take(contestant, variant, len(standing.runs))
        if result.rows == 0 or result.rows % epoch_rows != 0:
            raise ContestantError(
                f"delivered {result.rows:,} rows, but an epoch has {epoch_rows:,}"
            )
        label = f"{contestant.name} ({describe(variant)})" if variant else contestant.name
        print(f"  {label}: {with_unit(case, result.rate)}", file=sys.stderr)
        return result

    if standing.runs:
        standing.runs.append(run(standing.variant))
    else:
        standing.tried = [(variant, run(variant)) for variant in contestant.variants]
        standing.variant, fastest = max(standing.tried, key=lambda pair: pair[1].rate)
        standing.runs.append(fastest)

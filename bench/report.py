"""Writes results as Markdown that also reads well in a terminal, and as JSON."""

import dataclasses
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from bench.case import Case
from bench.contest import Standing, describe
from bench.notation import heading, short
from bench.verdict import Verdict, judge


@dataclass(frozen=True)
class Result:
    name: str
    case: Case
    standings: Mapping[str, Standing]

    @property
    def verdicts(self) -> list[Verdict]:
        return [judge(target, self.standings) for target in self.case.targets]

    @property
    def absent(self) -> dict[str, str]:
        """The optional contestants that would not run, each with the last line of its error."""
        return {
            contestant.name: error.strip().splitlines()[-1]
            for contestant in self.case.contestants
            if contestant.optional and (error := self.standings[contestant.name].error)
        }

    @property
    def failed(self) -> bool:
        return any(self.standings[name].error for name in self.standings.keys() - self.absent)

    def lead_over(self, contestant: str) -> float | None:
        """The first contestant's rate over this one's."""
        first, other = self.standings[self.case.contestants[0].name], self.standings[contestant]
        if other is first or first.rate is None or other.rate is None:
            return None
        return first.rate / other.rate


def as_markdown(conditions: Mapping[str, str], results: Sequence[Result]) -> str:
    parts = ["\n".join(f"- {name}: {value}" for name, value in conditions.items())]
    for result in results:
        parts += [f"## {result.name}", result.case.work, _rates(result)]
        parts += [f"{name} would not run: {reason}" for name, reason in result.absent.items()]
        parts += [*_server_costs(result), *_redone_steps(result), *_padding(result)]
        if result.verdicts:
            parts.append(_verdicts(result))
    return "\n\n".join(parts) + "\n"


def as_json(conditions: Mapping[str, str], results: Sequence[Result]) -> str:
    cases = {
        result.name: {
            "work": result.case.work,
            "unit": result.case.unit,
            "contestants": {
                name: {
                    "median_rate": standing.rate,
                    "median_seconds_each": standing.rate and 1 / standing.rate,
                    "ratio": result.lead_over(name),
                    "peak_bytes": standing.peak_bytes,
                    "redone_steps": standing.redone_steps,
                    "padding": standing.padding,
                    **dataclasses.asdict(standing),
                }
                for name, standing in result.standings.items()
            },
            "would_not_run": result.absent,
            "targets": [dataclasses.asdict(verdict) for verdict in result.verdicts],
        }
        for result in results
    }
    return json.dumps({"conditions": conditions, "cases": cases}, indent=2) + "\n"


def _rates(result: Result) -> str:
    case = result.case
    ratio = f"{case.contestants[0].name} is"
    rows = [["contestant", f"median {heading(case)}", "range", "runs", ratio, "best settings"]]
    for name, standing in result.standings.items():
        if standing.rate is None:
            rows.append([name, "not run" if name in result.absent else "failed", "", "", "", ""])
            continue
        rates = sorted((run.rate for run in standing.runs), reverse=case.as_time)
        spread = f"{short(case, rates[0])} to {short(case, rates[-1])}" if len(rates) > 1 else ""
        lead = result.lead_over(name)
        times = f"{lead:.2f}x{' as fast' if case.as_time else ''}" if lead else ""
        settings = describe(standing.variant)
        rows.append([name, short(case, standing.rate), spread, str(len(rates)), times, settings])
    return _table(rows)


def _server_costs(result: Result) -> Iterator[str]:
    for name, standing in result.standings.items():
        runs = standing.runs
        if standing.error or runs[0].server_cpu_seconds is None:
            continue
        cpu_seconds = sum(run.server_cpu_seconds or 0 for run in runs)
        yield (
            f"{name}: the server ran on the same cores, and took "
            f"{cpu_seconds / sum(run.seconds for run in runs):.1%} of one core, or "
            f"{1e6 * cpu_seconds / sum(run.rows for run in runs):,.0f} microseconds a row."
        )


def _redone_steps(result: Result) -> Iterator[str]:
    rows = [
        [name, ", ".join(f"{run.redone_steps:,}" for run in standing.runs)]
        for name, standing in result.standings.items()
        if standing.redone_steps is not None
    ]
    if rows:
        yield _table([["contestant", "committed steps redone, by run"], *rows])


def _padding(result: Result) -> Iterator[str]:
    rows = [
        [name, f"{standing.padding:.3%}"]
        for name, standing in result.standings.items()
        if standing.padding is not None
    ]
    if rows:
        yield _table([["contestant", "padding"], *rows])


def _verdicts(result: Result) -> str:
    rows = [
        [verdict.target, verdict.measured or "failed", "met" if verdict.met else "MISSED"]
        for verdict in result.verdicts
    ]
    return _table([["target", "measured", "verdict"], *rows])


def _table(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)

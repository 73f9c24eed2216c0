"""Finds where a run differs from the undisturbed one."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

from headrace.train._check.entries import Entries, entries_of, is_array, is_shard
from headrace.train._check.stage import Run
from headrace.train._check.trace import Ended, Point, Saved, Step, events_of

Part = Literal["state", "checkpoint", "report", "value", "course", "rows", "failure"]

_RATE = re.compile(r"(^|\.)param_groups\.\d+\.lr$")


@dataclass(frozen=True)
class Difference:
    steps: float
    """The steps that were committed when it showed."""
    part: Part
    where: str
    name: str
    got: str | None
    expected: str | None
    rank: int = 0
    """The first rank on which it showed."""

    @property
    def key(self) -> tuple[Part, str]:
        return self.part, self.name

    @property
    def is_rate(self) -> bool:
        return bool(_RATE.search(self.name))

    @property
    def could_be_a_clock(self) -> bool:
        """Whether it is a single number or text that the function has made."""
        own = self.part in ("state", "checkpoint", "report", "value") and not self.is_rate
        return own and all(text and not is_array(text) for text in (self.got, self.expected))

    def __str__(self) -> str:
        if self.part == "failure":
            return f"the run failed: {self.got}"
        subject = self.name if self.part in ("course", "rows") else f"'{self.name}'"
        subject = subject if self.name else "it"
        if is_shard(self.got or self.expected):
            subject = f"rank {self.rank}'s shard of {subject}"
        elif self.rank:
            subject = f"{subject} on rank {self.rank}"
        subject = f"{self.where}, {subject}"
        if self.got is None or self.expected is None:
            return f"{subject} is {'missing' if self.got is None else 'extra'}"
        if is_array(self.got) or self.part == "rows":
            return f"{subject} differ{'s' * (self.part != 'rows')}"
        return f"{subject} is {self.got} instead of {self.expected}"


def differences(run: Run, expected: Run) -> list[Difference]:
    """Compares bit for bit. The earliest comes first, and within a step the likeliest cause."""
    if run.error is not None:
        return [Difference(0, "failure", "", "", str(run.error), None)]
    found = [*_of_steps(run, expected), *_of_reports(run, expected), *_of_ends(run, expected)]
    known = {(it.where, it.name) for it in found}
    for rank in range(1, expected.attempts[0].world_size) if expected.sharded else ():
        own = [it for it in _of_other_rank(run, expected, rank) if (it.where, it.name) not in known]
        known.update((it.where, it.name) for it in own)
        found += [replace(it, rank=rank) for it in own]
    return sorted(found, key=lambda it: (it.steps, it.part != "state", not it.is_rate))


def differences_after_resize(run: Run, expected: Run) -> list[Difference]:
    """Compares only what does not depend on the world size: rows, steps and rates."""
    if run.error is not None:
        return differences(run, expected)
    found = [it for it in differences(run, expected) if it.is_rate or it.part == "course"]
    got, wanted = _ids_by_step(run), _ids_by_step(expected)
    found += [
        Difference(number, "rows", f"in step {number}", "the rows", "", "")
        for number in got.keys() & wanted.keys()
        if got[number] != wanted[number]
    ]
    return sorted(found, key=lambda it: it.steps)


def steps_until_metrics_part(run: Run, expected: Run) -> float:
    """The steps before the first report whose numbers differ by more than rounding."""
    for steps, got, wanted in zip(
        _report_steps(expected), run.history, expected.history, strict=False
    ):
        if not all(_close(got.get(name), value) for name, value in wanted.items()):
            return steps
    return math.inf


def _close(got: Any, wanted: Any) -> bool:
    numbers = isinstance(got, float) and isinstance(wanted, float)
    return not numbers or math.isclose(got, wanted, rel_tol=1e-4)


def _of_entries(
    steps: float, part: Part, where: str, got: Entries, wanted: Entries
) -> Iterator[Difference]:
    for name in {**wanted, **got}:
        if got.get(name) != wanted.get(name):
            yield Difference(steps, part, where, name, got.get(name), wanted.get(name))


def _of_steps(run: Run, expected: Run) -> Iterator[Difference]:
    """The last time that a step was taken counts. Rank 0 has no record of the step in which it was
    killed, but each later one depends on that."""
    own, others = run.of_rank(0), expected.of_rank(0)
    steps = {step.number: step for step in events_of(own, Step)}
    for wanted in events_of(others, Step):
        if got := steps.get(wanted.number):
            number, where = got.number, f"after step {got.number}"
            yield from _of_entries(number, "state", where, got.state, wanted.state)
            yield from _of_count(number, where, "the number of rows", got.rows, wanted.rows)
    folders = {saved.steps: saved.contents for saved in events_of(own, Saved)}
    for number, contents in {it.steps: it.contents for it in events_of(others, Saved)}.items():
        where = f"in the checkpoint of step {number}"
        yield from _of_entries(number, "checkpoint", where, folders.get(number, contents), contents)


def _of_other_rank(run: Run, expected: Run, rank: int) -> Iterator[Difference]:
    """Of what such a rank returns, only the shards reach the caller."""
    own, others = run.of_rank(rank), expected.of_rank(rank)
    states = {step.number: step.state for step in events_of(own, Step)}
    for step in events_of(others, Step):
        state = states.get(step.number, step.state)
        yield from _of_entries(step.number, "state", f"after step {step.number}", state, step.state)
    for got, wanted in zip(events_of(own, Ended)[-1:], events_of(others, Ended), strict=False):
        last = min(got.steps, wanted.steps) + 0.5
        yield from _of_entries(last, "state", "at the end", got.state, wanted.state)
        values = _of_entries(math.inf, "value", "in the returned value", got.value, wanted.value)
        yield from (it for it in values if is_shard(it.got or it.expected))


def _of_reports(run: Run, expected: Run) -> Iterator[Difference]:
    steps = _report_steps(expected)
    for index, (got, wanted) in enumerate(zip(run.history, expected.history, strict=False)):
        where = f"in report {index + 1}, at step {steps[index]}"
        yield from _of_entries(steps[index], "report", where, entries_of(got), entries_of(wanted))
    counts = len(run.history), len(expected.history)
    yield from _of_count(math.inf, "at the end", "the number of reports", *counts)


def _of_ends(run: Run, expected: Run) -> Iterator[Difference]:
    got, wanted = run.ended, expected.ended
    last = min(got.steps, wanted.steps) + 0.5
    yield from _of_count(last, "at the end", "the number of steps", got.steps, wanted.steps)
    yield from _of_entries(last, "state", "at the end", got.state, wanted.state)
    yield from _of_entries(math.inf, "value", "in the returned value", got.value, wanted.value)


def _of_count(steps: float, where: str, name: str, got: int, wanted: int) -> Iterator[Difference]:
    return _of_entries(steps, "course", where, {name: str(got)}, {name: str(wanted)})


def _report_steps(undisturbed: Run) -> list[int]:
    points = events_of(undisturbed.of_rank(0), Point)
    steps = [point.steps for point in points if point.place == "report"]
    return steps + [undisturbed.ended.steps] * (len(undisturbed.history) - len(steps))


def _ids_by_step(run: Run) -> dict[int, list[tuple[str, int]]]:
    """The steps of the last group alone, all of whose ranks have recorded them."""
    ids: dict[int, list[tuple[str, int]]] = {}
    last = run.attempts[-1].world_size
    for step in events_of((it for it in run.attempts if it.world_size == last), Step):
        ids.setdefault(step.number, []).extend(step.ids)
    return {number: sorted(rows) for number, rows in ids.items()}

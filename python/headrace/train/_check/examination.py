"""Tries the faults on a stage, one run for each, and comes to a verdict."""

import math
from collections.abc import Sequence
from dataclasses import replace

from headrace.train._check import causes, lines
from headrace.train._check.comparison import (
    Difference,
    Part,
    differences,
    differences_after_resize,
    steps_until_metrics_part,
)
from headrace.train._check.faults import (
    AFTER_REPORT,
    FORWARD,
    KINDS,
    SHARDED_KINDS,
    Kill,
    plan_kills,
)
from headrace.train._check.result import CheckResult
from headrace.train._check.stage import Run, Stage
from headrace.train._check.trace import Line, Lines, Point, Shortened, events_of
from headrace.train._check.world_sizes import WorldSizes
from headrace.train._options import uses_gpus

# A time that is rounded to whole seconds must still differ.
_CONTROL_DELAY_SECONDS = 1.2


class Examination:
    """Each fault has a run of its own, so that no recovery can undo the harm of another."""

    def __init__(self, stage: Stage, undisturbed: Run, not_covered: Sequence[str] = ()) -> None:
        self._stage = stage
        self._undisturbed = undisturbed
        self._runs = [undisturbed]
        self._survived: list[str] = []
        self._gaps = list(not_covered)
        self._unsteady: set[tuple[Part, str]] | None = None
        """The single numbers that differ without any fault. A control run finds them."""

    def verdict(self, sizes: WorldSizes) -> CheckResult:
        if self._undisturbed.ended.how == "stalled":
            return self._result("not proven: the function goes on and on without taking a step.")
        kills = plan_kills(self._undisturbed.attempts)
        for kill in kills:
            if (failed := self.try_kill(kill)) is not None:
                return failed
        self._note_missing_kinds(kills)
        if (failed := self._try_resize(sizes)) is not None:
            return failed
        if self.warnings() and self._lines_never_run():
            return self._result(
                "not proven: no kill changed anything, but the runs gave a warning, and it may "
                "concern the lines that they never reached."
            )
        steps, reports = self._undisturbed.ended.steps, len(self._undisturbed.history)
        return self._result(
            f"exact: {_count(steps, 'step')} and {_count(reports, 'report')} on "
            f"{_count(self._stage.world_size, 'worker')} were the same, bit for bit, after each "
            f"of {_count(len(kills), 'kill')}.",
            exact=True,
        )

    def try_kill(self, kill: Kill) -> CheckResult | None:
        """Returns the verdict, unless the kill took place and changed nothing."""
        run = self._stage.killed(kill)
        self._runs.append(run)
        found = differences(run, self._undisturbed)
        if found and self._unsteady is None and (failed := self._try_control(found)) is not None:
            return failed
        if found := [it for it in found if it.key not in (self._unsteady or ())]:
            cause = causes.likely_cause(found[0], self._undisturbed, self.warnings())
            return self._result(f"differs after {kill}: {_first_of(found)}", cause)
        if not kill.has_happened(run.attempts):
            return self._result(f"not proven: {kill}, did not take place as planned.")
        self._survived.append(f"{kill}, which lost a shard" if run.lost_shard else str(kill))
        return None

    def warnings(self) -> list[str]:
        return list(dict.fromkeys(warning for run in self._runs for warning in run.warnings))

    def unsteady_names(self) -> list[str]:
        return sorted({name for _, name in self._unsteady or ()})

    def _try_control(self, suspects: list[Difference]) -> CheckResult | None:
        """A second undisturbed run tells a function's own noise from a fault in the recovery."""
        pause = 0.0
        if all(it.could_be_a_clock for it in suspects):
            pause = _CONTROL_DELAY_SECONDS / len(self._undisturbed.attempts[0].each(Point))
        found = differences(self._stage.undisturbed(pause), self._undisturbed)
        if not all(it.could_be_a_clock for it in found):
            return self._result(
                "not repeatable, as two runs without any fault differ: "
                + _first_of([it for it in found if not it.could_be_a_clock]),
                causes.UNREPEATABLE,
            )
        self._unsteady = {it.key for it in found}
        if names := ", ".join(map(repr, self.unsteady_names())):
            self._gaps.append(f"what differs between two runs without any fault: {names}")
        return None

    def _try_resize(self, sizes: WorldSizes) -> CheckResult | None:
        attempts, size = self._undisturbed.attempts, self._stage.world_size
        early = plan_kills(attempts, lambda _, indices: indices[min(2, len(indices) - 1)])
        kill = next((it for it in early if it.kind == FORWARD), None)
        other, sharded = sizes.resized, self._undisturbed.sharded
        unmanaged = causes.has_foreign_steps(self._undisturbed)
        if kill is None or (not sizes.elastic and (size == sizes.unit or unmanaged)):
            self._gaps.append("a resize")
            return None
        if sharded and other < sizes.fewest and self._shares_out_gpu_memory():
            self._gaps.append(f"a resize, since the shards may not fit {_count(other, 'GPU')}")
            return None
        fault = f"a resize from {size} to {_count(other, 'worker')}"
        # A job that has lost a shard cannot write a checkpoint as it ends.
        run = self._stage.resized(
            replace(kill, awaits_checkpoint=sharded and kill.point.steps > 1), other
        )
        if found := differences_after_resize(run, self._undisturbed):
            parted = math.inf if run.error else steps_until_metrics_part(run, self._undisturbed)
            if found[0].steps <= parted:
                return self._result(f"differs after {fault}: {_first_of(found)}", causes.RESIZE)
            self._gaps.append(
                f"a resize beyond step {parted}. The metrics depend on the world size from there "
                f"on, and may have steered the run: {found[0]}"
            )
        elif run.attempts[-1].world_size != other:
            return self._result(f"not proven: {fault} did not take place as planned.")
        else:
            self._survived.append(fault)
        self._gaps.append("the weights and metrics after a resize; only its rows, steps and rates")
        return None

    def _shares_out_gpu_memory(self) -> bool:
        """Whether the workers are on GPUs, and fewer of them would each have larger shards."""
        options = self._stage.options
        return uses_gpus(options) and not options.get("shard_size")

    def _note_missing_kinds(self, kills: list[Kill]) -> None:
        planned = {kill.kind for kill in kills}
        sharded = SHARDED_KINDS.values() if self._undisturbed.sharded else ()
        if missing := [it for it in (*KINDS.values(), *sharded, AFTER_REPORT) if it not in planned]:
            self._gaps.append(f"a kill {', '.join(missing)}: the run had no such point")

    def _lines_never_run(self) -> set[Line]:
        return lines.never_ran(it for run in self._runs for it in events_of(run.attempts, Lines))

    def _result(self, summary: str, cause: str | None = None, exact: bool = False) -> CheckResult:
        gaps = [*dict.fromkeys(it.what for it in events_of(self._undisturbed.attempts, Shortened))]
        if unreached := self._lines_never_run():
            gaps.append(f"the lines that never ran: {lines.describe(unreached)}")
        gaps += self._gaps
        if summary.startswith("differs after a kill"):
            gaps.append("the kills that were still to come")
        return CheckResult(exact, summary, cause, self._survived, self.warnings(), gaps)


def _first_of(found: list[Difference]) -> str:
    first = found[0]
    more = sum(it.where == first.where for it in found) - 1
    return f"{first} (and {more} more)." if more else f"{first}."


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"

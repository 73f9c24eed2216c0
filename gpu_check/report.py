"""The check's result, as text and as JSON."""

import dataclasses
import json
from collections import Counter
from dataclasses import dataclass

from gpu_check.machine import Machine
from gpu_check.outcome import Outcome

_REHEARSAL = (
    "REHEARSAL: PyTorch sees no GPU, so everything ran on the CPU at small sizes. That tries the "
    "bundle, and says nothing about GPUs."
)
_DETAIL_CHARACTERS = 200


@dataclass(frozen=True)
class Report:
    machine: Machine
    parts: dict[str, list[Outcome]]
    seconds: float

    @property
    def passed(self) -> bool:
        return not any(outcome.bad for part in self.parts.values() for outcome in part)

    def as_text(self) -> str:
        """Tests that passed are only counted."""
        gpus = [f"{count} x {name}" for name, count in Counter(self.machine.gpus).items()]
        hardware = ", ".join([*(gpus or ["No GPU"]), f"{self.machine.cores} cores"])
        lines = [f"{hardware}; {self.machine.software}"]
        for part, outcomes in self.parts.items():
            counts = Counter(outcome.status for outcome in outcomes)
            lines += ["", f"{part}: {', '.join(f'{n} {status}' for status, n in counts.items())}"]
            lines += [_line(it) for it in outcomes if it.status != "passed" or it.detail]
        lines += ["", f"{'Passed' if self.passed else 'FAILED'} in {self.seconds:.0f} s."]
        return "\n".join(lines if self.machine.gpus else [*lines, _REHEARSAL])

    def as_json(self) -> str:
        verdict = {"passed": self.passed, "rehearsal": not self.machine.gpus}
        return json.dumps({**verdict, **dataclasses.asdict(self)}, indent=2) + "\n"


def _line(outcome: Outcome) -> str:
    status = outcome.status.upper() if outcome.bad else outcome.status
    return f"  {status:8}  {outcome.name}: {outcome.detail[:_DETAIL_CHARACTERS]}"

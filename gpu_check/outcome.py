"""What a part has found, and the file through which it says so."""

import dataclasses
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

Status = Literal["passed", "measured", "skipped", "missed", "failed"]
"""A figure is "measured" if no target judges it, and "missed" if it falls short of one."""


@dataclass(frozen=True)
class Outcome:
    name: str
    status: Status
    detail: str = ""
    figures: dict[str, float] = field(default_factory=dict)

    @property
    def bad(self) -> bool:
        return self.status in ("missed", "failed")


class Record:
    """A file of outcomes. Each is written at once, so a part that hangs keeps its earlier ones."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def add(self, outcome: Outcome) -> None:
        with self.path.open("a") as file:
            print(json.dumps(dataclasses.asdict(outcome)), file=file)

    def read(self) -> list[Outcome]:
        """The last outcome of each name, so that a part can record a failure ahead of a hang."""
        lines = self.path.read_text().splitlines() if self.path.exists() else []
        outcomes = (Outcome(**json.loads(line)) for line in lines)
        return list({outcome.name: outcome for outcome in outcomes}.values())

"""The file in which a Trainer's checkpoint keeps its place in the data."""

import dataclasses
import json
from pathlib import Path
from typing import Any

from headrace.errors import CursorError

FILE_NAME = "headrace_cursor.json"


@dataclasses.dataclass(frozen=True)
class SavedPlace:
    cursor: dict[str, Any]

    rows_per_process: int
    """In a step, as the arguments asked. It tells a new batch size from a new world size."""

    def write(self, checkpoint: Path) -> None:
        checkpoint.mkdir(parents=True, exist_ok=True)
        (checkpoint / FILE_NAME).write_text(json.dumps(dataclasses.asdict(self)))

    @classmethod
    def read(cls, checkpoint: Path) -> "SavedPlace":
        try:
            return cls(**json.loads((checkpoint / FILE_NAME).read_text()))
        except (FileNotFoundError, TypeError, ValueError) as error:
            raise CursorError(
                f"the checkpoint {checkpoint} does not say which rows were trained on: {error}. To "
                "resume from the top of its epoch, set ignore_data_skip=True"
            ) from error

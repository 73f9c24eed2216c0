"""workloads/elastic_train.py, timed from its first committed step until it has stopped."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from bench.case import Measurement

GLOBAL_BATCH_ROWS = 64

_PROGRAM = Path(__file__).parents[2] / "workloads" / "elastic_train.py"


def disturbed(folder: str, flags: list[str], walk: list[str], kills: int) -> Measurement:
    result = _run(folder, [*flags, *walk])
    assert result["failures"] == kills, result
    return _after_first_step(result)


def undisturbed(folder: str, flags: list[str], stays: list[tuple[int, float]]) -> Measurement:
    """One run at each capacity, for as long as the walk stays there in all.

    Their rows over their seconds are then the time-weighted mean of their rates.
    """
    runs = [
        _after_first_step(_run(folder, [*flags, f"--num-workers={workers}", f"--duration={stay}"]))
        for workers, stay in stays
    ]
    return Measurement(sum(run.rows for run in runs), sum(run.seconds for run in runs))


def _after_first_step(result: dict[str, Any]) -> Measurement:
    """Leaves start-up out, which the undisturbed runs would pay once for each capacity."""
    rows = result["train/rows_processed-total"] - GLOBAL_BATCH_ROWS
    return Measurement(rows, sum(result["capacity_seconds"].values()))


def _run(folder: str, flags: list[str]) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "result.json")
        given = [f"--data-root={folder}", f"--global-batch-size={GLOBAL_BATCH_ROWS}", *flags]
        subprocess.run([sys.executable, _PROGRAM, *given, f"--output={output}"], check=True)
        result: dict[str, Any] = json.loads(output.read_text())
    return result

"""workloads/tabular_train.py, which times itself from opening the files to having the model."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from bench.case import Measurement
from bench.contestants.tabular_work import BATCH_ROWS, WORKERS

_PROGRAM = Path(__file__).parents[2] / "workloads" / "tabular_train.py"


def fit(folder: str, epochs: int, min_accuracy: float) -> Measurement:
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "result.json")
        flags = [
            *(f"--data-root={folder}", f"--num-epochs={epochs}", f"--num-workers={WORKERS}"),
            *(f"--batch-size={BATCH_ROWS}", f"--storage={scratch}/run", f"--output={output}"),
        ]
        subprocess.run([sys.executable, _PROGRAM, *flags], check=True)
        result = json.loads(output.read_text())
    assert len(result["epochs"]) == epochs, result
    assert result["epochs"][-1]["test_accuracy"] >= min_accuracy, result
    return Measurement(round(sum(epoch["rows"] for epoch in result["epochs"])), result["time"])

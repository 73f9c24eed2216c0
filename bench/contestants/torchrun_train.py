"""The `torchrun` command, with torchrun_worker as its script."""

import tempfile
import time

from bench.case import Arguments, Figures
from bench.contestants.step_log import read_figures
from bench.contestants.torchrun_agent import run_script
from bench.contestants.train_plan import Plan


def run(folder: str, rows: int, kill: bool, ddp: Arguments, monitor_seconds: float) -> Figures:
    """`ddp` goes to DistributedDataParallel."""
    with tempfile.TemporaryDirectory() as logs:
        job = {"folder": folder, "logs": logs, "rows": rows, "kill": kill, "ddp": ddp}
        called_at = time.monotonic()
        run_script("torchrun_worker.py", job, logs, monitor_seconds)
        return read_figures(logs, Plan(rows, kill), called_at)

"""The `torchrun` command, with torchrun_gpt2_worker as its script."""

import tempfile
from pathlib import Path
from typing import Any

from bench.case import Arguments, Figures
from bench.contestants.gpt2_log import RunLog, peak_bytes_in
from bench.contestants.gpt2_plan import Plan
from bench.contestants.torchrun_agent import run_script

# Beside steps of a second or more, polls at this rate cost nothing that can be measured.
_MONITOR_SECONDS = 0.05


def run(disk: str, schedule: dict[str, Any], ddp: Arguments) -> Figures:
    """The checkpoint is written under `disk`, and `ddp` goes to DistributedDataParallel."""
    with tempfile.TemporaryDirectory(dir=disk) as logs:
        checkpoint = Path(logs, "checkpoint.pt")
        job = {"logs": logs, "checkpoint": str(checkpoint), "schedule": schedule, "ddp": ddp}
        run_script("torchrun_gpt2_worker.py", job, logs, _MONITOR_SECONDS)
        log = RunLog(logs, Plan(**schedule))
        # A restarted worker also maps the checkpoint, which is more than the training needs.
        return log.figures(checkpoint, peak_bytes_in(log.before))

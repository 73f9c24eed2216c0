"""The `torchrun` command, with torchrun_fsdp_worker as its script."""

import tempfile
from typing import Any

from bench.case import Measurement
from bench.contestants.gpt2_log import RunLog, steady_step
from bench.contestants.gpt2_plan import Plan
from bench.contestants.torchrun_agent import run_script

_SCRIPT = "torchrun_fsdp_worker"
# The agent polls often where it has to notice a kill, and rarely where the steps are timed.
_EAGER_SECONDS = 0.01
_IDLE_SECONDS = 1


def run(disk: str, schedule: dict[str, Any], preload: bool = False) -> Measurement:
    """Measures the recovery if the plan has a kill, and else the steps.

    With `preload`, the agent makes the script's imports once, for all the workers that it forks.
    """
    plan = Plan(**schedule)
    monitor_seconds = _IDLE_SECONDS if plan.fatal_step is None else _EAGER_SECONDS
    with tempfile.TemporaryDirectory(dir=disk) as logs:
        job = {"logs": logs, "schedule": schedule}
        module = f"bench.contestants.{_SCRIPT}" if preload else None
        run_script(f"{_SCRIPT}.py", job, logs, monitor_seconds, plan.workers, module)
        return steady_step(logs, plan) if plan.fatal_step is None else RunLog(logs, plan).recovery()

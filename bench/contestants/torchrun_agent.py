"""The `torchrun` command, with its best settings for one machine."""

import json
import os
import subprocess
import sys
from pathlib import Path

from bench.case import Arguments
from bench.contestants.train_plan import WORKERS, threads_per_worker

# Shorter than the runner's own limit, which kills a process group that torchrun's workers leave.
_TIME_LIMIT_SECONDS = 500


def run_script(
    name: str,
    job: Arguments,
    logs: str,
    monitor_seconds: float,
    workers: int = WORKERS,
    preload: str | None = None,
) -> None:
    """Runs a script of this folder on each worker, with `job` as JSON for its one argument.

    The agent imports the module `preload` before it starts, so that its forks need not.
    """
    script = Path(__file__).with_name(name)
    command = [*_program(preload), *_arguments(script, job, monitor_seconds, workers)]
    with subprocess.Popen(command, env=_environment(logs, workers)) as agent:
        try:
            status = agent.wait(_TIME_LIMIT_SECONDS)
        finally:
            agent.terminate()
    assert status == 0, f"torchrun ended with status {status}"


def _program(preload: str | None) -> list[str]:
    if preload is None:
        return [sys.executable, "-m", "torch.distributed.run"]
    return [sys.executable, "-c", f"import {preload}, torch.distributed.run as run; run.main()"]


def _arguments(script: Path, job: Arguments, monitor_seconds: float, workers: int) -> list[str]:
    return [
        f"--nproc-per-node={workers}",
        *("--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"),
        *("--max-restarts=3", f"--monitor-interval={monitor_seconds}"),
        # Forks of the agent need not import PyTorch again, at the start or after a failure.
        *("--start-method=fork", "--run-path", str(script), json.dumps(job)),
    ]


def _environment(logs: str, workers: int) -> dict[str, str]:
    return {
        **os.environ,
        "GLOO_SOCKET_IFNAME": "lo",
        "OMP_NUM_THREADS": str(threads_per_worker(workers)),
        "TMPDIR": logs,
        # The agent's store outlives a restart, and would give Gloo the dead workers' addresses.
        "TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1",
    }

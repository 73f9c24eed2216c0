"""The `torchrun` command, with torchrun_worker as its script."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from bench.case import Arguments, Figures
from bench.contestants.step_log import read_figures
from bench.contestants.train_plan import WORKERS, Plan, threads_per_worker

# Shorter than the runner's own limit, which kills a process group that torchrun's workers leave.
_TIME_LIMIT_SECONDS = 300


def run(folder: str, rows: int, kill: bool, ddp: Arguments, monitor_seconds: float) -> Figures:
    """`ddp` goes to DistributedDataParallel."""
    with tempfile.TemporaryDirectory() as logs:
        job = {"folder": folder, "logs": logs, "rows": rows, "kill": kill, "ddp": ddp}
        called_at = time.monotonic()
        with subprocess.Popen(_command(job, monitor_seconds), env=_environment(logs)) as agent:
            try:
                status = agent.wait(_TIME_LIMIT_SECONDS)
            finally:
                agent.terminate()
        assert status == 0, f"torchrun ended with status {status}"
        return read_figures(logs, Plan(rows, kill), called_at)


def _command(job: Arguments, monitor_seconds: float) -> list[str]:
    return [
        *(sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={WORKERS}"),
        *("--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"),
        *("--max-restarts=3", f"--monitor-interval={monitor_seconds}"),
        # Forks of the agent need not import PyTorch again, at the start or after a failure.
        *("--start-method=fork", "--run-path"),
        *(str(Path(__file__).with_name("torchrun_worker.py")), json.dumps(job)),
    ]


def _environment(logs: str) -> dict[str, str]:
    return {
        **os.environ,
        "GLOO_SOCKET_IFNAME": "lo",
        "OMP_NUM_THREADS": str(threads_per_worker()),
        "TMPDIR": logs,
        # The agent's store outlives a restart, and would give Gloo the dead workers' addresses.
        "TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1",
    }

"""Where a loader finds its rank, and training under torchrun."""

import os
import re
import subprocess
import sys

import numpy as np
import pytest
import torch.distributed as dist

import headrace as hr
from passes import steps
from paths import ROOT
from processes import free_port
from sample_files import parquet_dataset

EXAMPLE = ROOT / "examples" / "ddp.py"
TORCHRUN = {"RANK": "1", "WORLD_SIZE": "2"}
SBATCH = {"SLURM_JOB_ID": "7", "SLURM_PROCID": "0", "SLURM_NTASKS": "4"}
SRUN = SBATCH | {"SLURM_STEP_ID": "0", "SLURM_PROCID": "3"}
# The task is the shell, which puts each command in a process group of its own.
SHELL = SRUN | {"SLURM_PROCID": "0", "SLURM_PTY_PORT": "1", "SLURM_TASK_PID": str(os.getpgrp() + 1)}


@pytest.mark.parametrize(
    ("variables", "options", "expected"),
    [
        pytest.param({}, {}, (0, 1), id="alone"),
        pytest.param(TORCHRUN, {}, (1, 2), id="torchrun"),
        pytest.param(SRUN, {}, (3, 4), id="srun"),
        pytest.param(SBATCH, {}, (0, 1), id="sbatch without srun"),
        pytest.param(SHELL, {}, (0, 1), id="srun --pty bash"),
        pytest.param(SHELL | {"SLURM_PROCID": "3"}, {}, (3, 4), id="srun from that shell"),
        pytest.param(
            SHELL | {"SLURM_TASK_PID": str(os.getpgrp())}, {}, (0, 4), id="its first task"
        ),
        pytest.param(SHELL | TORCHRUN, {}, (1, 2), id="torchrun from that shell"),
        pytest.param(SBATCH | {"SLURM_STEP_ID": "4294967290"}, {}, (0, 1), id="salloc's shell"),
        pytest.param(SBATCH | {"SLURM_STEP_ID": "-6"}, {}, (0, 1), id="its signed step id"),
        pytest.param(SRUN | TORCHRUN, {}, (1, 2), id="torchrun within srun"),
        pytest.param(TORCHRUN, {"rank": 2, "world_size": 5}, (2, 5), id="given"),
        pytest.param(TORCHRUN, {"world_size": 1}, (0, 1), id="opted out"),
    ],
)
def test_the_rank_comes_from_the_nearest_launcher_at_the_first_batch(
    table, monkeypatch, variables, options, expected
):
    loader = hr.Loader(table, batch_size=2, **options)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    rank, world_size = expected
    assert steps(loader)[0] == [2 * rank, 2 * rank + 1]
    assert (loader.rank, loader.world_size) == (rank, world_size)


def test_a_process_group_outranks_the_variables(table, monkeypatch):
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    loader = hr.Loader(table, batch_size=2)
    dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    try:
        assert steps(loader)[0] == [0, 1]
    finally:
        dist.destroy_process_group()


def test_the_global_batch_is_frozen_at_the_first_step_and_not_before(table, monkeypatch):
    loader = hr.Loader(table, batch_size=5)
    assert len(loader) == 21
    monkeypatch.setenv("RANK", "0")
    monkeypatch.setenv("WORLD_SIZE", "2")
    assert len(steps(loader)) == 11
    monkeypatch.setenv("WORLD_SIZE", "4")
    assert (loader.global_batch_size, len(steps(loader))) == (10, 11)


def test_a_variable_that_is_no_number_is_named(table, monkeypatch):
    monkeypatch.setenv("RANK", "first")
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(hr.ArgumentError, match="RANK.*'first'"):
        list(hr.Loader(table, batch_size=2))


def test_a_world_size_without_a_rank_is_an_error(table):
    with pytest.raises(hr.ArgumentError, match="needs a rank"):
        list(hr.Loader(table, batch_size=2, world_size=2))


def test_two_ddp_processes_under_torchrun_train_as_plain_sgd_does(tmp_path, monkeypatch):
    # Steps of 33, 33 and 1 rows: unequal slices, and then an empty one.
    x = np.random.default_rng(0).normal(size=(67, 2))
    y = x @ [2.0, -1.0] + 0.5
    dataset = parquet_dataset(tmp_path, {"a": x[:, 0], "b": x[:, 1], "label": y})
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    command += ["--master-addr=127.0.0.1", "--local-addr=127.0.0.1", f"--master-port={free_port()}"]
    command += [EXAMPLE, tmp_path / "table.parquet", "--global-batch-size=33", "--epochs=3"]
    done = subprocess.run(command, capture_output=True, text=True, check=False, timeout=120)
    assert done.returncode == 0, done.stderr

    inputs, weights, expected = np.c_[x, np.ones(67)], np.zeros(3), []
    loader = hr.Loader(dataset, batch_size=33, shuffle="global")
    for _ in range(3):
        total = 0
        for rows in steps(loader):
            errors = inputs[rows] @ weights - y[rows]
            weights -= 0.05 * 2 * errors @ inputs[rows] / len(rows)
            total += errors @ errors
        expected.append(total / 67)
    losses = [float(loss) for loss in re.findall(r"loss (\S+)", done.stdout)]
    assert losses == pytest.approx(expected, rel=1e-4)

"""`LOCAL_RANK` is both a worker's GPU and its number on the node. The GPUs are only pretended."""

import os

import pytest
import torch

import faults
import headrace as hr
from processes import wait_until


class PretendGpus:
    """As part of the config, it is opened before a worker selects its GPU."""

    def __reduce__(self):
        program = (
            "import torch\n"
            "from headrace.train import _worker\n"
            "torch.cuda.set_device = lambda device: None\n"
            "plain = _worker.Context\n"
            "def on_cpu(native, config, data, device, trial, *rest):\n"
            "    return plain(native, config, data, torch.device('cpu'), trial, *rest)\n"
            "_worker.Context = on_cpu"
        )
        return exec, (program, {})


@pytest.fixture(autouse=True)
def four_gpus(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5,6,7")


ON_GPUS = {"use_gpu": True, "backend": "gloo", "cpus_per_worker": 0.1}


def own_gpu():
    local_rank = int(os.environ["LOCAL_RANK"])
    return local_rank, os.environ["CUDA_VISIBLE_DEVICES"].split(",")[local_rank]


def test_each_trial_numbers_its_own_gpus_from_zero():
    def train(ctx):
        ctx.report(loss=1)
        return ctx.gather(own_gpu())

    space = {"gpus": PretendGpus()}
    search = hr.tune(train, space=space, trials=2, metric="loss", workers=2, **ON_GPUS)
    expected = [[(0, "4"), (1, "5")], [(0, "6"), (1, "7")]]
    assert [sorted(trial.value) for trial in search.trials] == expected


def test_a_run_that_goes_on_without_its_first_gpu_gets_a_local_rank_zero_again(tmp_path, capsys):
    def train(ctx):
        ctx.attach(state={})
        for _ in ctx.epochs(10**9):
            ctx.step(rows=1)
            if own_gpu()[0] == 0 and ctx.steps > 2 and faults.first_time(tmp_path / "lost"):
                faults.die()
            if ctx.world_size == 1 and own_gpu() == (0, "4"):
                return ctx.steps
        return None

    job = hr.start(train, config={"gpus": PretendGpus()}, workers=(1, 2), **ON_GPUS)
    try:
        wait_until(lambda: (it := job.status())["failures"] and len(it["pids"]) == 2)
        # The newest worker, which is on the first GPU, is the one to go.
        job.set_capacity(1)
        result = job.wait(60)
    finally:
        job.stop()
    assert result.value > 3
    assert result.status["failures"] == 1
    told = capsys.readouterr().err
    assert "has no LOCAL_RANK of 0" in told
    assert "has a LOCAL_RANK of 0 again" in told

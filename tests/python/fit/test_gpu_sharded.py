"""Sharded models as they are trained on GPUs. A fault changes no weight."""

import os
import signal
import threading

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module

import headrace as hr
from faults import Once
from gpu_layouts import OVER_NCCL, PAIRS, fit

STEPS = 12


def train(ctx):
    os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
    torch.manual_seed(0)
    blocks = [nn.Sequential(nn.Linear(64, 256), nn.GELU(), nn.Linear(256, 64)) for _ in range(2)]
    model = nn.Sequential(*blocks).to(ctx.device)
    if ctx.config["tensor_parallel"]:
        for block in blocks:
            plan = {"0": ColwiseParallel(), "2": RowwiseParallel()}
            parallelize_module(block, ctx.mesh["tensor"], plan)
    policy = MixedPrecisionPolicy(torch.bfloat16, reduce_dtype=torch.float32)
    for module in [*blocks, model]:
        fully_shard(module, mesh=ctx.mesh["shard"], mp_policy=policy)
    ctx.attach(model=model, optimizer=torch.optim.AdamW(model.parameters()))
    for batch in ctx.batches("train", STEPS):
        ctx.config["at"](ctx, "forward")
        loss = F.mse_loss(model(batch["x"]).float(), batch["x"])
        loss.backward()
        ctx.sync_gradients()
        ctx.log(loss=loss, norm=nn.utils.clip_grad_norm_(model.parameters(), 0.1))
        ctx.step()
    ctx.report()
    return model.state_dict()


def assert_unchanged(fault, options, tensor_parallel=False):
    rows = hr.from_numpy(x=np.random.default_rng(0).standard_normal((80, 64), "float32"))
    calm, disturbed = (
        fit(
            train,
            config={"at": at, "tensor_parallel": tensor_parallel},
            data={"train": hr.Loader(rows, global_batch_size=16, shuffle=True, output="torch")},
            ranks_per_slice=2 if tensor_parallel else 1,
            **options,
        )
        for at in (lambda ctx, place: None, fault)
    )
    assert (calm.status["failures"], disturbed.status["failures"]) == (0, 1)
    torch.testing.assert_close(disturbed.value, calm.value, rtol=0, atol=0)
    assert disturbed.history == calm.history


@pytest.mark.parametrize("options", PAIRS)
@pytest.mark.parametrize("tensor_parallel", [False, True])
def test_mixed_precision_with_clipping_survives_a_kill(tmp_path, options, tensor_parallel):
    assert_unchanged(Once(tmp_path / "fault", "forward", 7, rank=1), options, tensor_parallel)


@pytest.mark.parametrize("options", [OVER_NCCL])
def test_a_kill_within_the_collectives_changes_nothing(tmp_path, options):
    def die_in_a_moment(_ctx):
        threading.Timer(0.01, os.kill, (os.getpid(), signal.SIGKILL)).start()

    assert_unchanged(Once(tmp_path / "fault", "forward", 2, action=die_in_a_moment), options)

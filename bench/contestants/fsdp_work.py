"""How every contestant builds GPT-2 under FSDP2."""

import torch
from torch import nn
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.fsdp import fully_shard

from bench.contestants.gpt2_plan import Plan
from bench.contestants.gpt2_work import new_model, new_optimizer
from bench.contestants.train_plan import threads_per_worker

_DEVIATION = 0.02


def sharded_model_and_optimizer(
    plan: Plan, mesh: DeviceMesh
) -> tuple[nn.Module, torch.optim.Optimizer]:
    """The weights have no values yet. No worker ever holds the whole model, as is usual for one
    that has to be sharded, so the build neither hides a peak of memory nor delays a recovery."""
    torch.set_num_threads(threads_per_worker(plan.workers))
    with torch.device("meta"):
        model = new_model(plan.small)
    for block in model.transformer.h:
        fully_shard(block, mesh=mesh)
    fully_shard(model, mesh=mesh)
    model.to_empty(device="cpu")
    assert model.lm_head.weight is model.transformer.wte.weight, "the head is no longer tied"
    return model, new_optimizer(model)


@torch.no_grad()
def initialize(model: nn.Module, mesh: DeviceMesh) -> None:
    """Fills this worker's shards. Its twins in other replicas draw the same values."""
    torch.manual_seed(mesh.get_local_rank("shard"))
    for name, weight in model.named_parameters():
        shard = weight.to_local()  # type: ignore[attr-defined]
        if weight.ndim > 1:
            shard.normal_(std=_DEVIATION)
        else:
            shard.fill_(0 if name.endswith("bias") else 1)

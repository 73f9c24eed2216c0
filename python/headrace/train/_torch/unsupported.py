"""Refuses attached objects that Headrace cannot restore, before PyTorch fails deep inside."""

import sys
from collections.abc import Mapping
from typing import Any

import torch

from headrace._private_sharding import is_dtensor
from headrace._private_torch import is_flattened_by_fsdp
from headrace.errors import ArgumentError

_SHARDED = {
    "torch.distributed.fsdp": ("FullyShardedDataParallel",),
    "torch.distributed.optim": ("ZeroRedundancyOptimizer",),
}


def refuse_unsupported(objects: Mapping[str, Any]) -> None:
    # These modules are slow to import, and no object can be of a class that is not loaded yet.
    sharded = tuple(
        getattr(sys.modules[module], name)
        for module, names in _SHARDED.items()
        for name in names
        if hasattr(sys.modules.get(module), name)
    )
    for name, value in objects.items():
        if isinstance(value, torch.nn.parallel.DistributedDataParallel):
            raise ArgumentError(
                f"'{name}' is wrapped in DistributedDataParallel. Attach the plain model, whose "
                "gradients ctx.step() averages; or keep DDP, and use report(checkpoint=folder)"
            )
        if sharded and any(
            isinstance(it, sharded) or is_flattened_by_fsdp(it) for it in _parts_of(value)
        ):
            raise ArgumentError(
                f"'{name}' is sharded by the first FSDP or by ZeRO, which attach cannot cut anew. "
                "Use fully_shard(model, mesh=ctx.mesh); or leave attach out, and save the shards "
                "with report(checkpoint=folder)"
            )


def refuse_stale_optimizers(objects: Mapping[str, Any]) -> None:
    """Sharding replaces a model's parameters, so an earlier optimiser would train nothing."""
    modules = [it for it in objects.values() if isinstance(it, torch.nn.Module)]
    weights = {id(it): it for module in modules for it in module.parameters()}
    optimized = {
        name: _parts_of(it)[1:]
        for name, it in objects.items()
        if isinstance(it, torch.optim.Optimizer)
    }
    trained = {id(it) for parameters in optimized.values() for it in parameters}
    idle = {
        it.shape
        for key, it in weights.items()
        if key not in trained and it.requires_grad and is_dtensor(it)
    }
    for name, parameters in optimized.items():
        if any(id(it) not in weights and it.shape in idle for it in parameters):
            raise ArgumentError(
                f"'{name}' has parameters that the sharded model has replaced. Make the optimiser "
                "after fully_shard, parallelize_module and to_empty"
            )


def _parts_of(value: Any) -> list[Any]:
    if isinstance(value, torch.nn.Module):
        return [*value.modules(), *value.parameters(), *value.buffers()]
    if isinstance(value, torch.optim.Optimizer):
        return [value, *(it for group in value.param_groups for it in group["params"])]
    return [value]

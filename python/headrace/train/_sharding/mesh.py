"""The device mesh of one group of workers."""

import math
from typing import TYPE_CHECKING

from headrace import _native

if TYPE_CHECKING:
    from torch.distributed.device_mesh import DeviceMesh


def make_mesh(context: _native.Context, device_type: str) -> "DeviceMesh":
    """Its dimensions depend on the run's options alone, so they are the same in every group."""
    from torch.distributed.device_mesh import init_device_mesh

    replica = context.shard_size or context.world_size
    sizes = {"shard": replica // context.ranks_per_slice}
    if context.ranks_per_slice > 1:
        sizes["tensor"] = context.ranks_per_slice
    if context.shard_size:
        sizes = {"replicate": context.world_size // math.prod(sizes.values()), **sizes}
    return init_device_mesh(device_type, tuple(sizes.values()), mesh_dim_names=tuple(sizes))

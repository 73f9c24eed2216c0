"""Takes FSDP's collectives through shared memory, where all workers are on one machine's CPUs.

A collective of only some of the ranks, or one that shared memory cannot add up, stays with Gloo.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
import torch.distributed as dist

from headrace import _native
from headrace._private_sharding import ParameterGroup, wrap_collectives


def through_shared_memory(group: ParameterGroup, context: _native.Context) -> Callable[[], object]:
    """Returns a function that ends this."""
    return wrap_collectives(
        group, functools.partial(_AllGather, context), functools.partial(_ReduceScatter, context)
    )


class _Collective:
    """It has the interface of FSDP's `Comm`, and wraps the one that FSDP had."""

    def __init__(self, context: _native.Context, over_gloo: Any) -> None:
        self._context = context
        self._over_gloo = over_gloo

    def allocate(self, size: Sequence[int], *, dtype: torch.dtype, device: Any) -> torch.Tensor:
        # NumPy asks for huge pages, whose first touch is much cheaper.
        memory = np.empty(max(math.prod(size), 1) * dtype.itemsize, np.uint8)
        return torch.from_numpy(memory).view(dtype)[: math.prod(size)].view(*size).to(device)

    def _has_all_ranks(self, group: Any) -> bool:
        return bool(group.size() == self._context.world_size)


class _AllGather(_Collective):
    def __call__(
        self, output_tensor: torch.Tensor, input_tensor: torch.Tensor, group: Any, **options: Any
    ) -> Any:
        if not self._has_all_ranks(group):
            return self._over_gloo(output_tensor, input_tensor, group, **options)
        output_tensor.view(group.size(), -1)[self._context.rank].copy_(input_tensor)
        self._context.all_gather_in_place(output_tensor.view(torch.uint8).numpy())
        return None


class _ReduceScatter(_Collective):
    def __call__(
        self, output_tensor: torch.Tensor, input_tensor: torch.Tensor, group: Any, op: Any
    ) -> Any:
        can_add = input_tensor.dtype in (torch.float32, torch.float64)
        can_add = can_add and op in (dist.ReduceOp.SUM, dist.ReduceOp.AVG)
        if not (can_add and self._has_all_ranks(group)):
            return self._over_gloo(output_tensor, input_tensor, group, op)
        self._context.reduce_scatter(input_tensor.numpy(), output_tensor.numpy())
        if op == dist.ReduceOp.AVG:
            output_tensor.div_(group.size())
        return None

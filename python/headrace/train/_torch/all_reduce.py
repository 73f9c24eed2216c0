"""Asynchronous, in-place all-reduces of flat tensors, over shared memory or torch.distributed."""

import math
from typing import Any, Protocol

import torch
import torch.distributed as dist

from headrace import _native
from headrace._private_torch import count_collectives
from headrace.errors import ArgumentError
from headrace.train._torch import process_group


class AllReducer(Protocol):
    group: Any
    max_overlapped_bytes: float
    """Gradients of up to this size in all are worth sending during the backward pass."""

    def dtype_for(self, parameter: torch.Tensor) -> torch.dtype:
        """Returns the dtype in which the parameter's gradient is all-reduced."""

    def start(self, flat: torch.Tensor) -> None: ...

    def wait(self) -> None:
        """Waits for all started all-reduces. Raises `Regroup` if the group of workers changes."""

    def other_collectives(self) -> int:
        """Counts the collectives so far that all ranks must issue in one order with these."""


def all_reducer_for(context: _native.Context) -> AllReducer | None:
    if context.world_size == 1:
        return None
    if context.backend == _native.Backend.shared_memory:
        return _SharedMemoryAllReducer(context)
    return _ProcessGroupAllReducer(context)


class _SharedMemoryAllReducer:
    group = None
    # Beyond the CPUs' caches, the two digests of an early start cost more than it gains.
    max_overlapped_bytes: float = 64 * 2**20

    def __init__(self, context: _native.Context) -> None:
        self._context = context

    def dtype_for(self, parameter: torch.Tensor) -> torch.dtype:
        if parameter.device.type != "cpu":
            raise ArgumentError(f"the model is on {parameter.device}; pass use_gpu=True")
        return torch.promote_types(parameter.dtype, torch.float32)

    def start(self, flat: torch.Tensor) -> None:
        self._context.start_all_reduce(_as_real(flat).numpy())

    def wait(self) -> None:
        self._context.finish_all_reduces()

    def other_collectives(self) -> int:
        return 0


class _ProcessGroupAllReducer:
    """Uses its own process group, so that its calls never pair with the user's collectives."""

    max_overlapped_bytes = math.inf

    def __init__(self, context: _native.Context) -> None:
        self._context = context
        self.group = process_group.new_group(context)
        self._started: list[Any] = []

    def dtype_for(self, parameter: torch.Tensor) -> torch.dtype:
        # A weighted sum can overflow float16.
        return torch.float32 if parameter.dtype == torch.float16 else parameter.dtype

    def start(self, flat: torch.Tensor) -> None:
        self._started.append(dist.all_reduce(_as_real(flat), group=self.group, async_op=True))

    def wait(self) -> None:
        started, self._started = self._started, []
        process_group.wait_for_works(self._context, started)

    def other_collectives(self) -> int:
        return count_collectives(besides=self.group)


def _as_real(flat: torch.Tensor) -> torch.Tensor:
    return torch.view_as_real(flat).view(-1) if flat.is_complex() else flat

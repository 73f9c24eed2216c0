"""The ways in which flat tensors are summed over all ranks, in place and in the background."""

from typing import Any, Protocol

import torch
import torch.distributed as dist

from headrace import _native
from headrace.errors import ArgumentError
from headrace.train._torch import process_group


class Sums(Protocol):
    def dtype_for(self, parameter: torch.Tensor) -> torch.dtype:
        """The type in which that parameter's gradient travels."""

    def start(self, flat: torch.Tensor) -> None: ...

    def finish(self) -> None:
        """Waits for all that were started, or for the group to change."""


def sums_for(context: _native.Context) -> Sums | None:
    if context.world_size == 1:
        return None
    if context.backend == _native.Backend.shared_memory:
        return _SharedMemorySums(context)
    return _ProcessGroupSums(context)


class _SharedMemorySums:
    def __init__(self, context: _native.Context) -> None:
        self._context = context

    def dtype_for(self, parameter: torch.Tensor) -> torch.dtype:
        if parameter.device.type != "cpu":
            raise ArgumentError(f"the model is on {parameter.device}; pass use_gpu=True")
        return torch.promote_types(parameter.dtype, torch.float32)

    def start(self, flat: torch.Tensor) -> None:
        self._context.start_sum(_as_real(flat).numpy())

    def finish(self) -> None:
        self._context.finish_sums()


class _ProcessGroupSums:
    """Has a group of its own, so that its sums cannot cross the user's collectives."""

    def __init__(self, context: _native.Context) -> None:
        self._context = context
        self._group = dist.new_group()
        self._started: list[Any] = []

    def dtype_for(self, parameter: torch.Tensor) -> torch.dtype:
        # A weighted sum can pass float16's range.
        return torch.float32 if parameter.dtype == torch.float16 else parameter.dtype

    def start(self, flat: torch.Tensor) -> None:
        self._started.append(dist.all_reduce(_as_real(flat), group=self._group, async_op=True))

    def finish(self) -> None:
        started, self._started = self._started, []
        for work in started:
            process_group.finish(self._context, work)


def _as_real(flat: torch.Tensor) -> torch.Tensor:
    return torch.view_as_real(flat).view(-1) if flat.is_complex() else flat

"""`Context.sum`, which adds up tensors on a device without waiting for it."""

import functools
import operator
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
import torch.distributed as dist

from headrace import _native

_POLL_SECONDS = 0.001


class _OnDevice(NamedTuple):
    shape: tuple[int, ...]
    dtype: torch.dtype
    buckets_sent: int  # It gives the sum's place among the collectives of its group.


class _Reduced(Protocol):
    def place_in_group(self) -> tuple[Any, int]: ...


class Sums:
    def __init__(self, context: _native.Context, device: torch.device) -> None:
        self._context = context
        self._device = device
        self.gradients: _Reduced | None = None
        """The sums go through the group of these gradients' all-reduces."""
        self._watcher: ThreadPoolExecutor | None = None
        self.succeeded: Future[bool] | None = None
        """Whether the all-reduces so far have ended before the group broke. An aborted one leaves
        any values, which may have gone into the attached state by then."""

    def add(self, value: Any, gather: Callable[[Any], list[Any]]) -> Any:
        """The values go through the host unless every rank has a like tensor on its device."""
        if isinstance(value, list | tuple):
            self._context.warn(
                "ctx.sum was given a list or a tuple, so it joins the ranks' items and adds none "
                "up. Pass a tensor or an array; to collect items, use ctx.gather"
            )
        if isinstance(value, np.ndarray | np.bool_) and value.dtype == bool:
            value = value.astype(np.int64)
        is_tensor = isinstance(value, torch.Tensor)
        on_device = is_tensor and not value.is_cpu and value.device == self._device
        on_device = on_device and value.layout == torch.strided
        on_device = on_device and self._context.ranks_per_slice == 1
        group, sent = self.gradients.place_in_group() if self.gradients else (None, 0)
        own = _OnDevice(tuple(value.shape), value.dtype, sent) if on_device else _on_host(value)
        parts = gather(own)
        if marks := [part for part in parts if isinstance(part, _OnDevice)]:
            if marks.count(marks[0]) == self._context.world_size:
                return self._all_reduce(value.detach(), group)
            parts = gather(_on_host(value))
        parts = self._once_for_each_slice(parts)
        if not is_tensor:
            return functools.reduce(operator.add, parts)
        # Adding to zero turns booleans into counts.
        return functools.reduce(operator.add, parts, torch.tensor(0)).to(value.device)

    def _all_reduce(self, value: torch.Tensor, group: Any) -> torch.Tensor:
        total = (value + 0).contiguous()
        if self._context.world_size == 1:
            return total
        dist.all_reduce(total, group=group)
        if total.is_cuda:
            self.watch_device()
        return total

    def watch_device(self) -> None:
        """Makes `succeeded` cover all that the device has been given so far."""
        self._watcher = self._watcher or ThreadPoolExecutor(
            1, "hr-sums", torch.cuda.set_device, (self._device,)
        )
        arrival = torch.cuda.current_stream(self._device).record_event()
        self.succeeded = self._watcher.submit(_ends_in_time, self._context, arrival.query)

    def _once_for_each_slice(self, parts: list[Any]) -> list[Any]:
        width = self._context.ranks_per_slice
        pairs = ((it, parts[rank - rank % width]) for rank, it in enumerate(parts) if rank % width)
        if not all(_are_close(*pair) for pair in pairs):
            self._context.warn(
                "ctx.sum counts only the first rank of each slice, as they all have the same rows, "
                "but the others have passed other values. To add up those of all ranks, use "
                "sum(ctx.gather(value))"
            )
        return parts[::width]


def _are_close(left: Any, right: Any) -> bool:
    try:
        left, right = (torch.as_tensor(it, dtype=torch.complex128) for it in (left, right))
        return torch.allclose(left, right, rtol=1e-3, equal_nan=True)
    except (TypeError, ValueError, RuntimeError):
        return bool(left == right)


def _ends_in_time(context: _native.Context, done: Callable[[], bool]) -> bool:
    # Collectives are aborted only once the group is broken, so that is asked last.
    while not done() and not context.broken():
        time.sleep(_POLL_SECONDS)
    return not context.broken()


def _on_host(value: Any) -> Any:
    return value.detach().to("cpu", copy=True) if isinstance(value, torch.Tensor) else value

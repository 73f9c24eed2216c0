"""The adapter for PyTorch, which is imported only when it is asked for."""

import sys
import warnings
from collections.abc import Callable
from typing import Any

from headrace.errors import ArgumentError


def process_group_placement() -> tuple[int, int] | None:
    """The rank and world size of torch.distributed's default group, if there is one."""
    distributed = sys.modules.get("torch.distributed")
    if distributed is None or not (distributed.is_available() and distributed.is_initialized()):
        return None
    return distributed.get_rank(), distributed.get_world_size()


def tensor_maker(device: Any, pin_memory: bool) -> Callable[[Any], Any]:
    """A function from a NumPy array to a tensor. On the CPU, unpinned, they share their memory."""
    try:
        import torch
    except ImportError as error:
        raise ArgumentError("output='torch' needs PyTorch: pip install torch") from error
    try:
        target = torch.device("cpu" if device is None else device)
    except (RuntimeError, TypeError) as error:
        raise ArgumentError(f"device={device!r} is no device: {error}") from None
    if target.type == "cuda" and not torch.cuda.is_available():
        raise ArgumentError(f"device={device!r} needs a GPU, but PyTorch finds none")
    if pin_memory and not torch.cuda.is_available():
        warnings.warn("pin_memory does nothing, as PyTorch finds no GPU", stacklevel=3)
        pin_memory = False
    if target.type == "cpu" and not pin_memory:
        return torch.from_numpy

    def move(array: Any) -> torch.Tensor:
        tensor = torch.from_numpy(array)
        return (tensor.pin_memory() if pin_memory else tensor).to(target, non_blocking=pin_memory)

    return move

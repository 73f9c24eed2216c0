"""Lets a loader make its batches in memory from PyTorch's allocator of pinned memory.

That allocator keeps a block until the asynchronous copies from it have finished, on any stream, and
never frees one, which would wait for the device. It sees a copy only if the tensor has the block's
own storage, so batches are views of their blocks, and not of the loader's arrays.
"""

import weakref
from typing import Any

import torch


class PinnedMemory:
    def __init__(self) -> None:
        # The native loader and its arrays keep the blocks alive.
        self._blocks: weakref.WeakValueDictionary[int, torch.Tensor] = weakref.WeakValueDictionary()

    def allocate(self, size: int) -> tuple[torch.Tensor, int]:
        """Returns a block of `size` bytes and its address."""
        block = torch.empty(size, dtype=torch.uint8, device="cpu", pin_memory=True)
        self._blocks[block.data_ptr()] = block
        return block, block.data_ptr()

    def to_tensor(self, array: Any) -> torch.Tensor:
        """Returns a pinned tensor. It is a copy only if `array` was not made in a block."""
        tensor = torch.from_numpy(array)
        block = self._blocks.get(tensor.data_ptr())
        if block is None:
            return tensor.pin_memory()
        return tensor.set_(block.untyped_storage(), 0, tensor.shape, tensor.stride())

"""Gives every rank the buffers of rank 0, as DistributedDataParallel does at each step."""

import pickle
from collections.abc import Sequence
from typing import Any

import torch

from headrace._private_torch import Slot, copy_all, flatten, unflatten, version_of
from headrace.train._torch.module_part import ModulePart, put_buffer, tensor_at
from headrace.train._torch.tensor_snapshot import LARGE, Digests


class SharedBuffers:
    def __init__(self, modules: Sequence[ModulePart], device: torch.device) -> None:
        self._modules = modules
        self._device = device
        self._slots: dict[tuple[int, str], Slot] = {}
        self._versions: list[tuple[int, int]] = []
        self._large: dict[tuple[int, str], int] = {}

    def reset(self) -> None:
        """Records that all ranks have the same buffers."""
        self._slots = {
            (number, key): slot
            for number, module in enumerate(self._modules)
            for key, slot in module.buffers.items()
        }
        buffers = self._buffers()
        self._versions = _versions(buffers)
        self._large = _large_digests(buffers)

    def changed(self) -> bool:
        return bool(self._slots) and _versions(self._buffers()) != self._versions

    def save(self) -> bytes | None:
        """A large buffer is sent only if it has changed, as many are constant masks."""
        if not self._slots:
            return None
        buffers = self._buffers()
        self._versions = _versions(buffers)
        before, self._large = self._large, _large_digests(buffers)
        groups: dict[tuple[torch.dtype, torch.device], dict[Any, torch.Tensor]] = {}
        for key, buffer in buffers.items():
            if buffer.numel() and (key not in self._large or self._large[key] != before.get(key)):
                groups.setdefault((buffer.dtype, buffer.device), {})[key] = buffer.detach()
        return pickle.dumps(
            [
                (
                    {key: tuple(buffer.shape) for key, buffer in group.items()},
                    dtype,
                    flatten([*group.values()]).cpu().contiguous().view(torch.uint8).numpy(),
                )
                for (dtype, _), group in groups.items()
            ]
        )

    def load(self, saved: bytes) -> None:
        buffers = self._buffers()
        for shapes, dtype, data in pickle.loads(saved):
            for key in shapes:
                own = buffers.get(key)
                if own is None or own.shape != shapes[key] or own.dtype != dtype:
                    room = torch.empty(shapes[key], dtype=dtype, device=self._device)
                    put_buffer(self._slots[key], room)
                    buffers = self._buffers()
            # Writing through `data` keeps a graph usable that the step has yet to differentiate.
            targets = [buffers[key].data for key in shapes]
            flat = torch.from_numpy(data).view(dtype).to(targets[0].device)
            copy_all(targets, unflatten(flat, targets))
        self._versions = _versions(buffers)

    def _buffers(self) -> dict[tuple[int, str], torch.Tensor]:
        return {
            key: buffer
            for key, slot in self._slots.items()
            if type(buffer := tensor_at(slot)) is torch.Tensor
            and buffer.layout == torch.strided
            and not (buffer.is_meta or buffer.is_quantized or buffer.is_conj())
        }


def _versions(buffers: dict[Any, torch.Tensor]) -> list[tuple[int, int]]:
    return [(id(buffer), version_of(buffer)) for buffer in buffers.values()]


def _large_digests(buffers: dict[Any, torch.Tensor]) -> dict[Any, int]:
    large = {key: buffer for key, buffer in buffers.items() if buffer.numel() > LARGE}
    return dict(zip(large, Digests([*large.values()]).read(), strict=True)) if large else {}

"""Gives every rank the buffers of rank 0, as DistributedDataParallel does at each step."""

import pickle
from collections.abc import Sequence
from typing import Any

import torch

from headrace._private_torch import Slot, copy_all, flatten, unflatten, version_of
from headrace.train._torch.digests import Digests
from headrace.train._torch.module_part import ModulePart, put_buffer, tensor_at
from headrace.train._torch.readback import Readback
from headrace.train._torch.tensor_snapshot import LARGE

_PIECE_BYTES = 8 * 2**20  # A message is copied several times, so a larger buffer goes in pieces.

_Group = tuple[dict[Any, tuple[int, ...]], torch.dtype, slice | None, Readback]
"""The shapes of some buffers, their dtype, the rows that are sent if not all, and their values."""


class SharedBuffers:
    def __init__(self, modules: Sequence[ModulePart], device: torch.device) -> None:
        self._modules = modules
        self._device = device
        self._slots: dict[tuple[int, str], Slot] = {}
        self._versions: list[tuple[int, int]] = []
        self._large: dict[tuple[int, str], int] = {}
        self._changing: set[tuple[int, str]] = set()
        """The large buffers that had changed at the last `save`."""
        self._fetched: tuple[Digests, list[_Group]] | None = None
        self._pieces: list[tuple[tuple[int, str], torch.Tensor, slice]] = []

    def reset(self) -> None:
        """Records that all ranks have the same buffers."""
        self._slots = {
            (number, key): slot
            for number, module in enumerate(self._modules)
            for key, slot in module.buffers.items()
        }
        buffers = self._buffers()
        self._versions = _versions(buffers)
        large = _large(buffers)
        self._large = dict(zip(large, Digests([*large.values()]).read(), strict=True))

    def changed(self) -> bool:
        return bool(self._slots) and _versions(self._buffers()) != self._versions

    def fetch(self) -> None:
        """Asks the device for what the next `save` is likely to need, without waiting for it."""
        buffers = self._buffers()
        large = _large(buffers)
        likely = {k: it for k, it in buffers.items() if k not in large or k in self._changing}
        self._fetched = Digests([*large.values()]), _grouped(likely)

    def save(self) -> bytes | None:
        """A large buffer is sent only if it has changed, as many are constant masks."""
        if not self._slots:
            return None
        if self._pieces:
            key, buffer, rows = self._pieces.pop()
            values = Readback(buffer[rows].contiguous())
            return _packed([({key: tuple(buffer.shape)}, buffer.dtype, rows, values)])
        if self._fetched is None:
            self.fetch()
        assert self._fetched is not None
        (digests, groups), self._fetched = self._fetched, None
        buffers = self._buffers()
        self._versions = _versions(buffers)
        before, self._large = self._large, dict(zip(_large(buffers), digests.read(), strict=True))
        changed = {key: buffers[key] for key, it in self._large.items() if it != before.get(key)}
        whole = {key: it for key, it in changed.items() if it.nbytes <= _PIECE_BYTES}
        groups += _grouped({key: it for key, it in whole.items() if key not in self._changing})
        self._changing = set(whole)
        for key in changed.keys() - whole.keys():
            buffer = changed[key].detach()
            count = max(len(buffer) * _PIECE_BYTES // buffer.nbytes, 1)
            self._pieces += [
                (key, buffer, slice(n, n + count)) for n in range(0, len(buffer), count)
            ]
        return _packed(groups)

    def has_more(self) -> bool:
        return bool(self._pieces)

    def load(self, saved: bytes) -> None:
        buffers = self._buffers()
        for shapes, dtype, rows, data in pickle.loads(saved):
            for key in shapes:
                own = buffers.get(key)
                if own is None or own.shape != shapes[key] or own.dtype != dtype:
                    room = torch.empty(shapes[key], dtype=dtype, device=self._device)
                    put_buffer(self._slots[key], room)
                    buffers = self._buffers()
            # Writing through `data` keeps a graph usable that the step has yet to differentiate.
            targets = [buffers[key].data[rows] if rows else buffers[key].data for key in shapes]
            flat = torch.from_numpy(data).view(dtype).to(targets[0].device, non_blocking=True)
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


def _packed(groups: list[_Group]) -> bytes:
    return pickle.dumps([(*group[:3], group[3].bytes()) for group in groups])


def _versions(buffers: dict[Any, torch.Tensor]) -> list[tuple[int, int]]:
    return [(id(buffer), version_of(buffer)) for buffer in buffers.values()]


def _large(buffers: dict[Any, torch.Tensor]) -> dict[Any, torch.Tensor]:
    return {key: buffer for key, buffer in buffers.items() if buffer.numel() > LARGE}


def _grouped(buffers: dict[Any, torch.Tensor]) -> list[_Group]:
    groups: dict[tuple[torch.dtype, torch.device], dict[Any, torch.Tensor]] = {}
    for key, buffer in buffers.items():
        if buffer.numel():
            groups.setdefault((buffer.dtype, buffer.device), {})[key] = buffer.detach()
    return [
        (
            {key: tuple(buffer.shape) for key, buffer in group.items()},
            dtype,
            None,
            Readback(flatten([*group.values()]).contiguous()),
        )
        for (dtype, _), group in groups.items()
    ]

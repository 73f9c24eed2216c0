"""Holds the values that tensors had at a snapshot, at the least cost.

A tensor that only updates change is not copied. Its digest shows later whether that assumption has
held, however it was written to. A tensor that breaks it twice in a row is copied from then on.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import torch

from headrace import _native
from headrace._private_torch import copy_all, norms, version_of

LARGE = 65536
"""Buffers and other loose tensors up to this many elements are copied from the start."""


class Digests:
    """A number for each tensor, which changes with its values. Those of a device stay there until
    they are read, so that taking them does not wait for it."""

    def __init__(self, tensors: Sequence[torch.Tensor]) -> None:
        self._values = [0] * len(tensors)
        self._on_device: list[tuple[list[int], torch.Tensor]] = []
        on_host: dict[int, torch.Tensor] = {}
        by_device: dict[tuple[torch.device, torch.dtype], list[int]] = {}
        for index, tensor in enumerate(tensors):
            if type(tensor) is not torch.Tensor or tensor.is_meta:
                self._values[index] = version_of(tensor)
            elif tensor.is_cpu:
                on_host[index] = _dense(tensor)
            else:
                by_device.setdefault((tensor.device, tensor.dtype), []).append(index)
        addresses = [tensor.data_ptr() for tensor in on_host.values()]
        sizes = [tensor.nbytes for tensor in on_host.values()]
        for index, digest in zip(on_host, _native.memory_digests(addresses, sizes), strict=True):
            self._values[index] = digest
        for indices in by_device.values():
            self._on_device.append((indices, device_digests([tensors[i] for i in indices])))

    def read(self) -> list[int]:
        while self._on_device:
            indices, digests = self._on_device.pop()
            for index, digest in zip(indices, digests.tolist(), strict=True):
                self._values[index] = digest
        return self._values


def device_digests(tensors: list[torch.Tensor]) -> torch.Tensor:
    """The bits of the norms of tensors of one dtype, which one kernel computes. They miss a change
    that only reorders values or flips signs."""
    dense = [_dense(tensor) if tensor.layout != torch.strided else tensor for tensor in tensors]
    if not dense[0].is_floating_point():
        dense = [tensor.abs() if tensor.is_complex() else tensor.double() for tensor in dense]
    return torch.stack(norms(dense, dtype=torch.float64)).view(torch.int64)


def _dense(tensor: torch.Tensor) -> torch.Tensor:
    """Returns the values in contiguous memory. A format like channels last needs no copy."""
    if tensor.layout != torch.strided:
        sparse: torch.Tensor = tensor.to_sparse_coo()
        return sparse.coalesce().values().contiguous()
    if tensor.is_contiguous() or 0 in tensor.stride():
        return tensor.contiguous()
    return tensor.permute(sorted(range(tensor.dim()), key=tensor.stride, reverse=True)).contiguous()


@dataclass
class _Entry:
    source: torch.Tensor  # Holding it keeps its id in use.
    address: int
    alias: torch.Tensor  # It keeps the values if `source.data` is assigned.
    kept: torch.Tensor
    key: Hashable
    changed_at: int = -2


class TensorSnapshot:
    def __init__(self) -> None:
        self._number = 0
        self._by_id: dict[int, _Entry] = {}
        self._entries: dict[Hashable, _Entry] = {}
        self._earlier_by_id: dict[int, _Entry] = {}
        self._earlier: dict[Hashable, _Entry] = {}
        self._digests = Digests([])
        self._to_copy: set[Hashable] = set()

    def begin(self) -> None:
        """Starts a snapshot, which overwrites the last one."""
        self._number += 1
        self._earlier_by_id, self._by_id = self._by_id, {}
        self._earlier, self._entries = self._entries, {}

    def keep(self, tensor: torch.Tensor, copy: bool = False) -> torch.Tensor:
        """Returns a tensor that holds these values after `end`, for as long as `intact` holds.
        Tensors that are the same memory get the same one."""
        address = _address_of(tensor)
        entry = self._earlier_by_id.get(id(tensor))
        if (
            entry is None
            or entry.address != address
            or not address
            or entry.alias.shape != tensor.shape
        ):
            entry = self._find(tensor, address, copy)
        if entry.key in self._to_copy and entry.kept is entry.alias:
            entry.kept = _room_for(tensor)
        self._by_id[id(entry.source)] = entry = self._entries.setdefault(entry.key, entry)
        return entry.kept

    def keep_small(self, tensor: torch.Tensor) -> torch.Tensor:
        """For a tensor that is likely to change outside an update."""
        return self.keep(tensor, tensor.numel() <= LARGE)

    def end(self) -> None:
        entries = self._entries.values()
        if copied := [entry for entry in entries if entry.kept is not entry.alias]:
            copy_all([entry.kept for entry in copied], [entry.alias for entry in copied])
        self._digests = Digests([entry.kept for entry in entries])
        self._earlier_by_id, self._earlier = {}, {}
        self._to_copy.clear()

    def digest(self) -> int:
        return hash(tuple(self._digests.read()))

    def intact(self) -> bool:
        entries = zip(self._entries.values(), self._digests.read(), strict=True)
        watched = [(entry, digest) for entry, digest in entries if entry.kept is entry.alias]
        now = Digests([entry.alias for entry, _ in watched]).read()
        changed = [entry for (entry, then), it in zip(watched, now, strict=True) if it != then]
        for entry in changed:
            if entry.changed_at == self._number - 1:
                self._to_copy.add(entry.key)
            entry.changed_at = self._number
        return not changed

    def _find(self, tensor: torch.Tensor, address: int, copy: bool) -> _Entry:
        key: Hashable = id(tensor)
        if address:
            key = address, tensor.shape, tensor.stride(), tensor.dtype, tensor.device
        if entry := self._entries.get(key) or (address and self._earlier.get(key)):
            return entry
        alias = tensor.detach()
        if not address and (copy or tensor.layout != torch.strided):
            alias = alias.clone()
        kept = _room_for(tensor) if copy and address else alias
        return _Entry(tensor, address, alias, kept, key)


def _address_of(tensor: torch.Tensor) -> int:
    """Returns zero for a tensor without memory of its own, such as a sparse or an empty one."""
    try:
        return tensor.data_ptr()
    except RuntimeError:
        return 0


def _room_for(tensor: torch.Tensor) -> torch.Tensor:
    # A second copy of the weights may not fit on the device.
    device = "cpu" if isinstance(tensor, torch.nn.Parameter) else None
    layout = torch.contiguous_format if 0 in tensor.stride() else torch.preserve_format
    return torch.empty_like(tensor.detach(), device=device, memory_format=layout)

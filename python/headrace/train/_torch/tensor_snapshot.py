"""Holds the values that tensors had at a snapshot, at the least cost.

A tensor that only updates change is not copied. Its digest shows later whether that assumption has
held, however it was written to. A tensor that breaks it twice in a row is copied from then on.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

import torch

from headrace._private_sharding import is_dtensor, local_of
from headrace._private_torch import copy_all
from headrace.train._sharding.layouts import Layout
from headrace.train._torch.digests import Digests, Regions, dense

LARGE = 65536
"""Buffers and other loose tensors up to this many elements are copied from the start."""


@dataclass(slots=True)
class _Entry:
    source: torch.Tensor  # Holding it keeps its id in use.
    address: int
    shape: torch.Size
    alias: torch.Tensor  # It keeps the values if `source.data` is assigned.
    kept: torch.Tensor
    key: Hashable
    sharded: bool
    changed_at: int = -2


class TensorSnapshot:
    def __init__(self) -> None:
        self._number = 0
        self._by_id: dict[int, _Entry] = {}
        self._entries: dict[Hashable, _Entry] = {}
        self._earlier_by_id: dict[int, _Entry] = {}
        self._earlier: dict[Hashable, _Entry] = {}
        self._regions = Regions([])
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
        address = address_of(tensor)
        entry = self._earlier_by_id.get(id(tensor))
        if entry is None or entry.address != address or not address or entry.shape != tensor.shape:
            entry = self._find(tensor, address, copy)
        if self._to_copy and entry.key in self._to_copy and entry.kept is entry.alias:
            entry.kept = _room_for(tensor)
        self._by_id[id(entry.source)] = entry = self._entries.setdefault(entry.key, entry)
        return entry.kept

    def keep_small(self, tensor: torch.Tensor) -> torch.Tensor:
        """For a tensor that is likely to change outside an update."""
        return self.keep(tensor, tensor.numel() <= LARGE)

    def end(self) -> None:
        entries = self._entries.values()
        if copied := [entry for entry in entries if entry.kept is not entry.alias]:
            copy_all([local_of(it.kept) for it in copied], [local_of(it.alias) for it in copied])
        kept = [entry.kept for entry in entries]
        if not self._regions.serve(kept):
            self._regions = Regions(kept)
        self._digests = Digests(self._regions)
        self._earlier_by_id, self._earlier = {}, {}
        self._to_copy.clear()

    def digest(self) -> int:
        """It leaves out the shards, which differ among the ranks."""
        entries = zip(self._entries.values(), self._digests.read(), strict=True)
        return hash(tuple(digest for entry, digest in entries if not entry.sharded))

    def all_digests(self) -> list[int]:
        return self._digests.read()

    def sharded(self) -> list[torch.Tensor]:
        """The DTensors that were kept."""
        return [entry.source for entry in self._entries.values() if entry.sharded]

    def digests_by_id(self) -> dict[int, int]:
        """The digest that each kept tensor had at the snapshot, whatever it holds now."""
        entries = zip(self._entries.values(), self._digests.read(), strict=True)
        return {id(entry.kept): digest for entry, digest in entries}

    def known_digests(self) -> Callable[[Any], int | None]:
        """Returns a function that gives the digest of a kept tensor, or of a storage that one
        fills."""
        known = {
            (kept.data_ptr(), kept.nbytes): (kept, digest)
            for entry, digest in zip(self._entries.values(), self._digests.read(), strict=True)
            if entry.address and type(kept := local_of(entry.kept)) is torch.Tensor
        }

        def digest_of(memory: Any) -> int | None:
            size = memory.nbytes if isinstance(memory, torch.Tensor) else memory.nbytes()
            kept, digest = known.get((memory.data_ptr(), size), (None, None))
            in_place = kept is not None and dense(kept).data_ptr() == kept.data_ptr()
            return digest if in_place else None

        return digest_of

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
        return _Entry(tensor, address, tensor.shape, alias, kept, key, is_dtensor(tensor))


def address_of(tensor: torch.Tensor) -> int:
    """Returns zero for a tensor without memory of its own, such as a sparse or an empty one."""
    try:
        return tensor.data_ptr() or local_of(tensor).data_ptr()
    except RuntimeError:
        return 0


def _room_for(tensor: torch.Tensor) -> torch.Tensor:
    if is_dtensor(tensor):
        room = torch.empty_like(local_of(tensor), device="cpu")
        return Layout.of(tensor).wrap(room, tensor.shape)
    # A second copy of the weights may not fit on the device.
    device = "cpu" if isinstance(tensor, torch.nn.Parameter) else None
    layout = torch.contiguous_format if 0 in tensor.stride() else torch.preserve_format
    return torch.empty_like(tensor.detach(), device=device, memory_format=layout)

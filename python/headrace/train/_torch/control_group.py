"""Collectives of bytes for ranks on several machines, over Gloo groups of their own."""

import collections
import struct
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist

from headrace import _native
from headrace._private_torch import all_gather_into
from headrace.train._torch.process_group import (
    DriverStore,
    set_network_defaults,
    wait_for_work,
    wait_for_works,
)
from headrace.train._torch.readback import Bytes

_BROADCASTS_AT_ONCE = 8
_LENGTH = struct.Struct("q")
_SLOT_BYTES = 1024
_PAYLOAD_BYTES = _SLOT_BYTES - _LENGTH.size


class ControlGroup:
    def __init__(self, peers: _native.GroupStore) -> None:
        set_network_defaults()
        self._peers = peers
        self._store = DriverStore(peers)
        self._groups: dict[tuple[int, ...], Any] = {}
        self._group = self._group_of(tuple(range(peers.world_size)))

    def _group_of(self, ranks: tuple[int, ...]) -> Any:
        if ranks not in self._groups:
            name = f"headrace/control/{sum(1 << rank for rank in ranks):x}"
            store = dist.PrefixStore(name, self._store)  # type: ignore[attr-defined, unused-ignore]
            # The coordinator decides when a wait has been too long.
            self._groups[ranks] = dist.ProcessGroupGloo(
                store, ranks.index(self._peers.rank), len(ranks), timedelta(days=7)
            )
        return self._groups[ranks]

    def broadcast(self, receivers: list[int], buffers: list[Bytes]) -> None:
        """Sends rank 0's buffers in place. An abandoned broadcast holds on to its buffer, so only
        a few are under way at once."""
        group = self._group_of((0, *receivers))
        started: collections.deque[Any] = collections.deque()
        for buffer in buffers:
            if buffer.size:
                started.append(group.broadcast(torch.from_numpy(buffer), 0))
            if len(started) == _BROADCASTS_AT_ONCE:
                wait_for_work(self._peers, started.popleft())
        wait_for_works(self._peers, started)

    def all_to_all(
        self, sent: Bytes, sent_sizes: list[int], received: Bytes, sizes: list[int]
    ) -> None:
        output, own = torch.from_numpy(received), torch.from_numpy(sent)
        wait_for_work(self._peers, self._group.alltoall_base(output, own, sizes, sent_sizes))

    def all_gather(self, data: bytes) -> list[bytes]:
        """Gathers one fixed-size slot from each rank, which nearly all payloads fit. A rank whose
        payload is longer then broadcasts the rest."""
        world_size = self._peers.world_size
        slots = bytearray(world_size * _SLOT_BYTES)
        own = bytearray(_LENGTH.pack(len(data)) + data[:_PAYLOAD_BYTES].ljust(_PAYLOAD_BYTES))
        wait_for_work(self._peers, all_gather_into(self._group, _tensor(slots), _tensor(own)))
        parts = []
        rests = {}
        for rank in range(world_size):
            [length] = _LENGTH.unpack_from(slots, rank * _SLOT_BYTES)
            first = rank * _SLOT_BYTES + _LENGTH.size
            parts.append(bytes(slots[first : first + min(length, _PAYLOAD_BYTES)]))
            if length > _PAYLOAD_BYTES:
                rest = bytearray(
                    memoryview(data)[_PAYLOAD_BYTES:]
                    if rank == self._peers.rank
                    else length - _PAYLOAD_BYTES
                )
                rests[rank] = rest, self._group.broadcast(_tensor(rest), rank)
        for rank, (rest, work) in rests.items():
            wait_for_work(self._peers, work)
            parts[rank] = b"" if rank == self._peers.rank else parts[rank] + rest
        return parts


def _tensor(data: bytearray) -> torch.Tensor:
    return torch.frombuffer(data, dtype=torch.uint8)

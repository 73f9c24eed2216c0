"""An all-gather of bytes for ranks on several machines, over a Gloo group of its own."""

import struct
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist

from headrace import _native
from headrace._private_torch import all_gather_into
from headrace.train._torch.process_group import DriverStore, set_network_defaults, wait_for_work

_LENGTH = struct.Struct("q")
_SLOT_BYTES = 1024
_PAYLOAD_BYTES = _SLOT_BYTES - _LENGTH.size


class ControlGroup:
    def __init__(self, peers: _native.GroupStore) -> None:
        set_network_defaults()
        self._peers = peers
        self._store = DriverStore(peers)
        store = dist.PrefixStore("headrace/control", self._store)  # type: ignore[attr-defined, unused-ignore]
        # The coordinator decides when a wait has been too long.
        self._group: Any = dist.ProcessGroupGloo(
            store, peers.rank, peers.world_size, timedelta(days=7)
        )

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

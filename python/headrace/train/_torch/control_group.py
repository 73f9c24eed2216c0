"""How ranks on several machines meet: over a Gloo group of their own."""

import struct
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from torch._C._distributed_c10d import PrefixStore

from headrace import _native
from headrace.train._torch.process_group import DriverStore, finish, set_network_defaults

_LENGTH = struct.Struct("q")
_SLOT_BYTES = 1024
_ROOM = _SLOT_BYTES - _LENGTH.size


class Meetings:
    def __init__(self, line: _native.Switchboard) -> None:
        set_network_defaults()
        self._line = line
        self._store = DriverStore(line)
        store = PrefixStore("headrace/meetings", self._store)
        # The coordinator decides when a wait has been too long.
        self._group: Any = dist.ProcessGroupGloo(
            store, line.rank, line.world_size, timedelta(days=7)
        )

    def all_gather(self, data: bytes) -> list[bytes]:
        """Nearly all meetings fit the first round. The rest of a longer one is broadcast."""
        world_size = self._line.world_size
        slots = bytearray(world_size * _SLOT_BYTES)
        own = bytearray(_LENGTH.pack(len(data)) + data[:_ROOM].ljust(_ROOM))
        finish(self._line, self._group._allgather_base(_tensor(slots), _tensor(own)))
        parts = []
        rests = {}
        for rank in range(world_size):
            [length] = _LENGTH.unpack_from(slots, rank * _SLOT_BYTES)
            first = rank * _SLOT_BYTES + _LENGTH.size
            parts.append(bytes(slots[first : first + min(length, _ROOM)]))
            if length > _ROOM:
                rest = bytearray(
                    memoryview(data)[_ROOM:] if rank == self._line.rank else length - _ROOM
                )
                rests[rank] = rest, self._group.broadcast(_tensor(rest), rank)
        for rank, (rest, work) in rests.items():
            finish(self._line, work)
            parts[rank] = b"" if rank == self._line.rank else parts[rank] + rest
        return parts


def _tensor(data: bytearray) -> torch.Tensor:
    return torch.frombuffer(data, dtype=torch.uint8)

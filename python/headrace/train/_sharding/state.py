"""Saves and restores attached objects that hold DTensors. See `Trainable` in the C++ interface."""

from collections.abc import Mapping
from typing import Any

import torch

from headrace._private_sharding import ParameterGroup, local_of, reshard, shards_in_modules
from headrace._private_torch import version_of
from headrace.train._sharding.names import Names
from headrace.train._sharding.pieces import to_pieces
from headrace.train._torch.state import Saved, State
from headrace.train._torch.state_buffers import StateBuffer
from headrace.train._torch.sums import Sums

_USABLE_DEVICE_SHARE = 0.9


class ShardedState(State):
    def __init__(
        self,
        objects: Mapping[str, Any],
        inner: Mapping[str, Any],
        device: torch.device,
        sums: Sums,
        groups: list[ParameterGroup],
    ) -> None:
        super().__init__(objects, inner, device, sums, first_generators=None)
        self._groups = groups
        # A model from the meta device has no values in them, unless the function fills them again.
        for module in self._modules:
            module.save_other_buffers()

    def shard_key(self) -> str:
        return self._layouts.shard_key()

    def snapshot(self) -> None:
        with shards_in_modules(self._groups):
            super().snapshot()

    def summary(self) -> bytes:
        with shards_in_modules(self._groups):
            return super().summary()

    def save(self) -> list[StateBuffer]:
        with shards_in_modules(self._groups):
            states = self._states()
        names = Names(states, self._parts, self._layouts)
        return to_pieces(states, self._layouts, names, self._tensors.known_digests())

    def load(self, saved: Saved) -> None:
        reshard(self._groups)
        super().load(saved)

    def count_edits(self) -> int:
        return sum(map(version_of, self._tensors.sharded()))

    def device_load(self) -> float:
        """The shards and their gradients grow with fewer workers. The rest of the peak stays."""
        if self._device.type != "cuda":
            return 0.0
        shards = [(local_of(it), it.requires_grad) for it in self._tensors.sharded()]
        own = sum(it.nbytes * (1 + trains) for it, trains in shards if not it.is_cpu)
        rest = max(torch.cuda.max_memory_allocated(self._device) - own, 0)
        total = torch.cuda.get_device_properties(self._device).total_memory
        return float(own / max(total * _USABLE_DEVICE_SHARE - rest, 1))

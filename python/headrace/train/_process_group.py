"""The default group of torch.distributed, made anew for each entry into the function."""

import contextlib
import os
import threading
from collections.abc import Sequence
from typing import Any

import torch.distributed as dist
from torch._C._distributed_c10d import Store

from headrace import _native
from headrace.errors import Regroup


class ProcessGroup:
    def __init__(self, context: _native.Context) -> None:
        # Connections stay on this machine. They are made at their first use, so that making the
        # group waits for no peer, and costs nothing if the gradients travel otherwise.
        os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
        os.environ.setdefault("NCCL_SOCKET_IFNAME", "lo")
        os.environ.setdefault("TORCH_GLOO_LAZY_INIT", "1")
        # Else NCCL's watchdog ends a survivor when a peer dies.
        os.environ.setdefault("TORCH_NCCL_ASYNC_ERROR_HANDLING", "0")
        os.environ.update(
            RANK=str(context.rank),
            WORLD_SIZE=str(context.world_size),
            LOCAL_RANK=str(context.rank if context.gpu is None else context.gpu),
            LOCAL_WORLD_SIZE=str(context.world_size),
        )
        self._nccl = context.backend == _native.Backend.nccl
        self._store = _Store(context)
        dist.init_process_group(
            "cpu:gloo,cuda:nccl" if self._nccl else "gloo",
            store=self._store,
            rank=context.rank,
            world_size=context.world_size,
        )
        self._ended = threading.Event()
        if self._nccl:
            self._watcher = threading.Thread(target=self._watch, args=(context,), daemon=True)
            self._watcher.start()

    def _watch(self, context: _native.Context) -> None:
        """A collective whose peer is lost blocks the device, and with it the training thread."""
        while not self._ended.wait(0.01):
            if context.broken():
                for group in list(dist.distributed_c10d._world.pg_map):
                    group.abort()
                return

    def abandon(self, held: list[Any]) -> None:
        """Lets go of all groups and of `held`, on another thread: a stuck group never ends."""
        self._ended.set()
        if self._nccl:
            self._watcher.join()
        held += [self._store, *dist.distributed_c10d._world.pg_map]
        if dist.is_initialized():
            if self._nccl:
                dist.distributed_c10d._abort_process_group()
            else:
                dist.destroy_process_group()
        threading.Thread(target=held.clear, name="hr-abandon", daemon=True).start()


class _Store(Store):
    """The rendezvous, carried by the driver's own channel."""

    def __init__(self, context: _native.Context) -> None:
        super().__init__()
        self._context = context

    def set(self, key: str, value: str | bytes) -> None:
        self._context.set(key, value.encode() if isinstance(value, str) else value)

    def get(self, key: str) -> bytes:
        return self._context.get(key, True) or b""

    def add(self, key: str, value: int) -> int:
        return self._context.add(key, value)

    def wait(self, keys: Sequence[str], timeout: object = None) -> None:
        for key in keys:
            self.get(key)

    def check(self, keys: Sequence[str]) -> bool:
        # NCCL's monitor thread keeps asking, also once the group is past.
        with contextlib.suppress(Regroup):
            return all(self._context.get(key, False) is not None for key in keys)
        return False

    def clone(self) -> "_Store":
        return self

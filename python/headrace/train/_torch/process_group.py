"""The default group of torch.distributed, made anew for each entry into the function."""

import contextlib
import os
import threading
import time
from collections.abc import Sequence
from typing import Any

import torch.distributed as dist
from torch._C._distributed_c10d import Store

from headrace import _native
from headrace.errors import Regroup

Line = _native.Context | _native.Switchboard

_NEWS_SECONDS = 5


def set_network_defaults() -> None:
    # Connections stay on this machine, unless a cluster's agent has named its network. They are
    # made at their first use, so that making a group waits for no peer, and may cost nothing.
    os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
    os.environ.setdefault("NCCL_SOCKET_IFNAME", "lo")
    os.environ.setdefault("TORCH_GLOO_LAZY_INIT", "1")


def finish(line: Line, work: Any) -> None:
    """Waits for a collective, or for the group to change.

    A plain wait could not be broken off. With NCCL it would not even hold the update back, and a
    step that failed would spoil the weights.
    """
    line.wait_for(work.is_completed)
    try:
        work.wait()
    except RuntimeError:
        # Most likely a peer is lost, of which the driver's news is on its way.
        deadline = time.monotonic() + _NEWS_SECONDS
        line.wait_for(lambda: time.monotonic() > deadline)
        raise


class ProcessGroup:
    def __init__(self, context: _native.Context) -> None:
        set_network_defaults()
        # Else NCCL's watchdog ends a survivor when a peer dies.
        os.environ.setdefault("TORCH_NCCL_ASYNC_ERROR_HANDLING", "0")
        os.environ.update(
            RANK=str(context.rank),
            WORLD_SIZE=str(context.world_size),
            LOCAL_RANK=str(context.local_rank if context.gpu is None else context.gpu),
            LOCAL_WORLD_SIZE=str(context.local_world_size),
        )
        self._nccl = context.backend == _native.Backend.nccl
        self._store = DriverStore(context)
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
        """Leaves all groups, and adds to `held` what the caller must free on another thread."""
        self._ended.set()
        if self._nccl:
            self._watcher.join()
        held += [self._store, *dist.distributed_c10d._world.pg_map]
        if dist.is_initialized():
            if self._nccl:
                dist.distributed_c10d._abort_process_group()
            else:
                dist.destroy_process_group()


class DriverStore(Store):
    """The rendezvous, carried by the driver's own channel."""

    def __init__(self, context: Line) -> None:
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

    def clone(self) -> "DriverStore":
        return self

"""The default group of torch.distributed, which is created again for each attempt."""

import contextlib
import os
import threading
import time
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any

import torch.distributed as dist

from headrace import _native
from headrace._private_torch import abort_process_groups, process_groups, replace_work_wait
from headrace.errors import Regroup

Peers = _native.Context | _native.GroupStore
"""Either of these gives the rank, the group's key-value store and an interruptible wait."""

_REGROUP_WAIT_SECONDS = 5
_WAIT_SLICE = timedelta(milliseconds=20)
_plain_wait: Callable[..., bool] = dist.Work.wait


def set_network_defaults() -> None:
    # Gloo and NCCL use loopback, unless a node's agent has named an interface. Gloo connects at
    # first use, so creating a group does not wait for peers, and an unused group costs nothing.
    os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
    os.environ.setdefault("NCCL_SOCKET_IFNAME", "lo")
    os.environ.setdefault("TORCH_GLOO_LAZY_INIT", "1")


def wait_for_work(peers: Peers, work: Any) -> None:
    """Waits for a collective. Raises `Regroup` if the group of workers changes first.

    A plain `work.wait()` cannot be interrupted. With NCCL it does not block the host either, so the
    optimiser could apply the gradients of a failed all-reduce.
    """
    peers.wait_for(work.is_completed)
    try:
        work.wait()
    except RuntimeError:
        # A peer has probably died. Give the driver time to say so, which raises `Regroup`.
        deadline = time.monotonic() + _REGROUP_WAIT_SECONDS
        peers.wait_for(lambda: time.monotonic() > deadline)
        raise


def _wait_until_broken(context: _native.Context) -> Callable[..., bool]:
    """Returns a `Work.wait` for the user's own collectives, which raises `Regroup` once the group
    is broken. Gloo itself waits until its timeout for a peer that has not connected yet."""

    def wait(work: Any, timeout: timedelta = timedelta(0)) -> bool:
        future = None
        # Gloo's sends and receives have no future, and do not survive a wait that times out.
        # NCCL's future is done at once.
        with contextlib.suppress(RuntimeError):
            future = None if timeout else work.get_future()
        while future is not None and not future.done():
            with contextlib.suppress(RuntimeError):
                return _plain_wait(work, _WAIT_SLICE)
            if context.broken():
                raise Regroup
        return _plain_wait(work, timeout)

    return wait


class ProcessGroup:
    def __init__(self, context: _native.Context) -> None:
        set_network_defaults()
        # Otherwise NCCL's watchdog ends a survivor when a peer dies.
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
        if context.world_size > 1:
            replace_work_wait(_wait_until_broken(context))
        self._ended = threading.Event()
        if self._nccl:
            self._watcher = threading.Thread(target=self._watch, args=(context,), daemon=True)
            self._watcher.start()

    def _watch(self, context: _native.Context) -> None:
        """Aborts all groups when a peer is lost. Its collective would otherwise block the device,
        and with it the training thread."""
        while not self._ended.wait(0.01):
            if context.broken():
                for group in process_groups():
                    group.abort()
                return

    def abandon(self, held: list[Any]) -> None:
        """Leaves all groups, and adds to `held` what the caller must free on another thread."""
        replace_work_wait(_plain_wait)
        self._ended.set()
        if self._nccl:
            self._watcher.join()
        held += [self._store, *process_groups()]
        if dist.is_initialized():
            if self._nccl:
                abort_process_groups()
            else:
                dist.destroy_process_group()


class DriverStore(dist.Store):  # type: ignore[name-defined, misc, unused-ignore]
    """A store for the rendezvous, which the driver serves over the worker's control connection."""

    def __init__(self, context: Peers) -> None:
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
        # NCCL's monitor thread keeps calling this, even after the group has been replaced.
        with contextlib.suppress(Regroup):
            return all(self._context.get(key, False) is not None for key in keys)
        return False

    def clone(self) -> "DriverStore":
        return self

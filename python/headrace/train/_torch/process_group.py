"""The default group of torch.distributed, which is created again for each attempt."""

import contextlib
import os
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist

from headrace import _native
from headrace._private_sharding import all_gather_through_the_host, forget_meshes
from headrace._private_torch import abort_process_groups, process_groups, replace_work_wait
from headrace.errors import Regroup
from headrace.train._sharding.connections import Disconnector
from headrace.train._torch import nccl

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
    wait_for_works(peers, [work])


def wait_for_works(peers: Peers, works: Sequence[Any]) -> None:
    """Waits once for all these collectives. Raises `Regroup` if the group of workers changes first.

    A plain `work.wait()` cannot be interrupted. With NCCL it does not block the host either, so the
    optimiser could apply the gradients of a failed all-reduce.
    """
    running = deque(works)

    def all_completed() -> bool:
        while running and running[0].is_completed():
            running.popleft()
        return not running

    if running:
        peers.wait_for(all_completed)
    # A failed collective also counts as completed. These calls raise its error, and do not block.
    with _blaming_a_lost_peer(peers):
        for work in works:
            work.wait()


def new_group(context: _native.Context) -> Any:
    """Returns another group of all ranks. Raises `Regroup` if the workers change meanwhile."""
    group = dist.new_group()
    _connect(context, group)
    return group


def _connect(context: _native.Context, group: Any) -> None:
    if context.backend == _native.Backend.nccl and context.world_size > 1:
        with _blaming_a_lost_peer(context):
            work = nccl.connect(context, group, torch.device("cuda", context.gpu or 0))
        wait_for_work(context, work)


@contextlib.contextmanager
def _blaming_a_lost_peer(peers: Peers) -> Iterator[None]:
    try:
        yield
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
        # Otherwise it also writes a dump for a "timeout" at each lost peer.
        os.environ.setdefault("TORCH_NCCL_DUMP_ON_TIMEOUT", "0")
        os.environ.update(
            RANK=str(context.rank),
            WORLD_SIZE=str(context.world_size),
            # The driver numbers a node's GPUs so that this is the local rank too.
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
        self._context = context
        self._aborter: nccl.Aborter | None = None
        self._disconnector: Disconnector | None = None
        self._has_shards = False
        if context.world_size == 1:
            return
        replace_work_wait(_wait_until_broken(context))
        if self._nccl:
            self._aborter = nccl.Aborter(context.broken)
        try:
            _connect(context, dist.group.WORLD)
        except BaseException as error:
            held: list[Any] = []
            self.abandon(held)
            # The destructor of a group can block, so the traceback must not be its last owner.
            traceback.clear_frames(error.__traceback__)
            threading.Thread(target=held.clear, name="hr-abandon", daemon=True).start()
            raise

    def connect_for_shards(self) -> None:
        """Makes all connections of all groups, so that a lost peer ends any wait on them."""
        context = self._context
        self._has_shards = True
        if context.gpu is not None and not self._nccl:
            all_gather_through_the_host()
        if context.world_size > 1 and not self._nccl and self._disconnector is None:
            self._disconnector = Disconnector(self._store.values, context.broken)
        for group in process_groups():
            if self._nccl:
                _connect(context, group)
            elif group.size() > 1:
                received, sent = torch.zeros(2, group.size())
                work = dist.all_to_all_single(received, sent, group=group, async_op=True)
                wait_for_work(context, work)

    def abandon(self, held: list[Any]) -> None:
        """Leaves all groups, and adds to `held` what the caller must free on another thread."""
        replace_work_wait(_plain_wait)
        if self._aborter is not None:
            self._aborter.finish()
        if self._disconnector is not None:
            self._disconnector.finish()
        held += [self._store, *process_groups()]
        if dist.is_initialized():
            if self._nccl:
                abort_process_groups()
            else:
                dist.destroy_process_group()
        forget_meshes()
        if self._has_shards:
            # A compiled graph holds this rank's place in its meshes, and the names of their groups.
            torch.compiler.reset()


class DriverStore(dist.Store):  # type: ignore[name-defined, misc, unused-ignore]
    """A store for the rendezvous, which the driver serves over the worker's control connection."""

    def __init__(self, context: Peers) -> None:
        super().__init__()
        self._context = context
        self.values: list[bytes] = []
        """All that has been set or got, which includes the addresses of the ranks."""

    def set(self, key: str, value: str | bytes) -> None:
        data = value.encode() if isinstance(value, str) else value
        self.values.append(data)
        self._context.set(key, data)

    def get(self, key: str) -> bytes:
        data = self._context.get(key, True) or b""
        self.values.append(data)
        return data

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

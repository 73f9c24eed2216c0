"""Makes and aborts NCCL's communicators so that a lost peer cannot hang this worker."""

import contextlib
import os
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

import torch
import torch.distributed as dist

from headrace import _native
from headrace._private_torch import process_groups

_POLL_SECONDS = 0.01
_ABORT_AGAIN_SECONDS = 0.5

# The second has the collectives of DistributedDataParallel's constructor.
_COLLECTIVE_MODULES = ("torch.distributed.distributed_c10d", "torch.distributed.utils")

STUCK_SECONDS = 15.0
"""A sound abort takes up to a few seconds, as it frees the communicator's memory."""


def connect(context: _native.Context, group: Any, device: torch.device) -> Any:
    """Makes a group's communicator, and returns the work of its first collective.

    Nothing can abort a communicator while it is being made. In NCCL's non-blocking mode, too,
    PyTorch holds the lock that an abort needs. So a thread makes it, and is left behind if a peer
    is lost. This worker then gets `Regroup`, and keeps its state.
    """
    started: Future[Any] = Future()

    def start() -> None:
        try:
            torch.cuda.set_device(device)
            work = dist.all_reduce(torch.zeros(1, device=device), group=group, async_op=True)
            started.set_result(work)
        except BaseException as error:
            started.set_exception(error)
        # The aborts may have come too early to find this communicator.
        if context.broken():
            _abort(group)

    threading.Thread(target=start, name="hr-connect", daemon=True).start()
    context.wait_for(started.done)
    return started.result()


class Aborter:
    """Aborts all groups once the workers' group is `broken`. A lost peer's collective would
    otherwise block the device, and with it the training thread, which creates this object.

    If that does not help, it ends the process, and the driver replaces it. The driver cannot tell
    by itself, because a thread that waits in CUDA or NCCL uses the CPU like one that trains.
    """

    def __init__(self, broken: Callable[[], bool]) -> None:
        self._broken = broken
        self._trainer = threading.get_ident()
        self._finishing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="hr-abort", daemon=True)
        self._thread.start()

    def finish(self) -> None:
        """Returns once all groups are aborted."""
        self._finishing.set()
        self._thread.join()

    def _run(self) -> None:
        while not self._finishing.wait(_POLL_SECONDS) and not self._broken():
            pass
        free_at = time.monotonic()
        # A communicator that was being made is found only by a later abort.
        while not self._finishing.is_set():
            _abort_all()
            if self._finishing.wait(_ABORT_AGAIN_SECONDS) or not self._trainer_is_in_collective():
                free_at = time.monotonic()
            elif time.monotonic() > free_at + STUCK_SECONDS:
                _end_process("a call of torch.distributed")
        _abort_all()

    def _trainer_is_in_collective(self) -> bool:
        frame = sys._current_frames().get(self._trainer)
        return frame is not None and frame.f_globals.get("__name__") in _COLLECTIVE_MODULES


def _abort_all() -> None:
    """An abort stops its own kernels, and then waits for all others on the device, so each needs a
    thread. PyTorch's `ncclGroupStart` around its aborts covers only the calling thread, and it
    aborts on others."""
    threads = [
        threading.Thread(target=_abort, args=(group,), name="hr-abort", daemon=True)
        for group in process_groups()
    ]
    for thread in threads:
        thread.start()
    deadline = time.monotonic() + STUCK_SECONDS
    for thread in threads:
        thread.join(max(deadline - time.monotonic(), 0))
        if thread.is_alive():
            _end_process("NCCL's abort")


def _abort(group: Any) -> None:
    # After a CUDA error this fails too, and the training thread reports the cause.
    with contextlib.suppress(RuntimeError):
        group.abort()


def _end_process(what: str) -> None:
    message = f"headrace: {what} has hung for {STUCK_SECONDS:g} s, so this worker exits\n"
    with contextlib.suppress(OSError):
        os.write(2, message.encode())
    os._exit(1)

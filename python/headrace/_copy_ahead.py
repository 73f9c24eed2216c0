"""Copies a pass's next batch to its device while the caller trains on the current one."""

import atexit
import contextlib
import os
import threading
import weakref
from collections.abc import Callable
from typing import Protocol

from headrace import _native
from headrace._torch import Step, Take


class Copy(Protocol):
    def is_of(self, step: Step) -> bool: ...

    def hand_over(self) -> Step:
        """Returns the copied batch, ready for use on the calling thread."""


class CopyAhead:
    """The caller waits for a batch only in `take`, so a regroup, a signal or `close` ends that wait
    as it does without a device. The thread only peeks, which gives way to any other call.

    `prepare_thread` runs on the thread before its first copy.
    """

    def __init__(
        self,
        loader: _native.Loader,
        copy: Callable[[Step], Copy],
        prepare_thread: Callable[[], None],
    ) -> None:
        self._loader = loader
        self._copy = copy
        self._prepare_thread = prepare_thread
        self._thread = threading.Thread(target=self._run, name="hr-copy", daemon=True)
        # This guards the fields below. It is held during a copy, and never while waiting for data.
        self._changed = threading.Condition()
        self._request: object | None = None
        """A new object for each batch that the thread is asked for."""
        self._early: Copy | None = None
        self._stopped = False
        self._process = os.getpid()

    def wrap(self, take: Take) -> Take:
        """Returns a `take` that gives copies. The thread ends when that is dropped."""

        def take_copy() -> Step | None:
            try:
                step = take()
                if step is not None:
                    return self._copy_of(step).hand_over()
            except BaseException:
                # The traceback keeps this pass alive, but need not keep a batch on the device.
                self._forget()
                raise
            self.stop()
            return None

        weakref.finalize(take_copy, self.stop)
        return take_copy

    def stop(self) -> None:
        """Drops the batch that was copied ahead, and copies none ahead from now on."""
        self._stopped = True
        self._forget()

    def _forget(self) -> None:
        # A forked child may have inherited the lock while the thread held it.
        if self._process != os.getpid():
            return
        with self._changed:
            self._request = self._early = None
            self._changed.notify()

    def _copy_of(self, step: Step) -> Copy:
        with self._changed:
            copy, self._early = self._early, None
            if copy is None or not copy.is_of(step):
                del copy
                copy = self._copy(step)
            self._request = object()
            self._changed.notify()
        if self._thread.ident is None and not self._stopped:
            _started.add(self)
            self._thread.start()
        return copy

    def _run(self) -> None:
        self._prepare_thread()
        while (request := self._next_request()) is not None:
            # The caller makes and copies that batch again, and gets the error at its own step.
            with contextlib.suppress(Exception):
                self._serve(request)
            with self._changed:
                if self._request is request:
                    self._request = None

    def _next_request(self) -> object | None:
        with self._changed:
            self._changed.wait_for(lambda: self._stopped or self._request is not None)
            return None if self._stopped else self._request

    def _serve(self, request: object) -> None:
        step = self._loader.peek()
        with self._changed:
            if step is not None and self._request is request:
                self._early = self._copy(step)


_started: weakref.WeakSet[CopyAhead] = weakref.WeakSet()
os.register_at_fork(after_in_child=_started.clear)


@atexit.register
def _join_all() -> None:
    """A daemon thread that is inside PyTorch when the interpreter ends aborts the process."""
    for ahead in list(_started):
        ahead.stop()
        ahead._loader.close()
        if ahead._thread.is_alive():
            ahead._thread.join()
